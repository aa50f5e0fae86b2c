"""Figures of merit: single numbers that improve with the exposure."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.minima import Minima
from nuosc_dnn.oscillation.parameters import NAMES, display_factor, index_of, label
from nuosc_dnn.sensitivity.crossing import first_crossing
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES
from nuosc_dnn.sensitivity.precision import MEASURED, interval_ends
from nuosc_dnn.sensitivity.significance import fraction_above, truths_along

STANDARD_FIGURES = ("cp_violation", "non_maximal", "mass_ordering", *MEASURED)
MOST_EXPOSURE = 1000.0  # times the nominal one; what is not reached by then counts as out of reach

_CIRCLE = np.linspace(-np.pi, np.pi, 73)


class Reading(NamedTuple):
    value: float
    converged: bool
    is_informative: bool  # False at Δχ² = 0, or for an interval that fills the parameter's range
    minima: Any = None  # for ``near``


@dataclass(frozen=True)
class Figure(ABC):
    name: str

    @property
    @abstractmethod
    def title(self) -> str:
        """With the unit of ``displayed``."""

    @abstractmethod
    def read(self, likelihood: Likelihood, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        """``near`` is the reading of an almost equal likelihood, whose minima may be followed without a search."""

    def displayed(self, value: Any) -> Any:
        return value

    def strength(self, value: float) -> float:
        """Proportional to the exposure, as long as statistics dominate."""
        return value

    def exposure_for(self, likelihood: Likelihood, value: float, guess: float = 1.0) -> float | None:
        """The multiple of the exposure at which the figure reaches ``value``; None if none does."""

        def progress(exposure: float) -> float:
            return self.strength(self.read(likelihood, exposure).value) / self.strength(value)

        return first_crossing(progress, guess, MOST_EXPOSURE, growth=10.0)


@dataclass(frozen=True)
class Exclusion(Figure):
    """Δχ² against a hypothesis, at the truth."""

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.name].title} [σ]"

    def displayed(self, value: Any) -> Any:
        return np.sqrt(value)

    def read(self, likelihood: Likelihood, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        start = None if near is None else near.minima.parameters
        minima = HYPOTHESES[self.name].exclusion(likelihood, exposure=exposure, start=start)
        return Reading(max(float(minima.chi2[0]), 0.0), bool(minima.converged[0]), bool(minima.chi2[0] > 1e-3), minima)


@dataclass(frozen=True)
class Coverage(Exclusion):
    """The Δχ² that is exceeded for a share of true δCP."""

    hypothesis: str
    percent: float

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.hypothesis].title}, for {self.percent:g}% of δCP [σ]"

    def read(self, likelihood: Likelihood, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        curve = _around_the_circle(self.hypothesis, likelihood, exposure)
        roots = np.interp(np.linspace(-np.pi, np.pi, 7201), _CIRCLE, np.sqrt(np.maximum(curve.chi2, 0)))
        value = float(np.percentile(roots, 100 - self.percent)) ** 2
        return Reading(value, bool(curve.converged.all()), value > 1e-3)


@dataclass(frozen=True)
class Fraction(Figure):
    """The share of true δCP for which a significance is exceeded."""

    hypothesis: str
    sigma: float

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.hypothesis].title}, δCP above {self.sigma:g}σ [%]"

    def displayed(self, value: Any) -> Any:
        return 100 * value

    def read(self, likelihood: Likelihood, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        curve = _around_the_circle(self.hypothesis, likelihood, exposure)
        value = fraction_above(curve.chi2, self.sigma)
        return Reading(value, bool(curve.converged.all()), 0 < value < 1)


def _around_the_circle(hypothesis: str, likelihood: Likelihood, exposure: float) -> Minima:
    return HYPOTHESES[hypothesis].exclusion(likelihood, truths_along(likelihood, "delta_cp", _CIRCLE), exposure)


@dataclass(frozen=True)
class HalfWidth(Figure):
    """Half the width of the Δχ² = 1 interval."""

    @property
    def title(self) -> str:
        symbol, unit = label(self.name).split(" ", 1)
        return f"σ({symbol}) {unit}"

    def displayed(self, value: Any) -> Any:
        return display_factor(self.name) * value

    def strength(self, value: float) -> float:
        return value**-2 if value else math.inf

    def read(self, likelihood: Likelihood, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        ends = interval_ends(likelihood, index_of(self.name), exposure, near.minima if near else None)
        converged = all(end.minimum.converged[0] for end in ends)
        return Reading(sum(end.distance for end in ends) / 2, converged, not all(end.is_open for end in ends), ends)


def figure(name: str) -> Figure:
    """A hypothesis, a parameter, or a share of δCP, as in ``cp_violation_50%`` and ``mass_ordering_5sigma``."""
    name = name.replace("-", "_")
    if name in HYPOTHESES:
        return Exclusion(name)
    if name in NAMES:
        return HalfWidth(name)
    if match := re.fullmatch(r"(cp_violation|mass_ordering)_(\d+\.?\d*)(%|sigma)", name):
        if match[3] == "sigma":
            return Fraction(name, match[1], float(match[2]))
        if 0 < float(match[2]) <= 100:
            return Coverage(name, match[1], float(match[2]))
    raise unknown_name("figure", name, [*HYPOTHESES, *NAMES, "cp_violation_50%", "cp_violation_3sigma"])
