"""The detector simulation: from the true particles of some events to their lists of reconstructed particles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, Flags, Floats
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.detector import columns as c
from nuosc_dnn.detector.detector import PARTICLES, Detector
from nuosc_dnn.detector.directions import Vectors, in_laboratory, smeared_directions
from nuosc_dnn.detector.final_states import FinalStates, Species, each_species
from nuosc_dnn.detector.passage import (
    Signals,
    effect_values,
    found_by_tracking,
    identify,
    neutron_deposits,
    noise,
    pass_through,
)
from nuosc_dnn.detector.random import DiscPoints, Streams, branches, normal, points_in_disc
from nuosc_dnn.detector.species import EITHER_LEPTON, ELECTRON, MUON, NEUTRON

Counts = NDArray[np.int64]

# This many events are simulated at a time, so that the arrays in between stay in the processor's cache.
_BATCH = 12_500
_ERRORS, _SIDE = 0, 1  # the branches of a particle's random stream for its errors, and for the side it is turned to
_PERFORMANCE_OF_KIND = (*PARTICLES, "proton")  # hyperons are measured as protons are


class Measured(NamedTuple):
    """The reconstructed particles of some events. Event i has the rows from ``offsets[i]`` to ``offsets[i + 1]``."""

    rows: Floats
    offsets: Counts
    stray_charge: Array


class _Candidates(NamedTuple):
    """The particles of one species as they are reconstructed if they are found."""

    event: NDArray[np.uint32]
    is_found: Flags
    kind: NDArray[np.int8]
    mass: Array
    signals: Signals
    directions: Vectors  # empty if they are not measured


@kernel
def _kinetic_energies(momenta: Vectors, mass: float) -> Array:
    (px, py, pz), kinetic = momenta, np.empty(len(momenta[0]))
    for index in range(len(px)):
        square = px[index] ** 2 + py[index] ** 2 + pz[index] ** 2
        kinetic[index] = np.sqrt(square + mass * mass) - mass if square > 0 else 0.0
    return kinetic


@kernel
def _smeared_energies(true: Array, mass: float, resolution: float, errors: DiscPoints) -> Array:
    """The kinetic energies after the momenta have been smeared by σ = α √p, where α is the ``resolution``."""
    smeared = np.empty(len(true))
    for index in range(len(true)):
        momentum = np.sqrt(true[index] * (true[index] + 2 * mass))
        momentum += resolution * normal(errors[index]) * np.sqrt(momentum)
        smeared[index] = np.sqrt(momentum * momentum + mass * mass) - mass if momentum > 0 else 0.0
    return smeared


@kernel
def _count(found: _Candidates, collects_all_charge: bool, counts: Counts, stray_charge: Array) -> None:
    """Add to each event the particles that are found, and the charge that belongs to none of them."""
    for index in range(len(found.event)):
        event, is_found = found.event[index], found.is_found[index]
        counts[event] += is_found
        unassigned = found.signals.stray_charge[index] + (not is_found) * found.signals.charge[index]
        stray_charge[event] += (is_found | collects_all_charge) * unassigned


@kernel
def _write_rows(found: _Candidates, rows: Floats, stops: Counts) -> None:
    """Append each particle that is found to its event's rows. The others all go into the spare last row."""
    signals, (ux, uy, uz) = found.signals, found.directions
    for index in range(len(found.event)):
        event, is_found = found.event[index], found.is_found[index]
        kinetic, mass = signals.kinetic[index], found.mass[index]
        # Arithmetic takes the place of an `if`, whose outcome the processor could not predict.
        row = np.uint64(is_found * stops[event] + (1 - is_found) * (len(rows) - 1))
        stops[event] += is_found
        px = py = pz = 0.0
        # A momentum of 0 times a direction could be −0, and that sign would give the true direction away.
        if len(ux) and kinetic > 0:
            momentum = np.sqrt(kinetic * (kinetic + 2 * mass))
            px, py, pz = momentum * ux[index], momentum * uy[index], momentum * uz[index]
        rows[row, c.KIND], rows[row, c.KINETIC], rows[row, c.ENERGY] = found.kind[index], kinetic, kinetic + mass
        rows[row, c.PX], rows[row, c.PY], rows[row, c.PZ] = px, py, pz
        rows[row, c.CHARGE] = signals.charge[index]
        rows[row, c.IS_CONTAINED], rows[row, c.HAS_MICHEL] = signals.is_contained[index], signals.has_michel[index]


