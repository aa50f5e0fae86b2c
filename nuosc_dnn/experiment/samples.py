"""GLoBES's built-in χ² functions, each as a prediction that depends on nuisance parameters."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from globes_bridge.model import CHI_ERROR_COUNTS, ChiFunction, Detector, Rule, Systematic, Term
from nuosc_dnn.core.arrays import Array
from nuosc_dnn.experiment.model import Experiment

_WITHOUT_SYSTEMATICS = ("chiNoSysSpectrum", "chiNoSysTotalRates")
_TILTED = ("chiSpectrumTilt", "chiTotalRatesTilt")


@dataclass(frozen=True)
class Nuisance:
    name: str
    width: float  # of its Gaussian prior: infinite where it is free, and 0 where it is fixed
    center: float = 0.0


@dataclass(frozen=True, eq=False)
class Component:
    """(nominal + Σ nuisance × shape) × the term's spectrum, on an energy scale that is off by Σ shifts."""

    term: Term
    nominal: float = 1.0
    effects: tuple[tuple[Nuisance, Array | float], ...] = ()
    shifts: tuple[Nuisance, ...] = ()


@dataclass(frozen=True, eq=False)
class Sample:
    """A rule as the fit sees it."""

    detector_index: int
    detector: Detector
    rule: Rule
    chi: ChiFunction
    components: tuple[Component, ...]
    own_nuisances: tuple[Nuisance, ...] = ()  # of a χ² function that the user supplies

    @property
    def is_summed(self) -> bool:
        return "TotalRates" in self.chi.name

    @property
    def is_custom(self) -> bool:
        return self.chi.name not in CHI_ERROR_COUNTS

    def nuisances(self) -> Iterator[Nuisance]:
        yield from self.own_nuisances
        for component in self.components:
            yield from (nuisance for nuisance, _ in component.effects)
            yield from component.shifts


def _effects(systematic: Systematic, bin_centers: Array) -> list[tuple[Nuisance, Array | float]]:
    """An energy-dependent error has one nuisance for each knot, with straight lines between them and beyond them."""
    if not systematic.energies:
        return [(Nuisance(systematic.name, systematic.errors[0]), 1.0)]
    knots = np.array(systematic.energies)
    left = np.clip(np.searchsorted(knots, bin_centers) - 1, 0, len(knots) - 2)
    along = (bin_centers - knots[left]) / (knots[left + 1] - knots[left])
    return [
        (Nuisance(f"{systematic.name}[{knot}]", error), (left == knot) * (1 - along) + (left + 1 == knot) * along)
        for knot, error in enumerate(systematic.errors)
    ]


def _shared(term: Term, listed: tuple[Systematic, ...], bin_centers: Array) -> list[Component]:
    shifts = tuple(Nuisance(each.name, each.errors[0]) for each in listed if each.is_energy_scale)
    effects = tuple(effect for each in listed if not each.is_energy_scale for effect in _effects(each, bin_centers))
    if not shifts:
        return [Component(term, effects=effects)]
    # In chiMultiExp the other nuisances scale the unshifted spectrum.
    return [Component(term, shifts=shifts), Component(term, nominal=0.0, effects=effects)]


def _own(rule: Rule, chi: ChiFunction, detector: Detector, prefix: str) -> tuple[Callable[[Term], Component], ...]:
    """What a built-in function with its own nuisances does to a term of the signal, and to one of the background."""
    norm_center, tilt_center = rule.background_center
    signal, background = Component, partial(Component, nominal=norm_center)
    if chi.name in _WITHOUT_SYSTEMATICS:
        return signal, background
    if chi.name == "chiSpectrumOnly":
        return partial(signal, effects=((Nuisance(f"{prefix}.signal_norm", math.inf), 1.0),)), background
    second = "tilt" if chi.name in _TILTED else "calibration"
    signal_norm = (Nuisance(f"{prefix}.signal_norm", chi.errors[0]), 1.0)
    background_norm = (Nuisance(f"{prefix}.background_norm", chi.errors[2]), 1.0)
    signal_second = Nuisance(f"{prefix}.signal_{second}", chi.errors[1])
    background_second = Nuisance(f"{prefix}.background_{second}", chi.errors[3], tilt_center)
    if chi.name not in _TILTED:
        return (
            partial(signal, effects=(signal_norm,), shifts=(signal_second,)),
            partial(background, effects=(background_norm,), shifts=(background_second,)),
        )
    low, high = detector.energy_range
    lever = detector.bin_centers - (low + high) / 2
    # GLoBES's signal tilt is across the whole range, and its background tilt is for each GeV.
    return (
        partial(signal, effects=(signal_norm, (signal_second, lever / (high - low)))),
        partial(background, effects=(background_norm, (background_second, lever))),
    )


def _sample(experiment: Experiment, index: int, rule: Rule, systematics: bool) -> Sample:
    detector = experiment.detectors[index]
    chi = rule.chi_on if systematics else rule.chi_off
    prefix = experiment.parent_rules.get((index, rule.name), rule.name)
    if len(experiment.detectors) > 1:
        prefix = f"{index + 1}:{prefix}"
    if chi.name == "chiZero":
        return Sample(index, detector, rule, chi, ())
    if chi.name not in CHI_ERROR_COUNTS:
        own = tuple(Nuisance(f"{prefix}.x{number}", math.inf) for number in range(len(chi.errors)))
        return Sample(index, detector, rule, chi, (), own)
    components: list[Component] = []
    if chi.name == "chiMultiExp":
        for term in rule.signal + rule.background:
            components += _shared(
                term, term.systematics_on if systematics else term.systematics_off, detector.bin_centers
            )
    else:
        for treatment, terms in zip(_own(rule, chi, detector, prefix), (rule.signal, rule.background), strict=True):
            components += (treatment(term) for term in terms)
    for variation in experiment.variations if systematics else ():
        nuisance, effects = Nuisance(variation.name, variation.error), variation.effects.get((index, rule.name), ())
        components += (Component(effect, 0.0, ((nuisance, effect.shape),)) for effect in effects)
    return Sample(index, detector, rule, chi, tuple(components))


def samples(experiment: Experiment, systematics: bool = True) -> list[Sample]:
    return [
        _sample(experiment, index, rule, systematics)
        for index, detector in enumerate(experiment.detectors)
        for rule in detector.rules
    ]
