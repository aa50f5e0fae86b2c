"""From what a file records to Events: units, remnants, the order of particles, the beam's direction, and keys."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.keys import event_keys
from nuosc_dnn.events.model import Events

MEV = 1e-3
NEUTRINOS = (-16, -14, -12, 12, 14, 16)

_NUCLEI = 1_000_000_000
_PSEUDO_PARTICLES = 2_000_000_000
_HEAVIEST_FRAGMENT = 4
# Momentum along the beam is about the neutrino's energy. A mix of MeV and GeV is off by a thousand.
_UNIT_MISMATCH = 100

Column = NDArray[Any]


@dataclass(frozen=True)
class ParticleList:
    """The particles of many events, end to end; ``counts`` says how many belong to each event."""

    counts: Column
    pdg: Column
    px: Column
    py: Column
    pz: Column

    @property
    def event(self) -> Column:
        """For each particle, the position of its event."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.pdg, self.px, self.py, self.pz

    def where(self, keep: Column) -> "ParticleList":
        if keep.all():
            return self
        counts = np.bincount(self.event[keep], minlength=len(self.counts))
        return ParticleList(counts, *(column[keep] for column in self.columns))

    def first(self, matches: Column) -> Column:
        """For each event, the position of its first particle that matches, or −1."""
        positions = np.flatnonzero(matches)
        events = self.event[positions]
        is_first = np.diff(events, prepend=-1) > 0
        first = np.full(len(self.counts), -1)
        first[events[is_first]] = positions[is_first]
        return first

    def preceded_by(self, pdg: Column, px: Column, py: Column, pz: Column) -> "ParticleList":
        """With one more particle at the head of each event."""
        starts = np.cumsum(self.counts) - self.counts
        columns = (np.insert(old, starts, new) for old, new in zip(self.columns, (pdg, px, py, pz), strict=True))
        return ParticleList(self.counts + 1, *columns)


@dataclass(frozen=True)
class Record:
    """Events as a reader finds them. ``unit`` is in GeV; ``beam`` is the neutrino's momentum, if not along +z."""

    energy: Column
    neutrino: ArrayLike
    charged_current: ArrayLike
    particles: ParticleList
    weight: ArrayLike = 1.0
    target: ArrayLike = 0
    beam: tuple[Column, ...] | None = None
    unit: float = 1.0

    def events(self, first_entry: int = 0, provenance: Provenance | None = None) -> Events:
        """``first_entry`` is the position of the first of these events in its file."""

        def filled(values: ArrayLike, dtype: type) -> Column:
            return np.broadcast_to(values, len(self.energy)).astype(dtype)

        energy, weight = filled(self.energy, float) * self.unit, filled(self.weight, float)
        neutrino, charged_current = filled(self.neutrino, np.int32), filled(self.charged_current, bool)
        charged_current &= neutrino % 2 == 0  # A NEUT mode calls electron scattering a charged current.
        self._check(energy, weight, first_entry)
        particles = _lepton_first(_without_remnants(self.particles), primary_lepton(neutrino, charged_current))
        momenta = particles.columns[1:] if self.beam is None else _along_beam(particles, self.beam)
        px, py, pz = (np.asarray(p if self.unit == 1 else p * np.float64(self.unit), np.float32) for p in momenta)
        _check_units(energy[particles.counts > 0], pz)
        offsets = np.concatenate([[0], np.cumsum(particles.counts)])
        fields = [ak.contents.NumpyArray(column) for column in (np.asarray(particles.pdg, np.int32), px, py, pz)]
        records = ak.contents.RecordArray(fields, ["pdg", "px", "py", "pz"])
        lepton_pz = at(pz, np.where(particles.counts > 0, offsets[:-1], -1))
        return Events(
            energy=energy,
            neutrino=neutrino,
            charged_current=charged_current,
            weight=weight,
            key=event_keys(first_entry, energy, lepton_pz, neutrino),
            entry=np.arange(first_entry, first_entry + len(energy)),
            particles=ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), records)),
            target=filled(self.target, np.int32),
            provenance=provenance or Provenance(),
        )

    def _check(self, energy: Array, weight: Array, first_entry: int) -> None:
        momenta = self.particles.columns[1:]
        for name, values in (
            ("neutrino energy", energy),
            ("weight", weight),
            *(("neutrino momentum", component) for component in self.beam or ()),
            *(("particle momentum", component) for component in momenta),
        ):
            if not (is_finite := np.isfinite(values)).all():
                place = is_finite.argmin()
                entry = first_entry + (self.particles.event[place] if name == "particle momentum" else place)
                value = "NaN" if np.isnan(values[place]) else "infinite"
                raise InputError(f"entry {entry}: the {name} is {value}. Remove such events, or make the file again")


