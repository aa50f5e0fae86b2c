"""What particles leave behind on their way through the argon, with the effects that effects.py describes.

Energies are in GeV and lengths in metres. Each kernel takes all the particles of one species, and has no loop or
library call inside its own loop, so that the processor can work on several particles at once. The numbers in
``branch(stream, number)`` only keep a particle's random numbers apart.
"""

from collections import namedtuple
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, Flags, Floats
from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.core.vector_math import exp, log
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.directions import Vectors, in_laboratory
from nuosc_dnn.detector.effects import EFFECTS
from nuosc_dnn.detector.final_states import Species
from nuosc_dnn.detector.random import (
    DiscPoints,
    Streams,
    branch,
    branches,
    exponential,
    normal,
    points_in_disc,
    uniform,
)
from nuosc_dnn.detector.species import EITHER_LEPTON, ELECTRON, HYPERON, KAON, MUON, NEUTRON, PHOTON, PION, PROTON

_MUON_MASS, _PION_MASS, _PROTON_MASS = 0.105658, 0.139570, 0.938272
_STOPPING_POWER = 0.22  # GeV/m, for a fast particle in liquid argon
_MICHEL_ENDPOINT = 0.0528
_MUON_FROM_PION = 0.004  # the kinetic energy of the muon from a pion that decays at rest
_PION_CAPTURE_CHARGE = 0.035  # the mean charge that the fragments of the nucleus leave
_MESON_MASS_RELEASED = 0.5  # the share of a meson's mass that a scatter frees; the rest goes to binding and neutrinos
_NEUTRON_HALF_WAY = 1.5  # the kinetic energy at which a neutron is half way between slow and fast
_MOST_LOST = 0.9  # the largest share of its charge that a particle can lose

_VERTEX, _NOISE = 2, 3  # branches of an event's random stream
_PASSAGE, _TRACKING, _IDENTITY = 2, 3, 4  # branches of a particle's

_NUMBERS = [(name, key) for name, effect in EFFECTS.items() for key in effect.model_fields]
_Values = namedtuple("_Values", [*EFFECTS, *map("_".join, _NUMBERS)])  # type: ignore[misc]
EffectValues: TypeAlias = Any  # a _Values, whose fields a type checker cannot know


def effect_values(detector: Detector) -> EffectValues:
    """A detector's effects as one flat tuple of numbers, which kernels can read.

    Each effect's name, such as ``michel``, holds 1 if it is on and 0 if it is off. Its settings have names such as
    ``michel_efficiency``, and are 0 if it is off.
    """
    switches = [float(name in detector.effects) for name in EFFECTS]
    return _Values(*switches, *(float(getattr(getattr(detector, name), key, 0)) for name, key in _NUMBERS))


class Signals(NamedTuple):
    """What the particles of one species leave in the detector. Each field has an entry for each particle."""

    kinetic: Array  # the measured kinetic energy
    charge: Array  # the charge on the particle's own track or shower
    stray_charge: Array  # the charge that it leaves elsewhere
    is_contained: Flags
    has_michel: Flags

    @classmethod
    def of_energy_alone(cls, kinetic: Array) -> "Signals":
        """The signals in a detector without effects, where the charge is just the measured kinetic energy."""
        count = len(kinetic)
        return cls(kinetic, kinetic, np.zeros(count), np.ones(count, bool), np.zeros(count, bool))

    @classmethod
    def empty(cls, count: int) -> "Signals":
        return cls(np.empty(count), np.empty(count), np.empty(count), np.empty(count, bool), np.empty(count, bool))


@inline
def _range(kinetic: float, mass: float) -> float:
    """How far a particle goes before it stops. That grows as K² for a slow particle, and as K for a fast one."""
    return kinetic * kinetic / (_STOPPING_POWER * (kinetic + mass / 2))


@inline
def _energy_for_range(length: float, mass: float) -> float:
    """The inverse of ``_range``."""
    loss = _STOPPING_POWER * length
    return (loss + np.sqrt(loss * (loss + 2 * mass))) / 2


@inline
def _distance_along_axis(side: float, margin: float, heading: float, stream: np.uint64) -> float:
    """How far a particle goes from a random vertex until it meets one of the two walls across an axis."""
    vertex = (uniform(stream) - 0.5) * (side - 2 * margin)
    return (np.copysign(side / 2, heading) - vertex) / heading if heading != 0 else np.inf


