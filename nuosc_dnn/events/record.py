"""From what a file records to ``Events``: the units, the kind of interaction, and a key for each event."""

from collections.abc import Callable
from dataclasses import dataclass

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import AnyArray, Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.particles import (
    ELECTRON,
    NEUTRINOS,
    NEUTRON,
    PROTON,
    ParticleList,
    along_beam,
    at,
    final_state,
    is_lepton,
    lepton_first,
    primary_lepton,
)

MEV = 1e-3

# The particles' momenta along the beam add up to about the neutrino's energy. If the two differ by more than this
# factor, one is in MeV and the other in GeV.
_UNIT_MISMATCH = 100
_FINAL = 1  # the status code of a particle in the final state
_HYDROGEN = 1000010010


@dataclass(frozen=True)
class RawEvents:
    """Events as a reader finds them in a file, before they are checked and converted.

    ``unit`` is the file's unit of energy, in GeV. ``beam`` is the neutrino's momentum, if it may not be along +z.
    ``particle_energies`` reads the particles' energies, which are seldom needed. ``in_potential`` says whether some
    baryons may have been written while they were still in the nuclear potential.
    """

    energy: AnyArray
    neutrino: ArrayLike
    charged_current: ArrayLike
    particles: ParticleList
    weight: ArrayLike = 1.0
    target: ArrayLike = 0
    beam: tuple[AnyArray, ...] | None = None
    unit: float = 1.0
    particle_energies: Callable[[], AnyArray] | None = None
    in_potential: bool = True

    def events(self, first_entry: int = 0, provenance: Provenance | None = None) -> Events:
        """Check and convert the events. ``first_entry`` is the position of the first one in its file."""

        def filled(values: ArrayLike, dtype: type) -> AnyArray:
            return np.broadcast_to(values, len(self.energy)).astype(dtype)

        energy, weight = filled(self.energy, float) * self.unit, filled(self.weight, float)
        neutrino, charged_current = filled(self.neutrino, np.int32), filled(self.charged_current, bool)
        self._check(energy, weight, first_entry)
        in_potential = self.in_potential and self.particle_energies is not None
        particles = final_state(self.particles, self.particle_energies, self.unit, in_potential)
        target = filled(self.target, np.int32)
        target[_is_on_electron(particles)] = ELECTRON
        # Generators also set their charged-current flag in some events where an electron is the beam or the target.
        charged_current &= (neutrino & 1 == 0) & (target != ELECTRON)
        particles = lepton_first(particles, primary_lepton(neutrino, charged_current))
        momenta = particles.columns[1:] if self.beam is None else along_beam(particles, self.beam)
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
            key=_event_keys(first_entry, energy, lepton_pz, neutrino),
            entry=np.arange(first_entry, first_entry + len(energy)),
            particles=ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), records)),
            target=target,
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


def _is_on_electron(particles: ParticleList) -> AnyArray:
    """Which events are scatters on an electron. They have a neutrino, a charged lepton, and no hadron."""
    is_neutrino = (np.abs(particles.pdg) <= 16) & (particles.pdg & 1 == 0)
    if not is_neutrino.any():
        return np.zeros(len(particles.counts), bool)
    charged = particles.count(np.isin(particles.pdg, (11, 13, 15)))
    return (particles.count(is_neutrino) == 1) & (charged == 1) & (particles.count(particles.pdg != 22) == 2)


def has_charged_lepton(
    neutrino: AnyArray, particles: ParticleList, is_outgoing: AnyArray, is_final: AnyArray
) -> AnyArray:
    """Whether the neutrino became its charged lepton, judged from the particles alone.

    This serves formats in which each generator has its own process numbers. The lepton need only be outgoing, since a τ
    that has decayed or a Pauli-blocked lepton is not in the final state. An electron from a Dalitz decay in a neutral
    current does not count, because it is listed after the outgoing neutrino.
    """
    of_event = neutrino[particles.event]
    charged = particles.first((particles.pdg == of_event - np.sign(of_event)) & is_outgoing)
    neutral = particles.first((particles.pdg == of_event) & is_final)
    return np.isin(neutrino, NEUTRINOS) & (charged >= 0) & ((neutral < 0) | (charged < neutral))


def from_statuses(
    record: ParticleList, energies: AnyArray, status: AnyArray, is_initial: AnyArray, weight: AnyArray
) -> RawEvents:
    """Make events from lists of all their particles with status codes, as RooTracker and HepMC store them."""
    # A struck electron is an initial lepton too, and may come before the neutrino.
    probe = record.first(is_initial & np.isin(record.pdg, NEUTRINOS))
    is_on_electron = (probe >= 0) & (record.first(is_initial & (record.pdg == ELECTRON)) >= 0)
    probe = np.where(probe >= 0, probe, record.first(is_initial & is_lepton(record.pdg)))
    neutrino, is_final = at(record.pdg, probe), status == _FINAL
    nucleus, nucleon = (record.first(is_initial & (record.pdg >= code)) for code in (_HYDROGEN, NEUTRON))
    target = at(record.pdg, np.where(nucleus >= 0, nucleus, nucleon))
    return RawEvents(
        energy=at(energies, probe),
        neutrino=neutrino,
        charged_current=has_charged_lepton(neutrino, record, ~is_initial, is_final),
        particles=record.where(is_final),
        weight=weight,
        target=np.select([is_on_electron, target == PROTON], [ELECTRON, _HYDROGEN], target),
        beam=tuple(at(component, probe) for component in record.columns[1:]),
        particle_energies=lambda: energies[is_final],
    )


def _check_units(energy: Array, pz: AnyArray) -> None:
    neutrinos, particles = energy.sum(), float(np.abs(pz).sum())
    # The added terms allow for Fermi motion at very low energies, and for a single event that has lost its lepton.
    if particles > _UNIT_MISMATCH * neutrinos + len(pz) and neutrinos > 0:
        raise InputError("the particles' momenta seem to be in MeV and the neutrino's energy in GeV. Give both in GeV")
    if neutrinos > _UNIT_MISMATCH * (particles + 2):
        raise InputError("the neutrino's energy seems to be in MeV and the particles' momenta in GeV. Give both in GeV")


def _event_keys(first_entry: int, energy: AnyArray, lepton_pz: AnyArray, neutrino: AnyArray) -> AnyArray:
    """A hash of each event's position in its file, and of enough of its content to tell files apart."""

    def leading_bits(values: AnyArray) -> AnyArray:
        # Formats differ in their last digits, so those are dropped. The offset keeps round numbers such as 2.0 away
        # from the places where the kept digits change.
        return ((values.astype(np.float32).view(np.uint32) + np.uint32(0x555)) >> np.uint32(12)).astype(np.uint64)

    content = leading_bits(energy) << 40 | leading_bits(lepton_pz) << 20 | neutrino.astype(np.uint8)
    return _mix(_mix(content) + np.arange(first_entry, first_entry + len(energy), dtype=np.uint64))


def _mix(bits: AnyArray) -> AnyArray:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014): each bit of the input reaches every bit of the output."""
    bits = (bits ^ bits >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> 31
