"""The particles of many events, and the corrections that a generator's list needs before the detector sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from threading import Lock

import numpy as np

from nuosc_dnn.core.arrays import AnyArray, Array

NEUTRINOS = (-16, -14, -12, 12, 14, 16)
ELECTRON, PROTON, NEUTRON = 11, 2212, 2112

_NUCLEI = 1_000_000_000
_PSEUDO_PARTICLES = 2_000_000_000
_HEAVIEST_FRAGMENT = 4
# GENIE's codes for two nucleons, and the nuclei that they are.
_CLUSTERS = {2000000200: 1000000020, 2000000201: 1000010020, 2000000202: 1000020020}
_COMMON = (ELECTRON, 13, 22, 111, 211, NEUTRON, PROTON)

# The baryons that live long enough to cross the nucleus, and so to be written while still in its potential.
_LONG_LIVED = (PROTON, NEUTRON, 3122, 3112, 3212, 3222, 3312, 3322)
# Generators round their masses (by this many GeV) and files their momenta (by this fraction). A particle that is off
# its mass shell by less than that is taken to be free.
_ROUNDED_MASS, _ROUNDED_MOMENTUM = 0.002, 0.0015
# An energy that is more GeV than this below or above the mass shell is a placeholder, or is in another unit.
_DEEPEST_POTENTIAL, _HEAVIEST_RESONANCE = 0.25, 5.0

# The package `particle` loads its table when it is first used, and a second thread could find it half filled.
_table_lock = Lock()


@dataclass(frozen=True)
class ParticleList:
    """The particles of many events, one event after the other. ``counts`` says how many each event has."""

    counts: AnyArray
    pdg: AnyArray
    px: AnyArray
    py: AnyArray
    pz: AnyArray

    @cached_property
    def event(self) -> AnyArray:
        """For each particle, the position of its event."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def columns(self) -> tuple[AnyArray, ...]:
        return self.pdg, self.px, self.py, self.pz

    def count(self, matches: AnyArray) -> AnyArray:
        """For each event, how many of its particles match."""
        return np.bincount(self.event[matches], minlength=len(self.counts))

    def where(self, keep: AnyArray) -> "ParticleList":
        if keep.all():
            return self
        return ParticleList(self.count(keep), *(column[keep] for column in self.columns))

    def first(self, matches: AnyArray) -> AnyArray:
        """For each event, the position of its first particle that matches, or −1."""
        positions = np.flatnonzero(matches)
        events = self.event[positions]
        is_first = np.diff(events, prepend=-1) > 0
        first = np.full(len(self.counts), -1)
        first[events[is_first]] = positions[is_first]
        return first

    def preceded_by(self, pdg: AnyArray, px: AnyArray, py: AnyArray, pz: AnyArray) -> "ParticleList":
        """Give a copy with one more particle at the start of each event."""
        starts = np.cumsum(self.counts) - self.counts
        columns = (np.insert(old, starts, new) for old, new in zip(self.columns, (pdg, px, py, pz), strict=True))
        return ParticleList(self.counts + 1, *columns)


def at(values: AnyArray, positions: AnyArray) -> AnyArray:
    """``values[positions]``, with 0 where the position is −1."""
    if not len(values):
        return np.zeros(len(positions), values.dtype)
    found = values.take(positions)
    found[positions < 0] = 0
    return found


def primary_lepton(neutrino: AnyArray, charged_current: AnyArray) -> AnyArray:
    """The PDG code of the outgoing lepton: the neutrino's charged partner, or else the neutrino itself."""
    return neutrino - np.sign(neutrino) * charged_current


def nucleus(protons: AnyArray, nucleons: AnyArray) -> AnyArray:
    """The PDG code of a nucleus, which has the form 10LZZZAAAI. It is 0 where there are no nucleons."""
    return np.where(nucleons > 0, _NUCLEI + 10_000 * protons + 10 * nucleons, 0)


def is_lepton(pdg: AnyArray) -> AnyArray:
    return (np.abs(pdg) >= ELECTRON) & (np.abs(pdg) <= 16)


@cache
def _mass(code: int) -> float | None:
    """The mass in GeV, or None if the PDG table has none."""
    from particle import InvalidParticle, Particle, ParticleNotFound

    with _table_lock:
        try:
            mass = Particle.from_pdgid(abs(code)).mass
        except (ParticleNotFound, InvalidParticle):
            return None
    return None if mass is None else mass / 1000