@kernel
def _distances_to_wall(effects: EffectValues, momenta: Vectors, event_streams: Streams) -> Array:
    (px, py, pz), distances, margin = momenta, np.empty(len(event_streams)), effects.containment_margin
    for index in range(len(distances)):
        x, y, z, vertex = px[index], py[index], pz[index], branch(event_streams[index], _VERTEX)
        size = np.sqrt(x * x + y * y + z * z)
        nearest = min(
            _distance_along_axis(effects.containment_width, margin, x / size, branch(vertex, 0)),
            _distance_along_axis(effects.containment_height, margin, y / size, branch(vertex, 1)),
            _distance_along_axis(effects.containment_length, margin, z / size, branch(vertex, 2)),
        )
        distances[index] = nearest if size * effects.containment > 0 else np.inf
    return distances


@kernel
def noise(effects: EffectValues, event_streams: Streams) -> Array:
    """The charge in each event that comes from no particle at all."""
    charges = np.empty(len(event_streams))
    for event in range(len(charges)):
        charges[event] = effects.stray_charge_noise * exponential(branch(event_streams[event], _NOISE))
    return charges


@inline
def _random_share(median: float, spread: float, point: np.uint64) -> float:
    """A number between 0 and 1 with this median, and a width of about ``spread``. Its log odds are normal."""
    return 1 / (1 + (1 / median - 1) * exp(-spread / (median * (1 - median)) * normal(point)))


@inline
def _lost_share(mean: float, stream: np.uint64) -> float:
    return min(mean * exponential(stream), _MOST_LOST)


@inline
def _ionisation(effects: EffectValues, kinetic: float, mass: float) -> float:
    """The charge that a particle leaves until it stops, in units of the energy that a fast muon loses to make it."""
    half_energy = effects.recombination_half_energy * mass / _PROTON_MASS
    return kinetic * kinetic / (kinetic + half_energy) if kinetic > 0 else 0.0


@inline
def _track_charge(effects: EffectValues, kinetic: float, left: float, mass: float, point: np.uint64) -> float:
    """The charge of a track along which the kinetic energy falls from ``kinetic`` to ``left``."""
    charge = _ionisation(effects, kinetic, mass) - _ionisation(effects, left, mass)
    return charge * max(1 + effects.recombination_fluctuation * normal(point), 0.0)


@inline
def _ending(effects: EffectValues, kind: int, is_negative: bool, stops: bool, stream: np.uint64) -> tuple[float, bool]:
    """The charge that a decay or capture adds at the end of a track, and whether a Michel electron is tagged there."""
    chance = uniform(branch(stream, 0))
    if not (effects.michel and stops and kind in (MUON, PION)):
        return 0.0, chance < effects.michel_false_tags
    capture, size = (
        effects.michel_muon_capture if kind == MUON else effects.michel_pion_capture,
        uniform(branch(stream, 2)),
    )
    if uniform(branch(stream, 1)) < capture * is_negative:
        return _PION_CAPTURE_CHARGE * 2 * size * (kind == PION), chance < effects.michel_false_tags
    # The power 3/7 gives the Michel spectrum's mean, 0.7 of its endpoint, and its rise towards that endpoint.
    electron = _MICHEL_ENDPOINT * exp(3 / 7 * log(size))
    return electron + _MUON_FROM_PION * (kind == PION), chance < effects.michel_efficiency


@kernel
def _muons(
    effects: EffectValues,
    true: Array,
    by_range: Array,
    is_antiparticle: Flags,
    distances: Array,
    streams: Streams,
    fluctuations: DiscPoints,
    scatterings: DiscPoints,
    out: Signals,
) -> None:
    for index in range(len(true)):
        kinetic, measured, stream, scattering = true[index], by_range[index], streams[index], scatterings[index]
        beyond_wall = _range(kinetic, _MUON_MASS) - distances[index]
        stops = beyond_wall <= 0
        left = 0.0 if stops else _energy_for_range(beyond_wall, _MUON_MASS)
        charge = _track_charge(effects, kinetic, left, _MUON_MASS, fluctuations[index])
        at_end, has_michel = _ending(effects, MUON, not is_antiparticle[index], stops, branch(stream, 1))
        kept = 1 - _lost_share(effects.stray_charge_muon_share, branch(stream, 2))
        if not stops:
            # A muon that leaves is measured by multiple scattering, which cannot tell high momenta apart.
            momentum = np.sqrt(kinetic * (kinetic + 2 * _MUON_MASS))
            momentum /= np.sqrt(np.sqrt(1 + (momentum / effects.containment_saturation) ** 4))
            momentum *= exp(effects.containment_exiting_resolution * normal(scattering))
            measured, has_michel = np.sqrt(momentum * momentum + _MUON_MASS**2) - _MUON_MASS, False
        elif uniform(branch(stream, 4)) < effects.stray_charge_broken_muons:
            followed = np.sqrt(uniform(branch(stream, 5)))
            measured, kept, has_michel = measured * followed, kept * followed, False
        out.kinetic[index], out.charge[index] = measured, kept * charge
        out.stray_charge[index] = (1 - kept) * charge + at_end
        out.is_contained[index], out.has_michel[index] = stops, has_michel


