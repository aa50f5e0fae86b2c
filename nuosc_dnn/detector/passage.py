"""What one particle leaves on its way through the argon, with the effects of effects.py. Units are GeV and metres."""

from collections import namedtuple
from typing import Any, TypeAlias

import numpy as np

from nuosc_dnn.core.kernels import inline, routine
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.effects import EFFECTS
from nuosc_dnn.detector.random import branch, exponential, normal, uniform
from nuosc_dnn.detector.species import EITHER_LEPTON, ELECTRON, HYPERON, KAON, MUON, NEUTRON, PHOTON, PION, PROTON

Vector = tuple[float, float, float]
# The measured kinetic energy, the charge on the track, the charge beside it, and the flags is_contained and has_michel.
Signal = tuple[float, float, float, bool, bool]

_MUON_MASS, _PION_MASS, _PROTON_MASS = 0.105658, 0.139570, 0.938272
_STOPPING_POWER = 0.22  # GeV/m, of a fast particle in liquid argon
_MICHEL_ENDPOINT = 0.0528
_MUON_FROM_PION = 0.004  # its kinetic energy
_PION_CAPTURE_CHARGE = 0.035  # the mean, from the fragments of the nucleus
_MESON_MASS_RELEASED = 0.5  # in a scatter; the rest goes into binding energy and neutrinos
_NEUTRON_HALF_WAY = 1.5
_MOST_LOST = 0.9  # of a particle's charge

# For the kernels: 1 or 0 under each effect's name, and its numbers under names such as michel_efficiency.
_NUMBERS = [(name, key) for name, effect in EFFECTS.items() for key in effect.model_fields]
_Values = namedtuple("_Values", [*EFFECTS, *map("_".join, _NUMBERS)])  # type: ignore[misc]
EffectValues: TypeAlias = Any  # a _Values, whose fields a type checker cannot know


def effect_values(detector: Detector) -> EffectValues:
    """The numbers of an effect that is off are all 0."""
    switches = [float(name in detector.effects) for name in EFFECTS]
    return _Values(*switches, *(float(getattr(getattr(detector, name), key, 0)) for name, key in _NUMBERS))


@inline
def _range(kinetic: float, mass: float) -> float:
    """It grows as K² for a slow particle, and as K for a fast one."""
    return kinetic * kinetic / (_STOPPING_POWER * (kinetic + mass / 2))


@inline
def _energy_for_range(length: float, mass: float) -> float:
    loss = _STOPPING_POWER * length
    return (loss + np.sqrt(loss * (loss + 2 * mass))) / 2


@inline
def random_vertex(effects: EffectValues, stream: np.uint64) -> Vector:
    """Evenly in the fiducial volume, measured from the centre of the box."""
    walls = 2 * effects.containment_margin
    return (
        (uniform(branch(stream, 0)) - 0.5) * (effects.containment_width - walls),
        (uniform(branch(stream, 1)) - 0.5) * (effects.containment_height - walls),
        (uniform(branch(stream, 2)) - 0.5) * (effects.containment_length - walls),
    )


@inline
def distance_to_wall(effects: EffectValues, vertex: Vector, heading: Vector) -> float:
    sides, distance = (effects.containment_width, effects.containment_height, effects.containment_length), np.inf
    for axis in range(3):
        if effects.containment and heading[axis] != 0:
            distance = min(distance, (np.copysign(sides[axis] / 2, heading[axis]) - vertex[axis]) / heading[axis])
    return distance


@inline
def _random_share(median: float, spread: float, stream: np.uint64) -> float:
    """Between 0 and 1: its log odds are normal, with the width that makes its own about ``spread``."""
    return 1 / (1 + (1 / median - 1) * np.exp(-spread / (median * (1 - median)) * normal(stream)))


@inline
def _lost_share(mean: float, stream: np.uint64) -> float:
    return min(mean * exponential(stream), _MOST_LOST)