def at(values: Column, positions: Column) -> Column:
    """``values[positions]``, with 0 where the position is −1."""
    return np.where(positions >= 0, values[positions], 0) if len(values) else np.zeros(len(positions), values.dtype)


def primary_lepton(neutrino: Column, charged_current: Column) -> Column:
    return neutrino - np.sign(neutrino) * charged_current


def nucleus(protons: Column, nucleons: Column) -> Column:
    """The PDG code 10LZZZAAAI; 0 where there are no nucleons."""
    return np.where(nucleons > 0, _NUCLEI + 10_000 * protons + 10 * nucleons, 0)


def _without_remnants(particles: ParticleList) -> ParticleList:
    pdg = particles.pdg
    if not len(pdg) or (pdg.max() < _NUCLEI and pdg.all()):
        return particles
    pdg = np.select([pdg == 1000010010, pdg == 1000000010], [2212, 2112], pdg)
    is_remnant = (pdg >= _NUCLEI) & (pdg // 10 % 1000 > _HEAVIEST_FRAGMENT)
    keep = (pdg != 0) & (pdg < _PSEUDO_PARTICLES) & ~is_remnant
    return ParticleList(particles.counts, pdg, *particles.columns[1:]).where(keep)


def _lepton_first(particles: ParticleList, lepton: Column) -> ParticleList:
    """Formats agree on the order of the hadrons, but not on the lepton's place among them."""
    starts = np.where(particles.counts > 0, np.cumsum(particles.counts) - particles.counts, -1)
    if ((at(particles.pdg, starts) == lepton) | (starts < 0)).all():
        return particles
    event = particles.event
    first = particles.first(particles.pdg == lepton[event])
    rank = 2 * event + 1
    rank[first[first >= 0]] -= 1
    order = np.argsort(rank, kind="stable")
    return ParticleList(particles.counts, *(column[order] for column in particles.columns))


def _along_beam(particles: ParticleList, beam: tuple[Column, ...]) -> tuple[Column, ...]:
    """The momenta after the smallest rotation that takes each event's beam to +z."""
    px, py, pz = particles.columns[1:]
    bx, by, bz = (np.asarray(component, float) for component in beam)
    if not (bx.any() or by.any() or (bz < 0).any()):
        return px, py, pz
    polar, azimuth = np.arctan2(np.hypot(bx, by), bz), np.arctan2(by, bx)
    cos, sin, ux, uy = (np.repeat(f(angle), particles.counts) for angle in (polar, azimuth) for f in (np.cos, np.sin))
    outward = px * ux + py * uy
    change = outward * (cos - 1) - pz * sin
    return px + change * ux, py + change * uy, outward * sin + pz * cos


def _check_units(energy: Array, pz: Column) -> None:
    neutrinos, particles = energy.sum(), float(np.abs(pz).sum())
    # The margins are for Fermi motion beside a small neutrino energy, and for a lone event that has lost its lepton.
    if particles > _UNIT_MISMATCH * neutrinos + len(pz) and neutrinos > 0:
        raise InputError("the particles' momenta seem to be in MeV and the neutrino's energy in GeV. Give both in GeV")
    if neutrinos > _UNIT_MISMATCH * (particles + 2):
        raise InputError("the neutrino's energy seems to be in MeV and the particles' momenta in GeV. Give both in GeV")