@kernel
def _showers(
    effects: EffectValues, true: Array, smeared: Array, streams: Streams, errors: DiscPoints, out: Signals
) -> None:
    # Showers are calibrated to make up for the median losses, which are ln 2 times the mean ones.
    typical = (1 - np.log(2) * effects.showers_leakage) * (1 - np.log(2) * effects.stray_charge_shower_share)
    for index in range(len(true)):
        collected = max(smeared[index] + true[index] * effects.showers_constant_term * normal(errors[index]), 0.0)
        collected *= 1 - _lost_share(effects.showers_leakage, branch(streams[index], 1))
        kept = 1 - _lost_share(effects.stray_charge_shower_share, branch(streams[index], 2))
        out.kinetic[index], out.charge[index] = kept * collected / typical, kept * collected
        out.stray_charge[index] = (1 - kept) * collected
        out.is_contained[index], out.has_michel[index] = True, False


@kernel
def _hadrons(
    effects: EffectValues,
    kind: int,
    mass: float,
    true: Array,
    by_range: Array,
    is_antiparticle: Flags,
    streams: Streams,
    fluctuations: DiscPoints,
    shares: DiscPoints,
    out: Signals,
) -> None:
    # Strange and heavier hadrons decay, which is taken to look like a scatter at the vertex.
    mean_path = 0.0 if kind in (KAON, HYPERON) else effects.reinteraction_length
    least_path = 0.0 if effects.reinteraction else np.inf
    released = mass - _PROTON_MASS if kind == HYPERON else 0.0 if kind == PROTON else _MESON_MASS_RELEASED * mass
    for index in range(len(true)):
        kinetic, measured, stream, point = true[index], by_range[index], streams[index], shares[index]
        beyond_scatter = _range(kinetic, mass) - max(mean_path * exponential(branch(stream, 0)), least_path)
        stops = beyond_scatter < 0
        left = 0.0 if stops else _energy_for_range(beyond_scatter, mass)
        charge = _track_charge(effects, kinetic, left, mass, fluctuations[index])
        at_end, has_michel = _ending(effects, kind, is_antiparticle[index], stops, branch(stream, 2))
        kept = 1 - _lost_share(effects.stray_charge_hadron_share, branch(stream, 3))
        if not stops:
            # Its range no longer says anything, so it is measured by its charge and that of its daughters.
            share = _random_share(effects.reinteraction_visible_share, effects.reinteraction_spread, point)
            charge += share * (left + released)
            measured = kept * charge
        out.kinetic[index], out.charge[index] = measured, kept * charge
        out.stray_charge[index] = (1 - kept) * charge + at_end
        out.is_contained[index], out.has_michel[index] = stops, has_michel


@kernel
def _neutron_deposits(effects: EffectValues, true: Array, shares: DiscPoints) -> Array:
    charges, slow, fast = np.empty(len(true)), effects.neutron_deposits_slow, effects.neutron_deposits_fast
    for index in range(len(true)):
        kinetic = true[index]
        median = slow + (fast - slow) * kinetic**2 / (kinetic**2 + _NEUTRON_HALF_WAY**2)
        charges[index] = kinetic * _random_share(median, effects.neutron_deposits_spread, shares[index])
    return charges


def neutron_deposits(effects: EffectValues, neutrons: Species, true: Array) -> Array:
    """The stray charge that each neutron leaves if it is not recognised as a particle."""
    if not effects.neutron_deposits:
        return np.zeros(len(true))
    return _neutron_deposits(effects, true, points_in_disc(neutrons.streams, _PASSAGE))