@inline
def _ionisation(effects: EffectValues, kinetic: float, mass: float) -> float:
    """The charge of a particle that stops, as the energy that a fast muon would lose in making it."""
    half_energy = effects.recombination_half_energy * mass / _PROTON_MASS
    return kinetic * kinetic / (kinetic + half_energy) if kinetic > 0 else 0.0


@inline
def _track_charge(effects: EffectValues, kinetic: float, left: float, mass: float, stream: np.uint64) -> float:
    """The charge of a track along which the kinetic energy falls to ``left``."""
    charge = _ionisation(effects, kinetic, mass) - _ionisation(effects, left, mass)
    return charge * max(1 + effects.recombination_fluctuation * normal(stream), 0.0)


@inline
def _ending(effects: EffectValues, kind: int, code: int, stops: bool, stream: np.uint64) -> tuple[float, bool]:
    """The charge that a decay or capture adds at the end of a track, and whether a Michel electron is tagged there."""
    chance = uniform(branch(stream, 0))
    if not (effects.michel and stops and kind in (MUON, PION)):
        return 0.0, chance < effects.michel_false_tags
    # The μ⁻ has a positive PDG code, and the π⁻ a negative one.
    capture = effects.michel_muon_capture * (code > 0) if kind == MUON else effects.michel_pion_capture * (code < 0)
    if uniform(branch(stream, 1)) < capture:
        fragments = _PION_CAPTURE_CHARGE * 2 * uniform(branch(stream, 2)) if kind == PION else 0.0
        return fragments, chance < effects.michel_false_tags
    # This has the mean of the Michel spectrum, 0.7 of the endpoint, and rises towards the endpoint as that does.
    electron = _MICHEL_ENDPOINT * uniform(branch(stream, 2)) ** (3 / 7)
    return electron + _MUON_FROM_PION * (kind == PION), chance < effects.michel_efficiency


@routine
def _muon(effects: EffectValues, code: int, kinetic: float, by_range: float, room: float, stream: np.uint64) -> Signal:
    length = _range(kinetic, _MUON_MASS)
    stops = length <= room
    left = 0.0 if stops else _energy_for_range(length - room, _MUON_MASS)
    charge = _track_charge(effects, kinetic, left, _MUON_MASS, branch(stream, 0))
    at_end, has_michel = _ending(effects, MUON, code, stops, branch(stream, 1))
    measured, kept = by_range, 1 - _lost_share(effects.stray_charge_muon_share, branch(stream, 2))
    if not stops:
        momentum = np.sqrt(kinetic * (kinetic + 2 * _MUON_MASS))
        momentum /= (1 + (momentum / effects.containment_saturation) ** 4) ** 0.25
        momentum *= np.exp(effects.containment_exiting_resolution * normal(branch(stream, 3)))
        measured, has_michel = np.hypot(momentum, _MUON_MASS) - _MUON_MASS, False
    elif uniform(branch(stream, 4)) < effects.stray_charge_broken_muons:
        followed = np.sqrt(uniform(branch(stream, 5)))
        measured, kept, has_michel = measured * followed, kept * followed, False
    return measured, kept * charge, (1 - kept) * charge + at_end, stops, has_michel


@routine
def _shower(effects: EffectValues, energy: float, smeared: float, stream: np.uint64) -> Signal:
    collected = max(smeared + energy * effects.showers_constant_term * normal(branch(stream, 0)), 0.0)
    collected *= 1 - _lost_share(effects.showers_leakage, branch(stream, 1))
    kept = 1 - _lost_share(effects.stray_charge_shower_share, branch(stream, 2))
    # Showers are calibrated to give back the median losses, which are ln 2 times the means.
    typical = (1 - np.log(2) * effects.showers_leakage) * (1 - np.log(2) * effects.stray_charge_shower_share)
    return kept * collected / typical, kept * collected, (1 - kept) * collected, True, False