class _DetectorSimulation:
    """Takes one batch of events through the detector, one species of particle at a time."""

    def __init__(self, detector: Detector, knows_flavour: bool, measures_directions: bool) -> None:
        self.detector, self.knows_flavour, self.measures_directions = detector, knows_flavour, measures_directions
        self.effects, self.has_effects = effect_values(detector), bool(detector.effects)

    def _candidates(
        self, species: Species, event_streams: Streams, lepton_kinds: NDArray[np.int8], rotations: Floats | None
    ) -> _Candidates:
        detector, (kind, mass, event, _, momenta, streams) = self.detector, species
        performance = getattr(detector, _PERFORMANCE_OF_KIND[kind])
        true, errors = _kinetic_energies(momenta, mass), points_in_disc(streams, _ERRORS)
        is_found = true >= performance.threshold
        # A neutron's resolution applies to its kinetic energy, which is the same as treating it as massless.
        smeared = _smeared_energies(true, 0.0 if kind == NEUTRON else mass, performance.resolution, errors)
        if self.has_effects:
            signals = pass_through(self.effects, species, true, smeared, is_found, event_streams, rotations)
        else:
            signals = Signals.of_energy_alone(smeared)
        if detector.tracking and kind not in (MUON, ELECTRON):
            is_found = found_by_tracking(detector.tracking.efficiency, is_found, streams)
        if detector.confusion and kind not in (MUON, ELECTRON, NEUTRON):
            kinds, masses, kinetic = identify(self.effects, kind, mass, signals, lepton_kinds.take(event), streams)
            signals = signals._replace(kinetic=kinetic)
        else:
            kinds, masses = np.full(len(event), kind, np.int8), np.full(len(event), mass)
        directions = (true[:0], true[:0], true[:0])
        if self.measures_directions and (kind != NEUTRON or detector.neutrons == "direction"):
            directions = smeared_directions(momenta, performance.angle, errors, points_in_disc(streams, _SIDE))
            directions = in_laboratory(directions, event, rotations)
        return _Candidates(event, is_found, kinds, masses, signals, directions)

    def run(self, states: FinalStates, seed: int, rotations: Floats | None) -> tuple[list[_Candidates], Array, Counts]:
        """The candidates of each species, and each event's stray charge and number of particles found."""
        event_streams = branches(states.keys, seed)
        lepton_kinds = states.lepton_kinds()
        if not self.knows_flavour:
            lepton_kinds[:] = EITHER_LEPTON
        candidates, counts = [], np.zeros(len(event_streams), np.int64)
        stray_charge = noise(self.effects, event_streams) if self.detector.stray_charge else np.zeros(len(counts))
        for species in each_species(states, event_streams):
            if species.kind != NEUTRON or self.detector.neutrons != "none":
                candidates.append(found := self._candidates(species, event_streams, lepton_kinds, rotations))
                collects_all_charge = bool(self.detector.calorimetry) or (self.has_effects and species.kind == NEUTRON)
                _count(found, collects_all_charge, counts, stray_charge)
            elif self.detector.neutron_deposits:
                deposits = neutron_deposits(self.effects, species, _kinetic_energies(species.momenta, species.mass))
                stray_charge += np.bincount(species.event, deposits, len(counts))
        return candidates, stray_charge, counts


def measure(
    states: FinalStates,
    detector: Detector,
    seed: int,
    rotations: Floats | None,
    knows_flavour: bool,
    measures_directions: bool,
) -> Measured:
    """Simulate a detector that is given by its settings. The arguments are those of ``observe_final_states``."""
    simulation, count = _DetectorSimulation(detector, knows_flavour, measures_directions), len(states.keys)
    # A π0 gives two photons, and no particle gives more. Rows that are never written take up no memory.
    rows = np.empty((2 * (states.stops - states.starts).sum() + 1, c.PARTICLE_COLUMNS), np.float32)
    offsets, stray_charge = np.zeros(count + 1, np.int64), np.empty(count)
    for first in range(0, count, _BATCH):
        batch = slice(first, min(first + _BATCH, count))
        own_rotations = None if rotations is None else rotations[batch]
        candidates, stray_charge[batch], counts = simulation.run(states.of_events(batch), seed, own_rotations)
        offsets[first + 1 : batch.stop + 1] = offsets[first] + np.cumsum(counts)
        filled = offsets[batch].copy()
        for found in candidates:
            _write_rows(found, rows, filled)
    return Measured(rows[: offsets[-1]], offsets, stray_charge)