def pass_through(
    effects: EffectValues,
    species: Species,
    true: Array,
    smeared: Array,
    is_above_threshold: Flags,
    event_streams: Streams,
    rotations: Floats | None,
) -> Signals:
    """Follow the particles of one species through the argon.

    ``true`` holds their kinetic energies, and ``smeared`` the same after the species' Gaussian resolution.
    """
    kind, count = species.kind, len(true)
    if kind == NEUTRON:
        deposits = np.where(is_above_threshold, 0.0, neutron_deposits(effects, species, true))
        return Signals(smeared, np.zeros(count), deposits, np.ones(count, bool), np.zeros(count, bool))
    streams, signals = branches(species.streams, _PASSAGE), Signals.empty(count)
    if kind == MUON:
        momenta = in_laboratory(species.momenta, species.event, rotations)
        distances = _distances_to_wall(effects, momenta, event_streams.take(species.event))
        points = points_in_disc(streams, 0), points_in_disc(streams, 3)
        _muons(effects, true, smeared, species.is_antiparticle, distances, streams, *points, signals)
    elif kind in (ELECTRON, PHOTON):
        _showers(effects, true, smeared, streams, points_in_disc(streams, 0), signals)
    else:
        points = points_in_disc(streams, 1), points_in_disc(streams, 4)
        _hadrons(effects, kind, species.mass, true, smeared, species.is_antiparticle, streams, *points, signals)
    return signals


@kernel
def found_by_tracking(efficiency: float, is_above_threshold: Flags, streams: Streams) -> Flags:
    is_found = np.empty(len(streams), np.bool_)
    for index in range(len(streams)):
        is_found[index] = is_above_threshold[index] & (uniform(branch(streams[index], _TRACKING)) < efficiency)
    return is_found


@kernel
def identify(
    effects: EffectValues, kind: int, mass: float, signals: Signals, lepton_kinds: NDArray[np.int8], streams: Streams
) -> tuple[NDArray[np.int8], Array, Array]:
    """The kind that each photon or charged hadron is taken for, with the mass and kinetic energy that it then gets.

    The experiment's selection decides an event's flavour, and this simulation must not undo that. So a pion can pass
    for the muon only in an event whose lepton is a muon, and a photon for the electron only where it is an electron.
    ``lepton_kinds`` gives that lepton for each particle. Before any selection it is ``EITHER_LEPTON``.
    """
    if kind == PHOTON:
        usual, usual_mass, other, other_mass, other_chance = PHOTON, 0.0, PHOTON, 0.0, 0.0
        lepton, lepton_mass, low, high = ELECTRON, 0.0, 0.0, effects.confusion_photon_as_electron
    elif kind in (PROTON, HYPERON):
        usual, usual_mass, other, other_mass = PROTON, _PROTON_MASS, PION, _PION_MASS
        other_chance, lepton, lepton_mass, low, high = effects.confusion_proton_as_pion, MUON, _MUON_MASS, 0.0, 0.0
    else:
        usual, usual_mass, other, other_mass = PION, _PION_MASS, PROTON, _PROTON_MASS
        other_chance, lepton, lepton_mass = effects.confusion_pion_as_proton, MUON, _MUON_MASS
        low, high = 1 - effects.confusion_pion_as_muon, 1.0
    kinds, masses, energies = np.empty(len(streams), np.int8), np.empty(len(streams)), np.empty(len(streams))
    for index in range(len(streams)):
        chance, kinetic = uniform(branch(streams[index], _IDENTITY)), signals.kinetic[index]
        seen_kind, seen_mass = (other, other_mass) if chance < other_chance else (usual, usual_mass)
        is_possible = (lepton_kinds[index] == lepton) | (lepton_kinds[index] == EITHER_LEPTON)
        if is_possible & (low < chance) & (chance < high):
            seen_kind, seen_mass = lepton, lepton_mass
        # The energy of a particle that stops comes from its range, and so depends on the mass that is assumed.
        if signals.is_contained[index] & (seen_mass != mass):
            kinetic = _energy_for_range(_range(kinetic, mass), seen_mass)
        kinds[index], masses[index], energies[index] = seen_kind, seen_mass, kinetic
    return kinds, masses, energies