@cache
def stand_ins(code: int) -> tuple[int, ...]:
    """The particles that a PDG code is read as. Usually that is just the particle itself.

    A nuclear remnant or a generator's pseudo-particle is dropped. A cluster of nucleons that the PDG table lacks is
    read as its nucleons, and a hadron that it lacks as the lightest one with the same quarks.

    >>> stand_ins(211), stand_ins(1000180390), stand_ins(2000000202), stand_ins(202212), stand_ins(-9910211)
    ((211,), (), (2212, 2212), (2212,), (-211,))
    """
    from particle import PDGID

    sign, size = int(np.sign(code)), abs(code)
    if size >= _NUCLEI or not size:
        composition = _CLUSTERS.get(size, size)
        protons, nucleons = composition // 10_000 % 1000, composition // 10 % 1000
        if composition >= _PSEUDO_PARTICLES or not protons <= nucleons <= _HEAVIEST_FRAGMENT:
            return ()
        if nucleons > 1 and size not in _CLUSTERS and _mass(code) is not None:
            return (code,)
        return (sign * PROTON,) * protons + (sign * NEUTRON,) * (nucleons - protons)
    identity = PDGID(size)
    if not (identity.is_baryon or identity.is_meson) or _mass(code) is not None:
        return (code,)
    if identity.is_baryon:
        quarks = int("".join(sorted(str(size)[-4:-1], reverse=True)))
        lightest = [10 * quarks + 2, 10 * quarks + 4, PROTON if identity.charge else NEUTRON]
    else:
        lightest = [size % 1000 // 10 * 10 + 1, 211 if identity.charge else 111]
    return (sign * next(each for each in lightest if _mass(each) is not None),)


def _uncommon_codes(pdg: AnyArray) -> list[int]:
    """The codes that occur besides the common ones, without their signs. Sorting only these is quicker."""
    sizes, is_uncommon = np.abs(pdg), np.ones(len(pdg), bool)
    for code in _COMMON:
        is_uncommon &= sizes != code
    return np.unique(sizes.take(np.flatnonzero(is_uncommon)), return_counts=True)[0].tolist()


def _off_shell(particles: ParticleList, energies: AnyArray, unit: float, codes: list[int]) -> tuple[AnyArray, Array]:
    """Find the particles with these codes whose energy and momentum do not fit their mass.

    Returns:
        Their positions, and for each the factor on its squared momentum that would make it a free particle of the same
        energy.
    """
    positions = np.flatnonzero(np.isin(np.abs(particles.pdg), codes))
    kinds, kind = np.unique(particles.pdg[positions], return_inverse=True)
    mass = np.array([_mass(int(code)) for code in kinds], float)[kind]
    squared = sum(np.square(component[positions] * unit, dtype=float) for component in particles.columns[1:])
    energy = energies[positions].astype(float) * unit
    excess = energy - np.sqrt(squared + mass**2)
    is_off = np.abs(excess) > _ROUNDED_MASS + _ROUNDED_MOMENTUM * np.sqrt(squared)
    is_off &= (excess > -_DEEPEST_POTENTIAL) & (excess < _HEAVIEST_RESONANCE)
    return positions[is_off], ((energy**2 - mass**2) / np.where(squared > 0, squared, 1))[is_off]


def is_in_potential(particles: ParticleList, energies: AnyArray, unit: float) -> bool:
    """Whether any of these baryons was written while it was still in the nuclear potential."""
    return len(_off_shell(particles, energies, unit, list(_LONG_LIVED))[0]) > 0


def final_state(
    particles: ParticleList, energies: Callable[[], AnyArray] | None, unit: float, in_potential: bool
) -> ParticleList:
    """What leaves the nucleus, as free particles that the PDG table knows.

    A particle keeps its energy on its way out of the nuclear potential, and not its momentum. So with
    ``in_potential``, a baryon gets the momentum that goes with its energy, and a nucleon with less than its
    mass stays behind. A hadron's stand-in keeps its energy too. ``energies`` is called only if they are needed.
    """
    pdg = np.asarray(particles.pdg, np.int32)
    particles = ParticleList(particles.counts, pdg, *particles.columns[1:])
    odd = {code: others for code in _uncommon_codes(pdg) if (others := stand_ins(code)) != (code,)}
    hadrons = [others[0] for code, others in odd.items() if code < _NUCLEI and others]
    if not odd and not in_potential:
        return particles
    copies, places = np.ones(len(pdg), np.intp), {code: np.flatnonzero(np.abs(pdg) == code) for code in odd}
    pdg, scale = pdg.copy(), np.ones(len(pdg))
    for code, others in odd.items():
        copies[places[code]], scale[places[code]] = len(others), 1 / max(len(others), 1)
        pdg[places[code]] = np.sign(pdg[places[code]]) * (others[0] if len(others) == 1 else 0)
    if energies is not None and (hadrons or in_potential):
        renamed = ParticleList(particles.counts, pdg, *particles.columns[1:])
        positions, ratios = _off_shell(renamed, energies(), unit, [*hadrons, *_LONG_LIVED])
        scale[positions] = np.sqrt(np.maximum(ratios, 0))
        copies[positions[(ratios < 0) & np.isin(particles.pdg[positions], (PROTON, NEUTRON))]] = 0
    starts, kept = np.cumsum(copies) - copies, np.repeat(np.arange(len(pdg)), copies)
    pdg = pdg[kept]
    for code, others in odd.items():
        for offset, other in enumerate(others if len(others) > 1 else ()):
            pdg[starts[places[code]] + offset] = np.sign(particles.pdg[places[code]]) * other
    momenta = (component[kept] * scale[kept] for component in particles.columns[1:])
    return ParticleList(particles.count(kept), pdg, *momenta)


def lepton_first(particles: ParticleList, lepton: AnyArray) -> ParticleList:
    """Move each event's lepton to its start. Formats agree on the order of the hadrons, but not on this."""
    starts = np.where(particles.counts > 0, np.cumsum(particles.counts) - particles.counts, -1)
    if ((at(particles.pdg, starts) == lepton) | (starts < 0)).all():
        return particles
    event = particles.event
    first = particles.first(particles.pdg == lepton[event])
    rank = 2 * event + 1
    rank[first[first >= 0]] -= 1
    order = np.argsort(rank, kind="stable")
    return ParticleList(particles.counts, *(column[order] for column in particles.columns))


def along_beam(particles: ParticleList, beam: tuple[AnyArray, ...]) -> tuple[AnyArray, ...]:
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