@routine
def _hadron(
    effects: EffectValues, kind: int, code: int, mass: float, kinetic: float, by_range: float, stream: np.uint64
) -> Signal:
    length, path = _range(kinetic, mass), np.inf
    if effects.reinteraction:
        # Strange and heavier hadrons decay, which is taken to look like a scatter at the vertex.
        is_unstable = kind in (KAON, HYPERON)
        path = 0.0 if is_unstable else effects.reinteraction_length * exponential(branch(stream, 0))
    stops = length < path
    left = 0.0 if stops else _energy_for_range(length - path, mass)
    charge = _track_charge(effects, kinetic, left, mass, branch(stream, 1))
    at_end, has_michel = _ending(effects, kind, code, stops, branch(stream, 2))
    measured, kept = by_range, 1 - _lost_share(effects.stray_charge_hadron_share, branch(stream, 3))
    if not stops:
        released = mass - _PROTON_MASS if kind == HYPERON else 0.0 if kind == PROTON else _MESON_MASS_RELEASED * mass
        share = _random_share(effects.reinteraction_visible_share, effects.reinteraction_spread, branch(stream, 4))
        charge += share * (left + released)
        # Its range no longer says anything, so it is measured by its charge and that of its daughters.
        measured = kept * charge
    return measured, kept * charge, (1 - kept) * charge + at_end, stops, has_michel


@inline
def _neutron_deposit(effects: EffectValues, kinetic: float, stream: np.uint64) -> float:
    if not effects.neutron_deposits:
        return 0.0
    rise = kinetic**2 / (kinetic**2 + _NEUTRON_HALF_WAY**2)
    median = effects.neutron_deposits_slow + rise * (effects.neutron_deposits_fast - effects.neutron_deposits_slow)
    return kinetic * _random_share(median, effects.neutron_deposits_spread, stream)


@inline
def pass_through(
    effects: EffectValues,
    kind: int,
    code: int,
    mass: float,
    kinetic: float,
    smeared: float,
    is_seen: bool,
    room: float,
    stream: np.uint64,
) -> Signal:
    """``smeared`` is the kinetic energy by the particle's row of the table, and ``room`` the distance to the wall."""
    if kind == MUON:
        return _muon(effects, code, kinetic, smeared, room, stream)
    if kind in (ELECTRON, PHOTON):
        return _shower(effects, kinetic, smeared, stream)
    if kind != NEUTRON:
        return _hadron(effects, kind, code, mass, kinetic, smeared, stream)
    if is_seen:
        return smeared, 0.0, 0.0, True, False
    return 0.0, 0.0, _neutron_deposit(effects, kinetic, stream), False, False


@inline
def is_found(effects: EffectValues, stream: np.uint64) -> bool:
    return not effects.tracking or uniform(stream) < effects.tracking_efficiency


@inline
def identify(
    effects: EffectValues, kind: int, mass: float, kinetic: float, stops: bool, lepton_kind: int, stream: np.uint64
) -> tuple[int, float, float]:
    """The kind that the particle is taken for, and its mass and kinetic energy as such.

    The event's flavour is decided by the experiment's selection, and not here. So a pion can be taken for the muon only
    in an event that has one, and a photon for the electron likewise. Before any selection, both can be.
    """
    if not effects.confusion:
        return kind, mass, kinetic
    chance, seen_kind, seen_mass = uniform(stream), kind, mass
    is_open = lepton_kind == EITHER_LEPTON
    if kind == PHOTON and (is_open or lepton_kind == ELECTRON) and chance < effects.confusion_photon_as_electron:
        return ELECTRON, mass, kinetic
    if kind in (PROTON, HYPERON):
        seen_kind, seen_mass = (
            (PION, _PION_MASS) if chance < effects.confusion_proton_as_pion else (PROTON, _PROTON_MASS)
        )
    elif kind in (PION, KAON):
        seen_kind, seen_mass = (
            (PROTON, _PROTON_MASS) if chance < effects.confusion_pion_as_proton else (PION, _PION_MASS)
        )
        if (is_open or lepton_kind == MUON) and chance > 1 - effects.confusion_pion_as_muon:
            seen_kind, seen_mass = MUON, _MUON_MASS
    if stops and seen_mass != mass:
        kinetic = _energy_for_range(_range(kinetic, mass), seen_mass)
    return seen_kind, seen_mass, kinetic
