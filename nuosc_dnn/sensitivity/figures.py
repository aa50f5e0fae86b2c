"""Figures of merit: single numbers that improve with the exposure."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.fit.crossing import first_crossing
from nuosc_dnn.fit.intervals import End, Valley
from nuosc_dnn.fit.minima import Minima
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.oscillation.parameters import NAMES, described, display_factor
from nuosc_dnn.oscillation.physics import NSI, STERILE
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES
from nuosc_dnn.sensitivity.precision import MEASURED
from nuosc_dnn.sensitivity.significance import fraction_above, truths_along

STANDARD_FIGURES = ("cp_violation", "non_maximal", "mass_ordering", *MEASURED)
MOST_EXPOSURE = 1000.0  # times the nominal one; what is not reached by then counts as out of reach

_CIRCLE = np.linspace(-np.pi, np.pi, 73)
_SAME_VALLEYS = 0.4  # in the logarithm of the exposure
_SAME_READING = 2e-4
_SLOPE_SPANS = (0.02, 0.1)  # the least and the most change of ln(exposure) over which a slope is taken


class Reading(NamedTuple):
    """A figure's value, and where it was found.

    ``points`` are the parameter vectors of the minima, one in each row: one for an exclusion, the two ends for an
    interval, and one for each true δCP for a share of δCP. ``truths`` are those of the Asimov data that were fitted.
    For an interval, ``slopes`` are dχ²/d(parameter) at its ends, and 0 at an open one.
    """

    value: float
    converged: bool
    is_informative: bool  # False at Δχ² = 0, or for an interval that fills the parameter's range
    points: Array
    truths: Array
    chi2: Array  # at each point
    slopes: Array | None = None
    ends: tuple[End, End] | None = None


@dataclass(frozen=True)
class Figure(ABC):
    name: str
    grows_with_exposure: ClassVar[bool] = True  # in proportion to it, as long as statistics dominate

    @property
    @abstractmethod
    def title(self) -> str:
        """The figure's name for tables and plots, with the unit of ``displayed``."""

    @property
    def title_without_unit(self) -> str:
        return self.title.rsplit(" [", 1)[0]

    @abstractmethod
    def read(self, model: FitModel, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        """Compute the figure. ``near`` is a similar model's reading, whose minima are followed without a search."""

    @abstractmethod
    def value_with(self, reading: Reading, changes: Array) -> float:
        """What the figure would be if χ² changed by this much at each of the reading's points."""

    def displayed(self, value: Any) -> Any:
        return value

    def strength(self, value: float) -> float:
        """A form of the figure that is proportional to the exposure, as long as statistics dominate."""
        return value

    def exposure_for(self, model: FitModel, value: float) -> float | None:
        """The multiple of the exposure at which the figure reaches ``value``; None if none does."""
        return Growth(self, model).exposure_for(value)


class Growth:
    """How a figure grows with the exposure. Each reading follows the minima of the one before.

    ``nominal`` is the reading at the model's own exposure, if it has been made already.
    """

    def __init__(self, figure: Figure, model: FitModel, nominal: Reading | None = None) -> None:
        self.figure, self.model = figure, model
        self.nominal = nominal if nominal and nominal.is_informative else None
        self.readings = [(1.0, self.nominal)] if self.nominal else []

    def _progress(self, exposure: float, value: float, search: bool = False) -> float:
        near = self.readings[-1][1] if self.readings and not search else None
        self.readings.append((exposure, reading := self.figure.read(self.model, exposure, near)))
        return self.figure.strength(reading.value) / self.figure.strength(value)

    def exposure_for(self, value: float) -> float | None:
        """The multiple of the exposure at which the figure reaches ``value``; None if none does.

        Far from the nominal exposure, another minimum may have become the lowest. So a search checks the answer there.
        """
        progress, strength = partial(self._progress, value=value), self.figure.strength
        known = (1.0, strength(self.nominal.value) / strength(value)) if self.nominal else None
        if known and abs(known[1] - 1) < 1e-7:
            return 1.0
        scale = first_crossing(progress, 1 / known[1] if known else 1.0, MOST_EXPOSURE, 10.0, known=known)
        if scale is None or (known and abs(math.log(scale)) < _SAME_VALLEYS):
            return scale
        if abs(progress(scale, search=True) - 1) < _SAME_READING:
            return scale
        self.readings = self.readings[-1:]
        return first_crossing(partial(progress, search=True), scale, MOST_EXPOSURE, 10.0)

    def slope(self, exposure: float, value: float) -> float:
        """The power of the exposure with which the figure's strength grows, where it has this ``value``."""
        spans = {abs(math.log(at / exposure)): (at, reading) for at, reading in self.readings}
        if usable := [span for span in spans if _SLOPE_SPANS[0] < span < _SLOPE_SPANS[1]]:
            at, reading = spans[min(usable)]
            return math.log(self.figure.strength(reading.value) / self.figure.strength(value)) / math.log(at / exposure)
        return math.log(self._progress(exposure * math.exp(_SLOPE_SPANS[1]), value)) / _SLOPE_SPANS[1]


@dataclass(frozen=True)
class Exclusion(Figure):
    """Δχ² against a hypothesis, at the truth."""

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.name].title} [σ]"

    def displayed(self, value: Any) -> Any:
        return np.sqrt(value)

    def read(self, model: FitModel, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        minima = HYPOTHESES[self.name].exclusion(model, exposure=exposure, start=near.points if near else None)
        value = max(float(minima.chi2[0]), 0.0)
        return _reading(value, value > 1e-3, minima, model.nominal[None])

    def value_with(self, reading: Reading, changes: Array) -> float:
        return max(float(reading.chi2[0] + changes[0]), 0.0)


def _reading(value: float, is_informative: bool, minima: Minima, truths: Array) -> Reading:
    return Reading(value, bool(minima.converged.all()), is_informative, minima.parameters, truths, minima.chi2)


@dataclass(frozen=True)
class Coverage(Exclusion):
    """The Δχ² that is exceeded for a share of true δCP."""

    hypothesis: str
    percent: float

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.hypothesis].title}, for {self.percent:g}% of δCP [σ]"

    def read(self, model: FitModel, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        curve, truths = _around_the_circle(self.hypothesis, model, exposure, near)
        value = self._exceeded(curve.chi2)
        return _reading(value, value > 1e-3, curve, truths)

    def _exceeded(self, chi2: Array) -> float:
        roots = np.interp(np.linspace(-np.pi, np.pi, 7201), _CIRCLE, np.sqrt(np.maximum(chi2, 0)))
        return float(np.percentile(roots, 100 - self.percent)) ** 2

    def value_with(self, reading: Reading, changes: Array) -> float:
        return self._exceeded(reading.chi2 + changes)


@dataclass(frozen=True)
class Fraction(Figure):
    """The share of true δCP for which a significance is exceeded."""

    hypothesis: str
    sigma: float
    grows_with_exposure: ClassVar[bool] = False

    @property
    def title(self) -> str:
        return f"{HYPOTHESES[self.hypothesis].title}, δCP above {self.sigma:g}σ [%]"

    def displayed(self, value: Any) -> Any:
        return 100 * value

    def read(self, model: FitModel, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        curve, truths = _around_the_circle(self.hypothesis, model, exposure, near)
        value = fraction_above(curve.chi2, self.sigma)
        return _reading(value, 0 < value < 1, curve, truths)

    def value_with(self, reading: Reading, changes: Array) -> float:
        return fraction_above(np.maximum(reading.chi2 + changes, 0), self.sigma)


def _around_the_circle(hypothesis: str, model: FitModel, exposure: float, near: Reading | None) -> tuple[Minima, Array]:
    truths, start = truths_along(model, "delta_cp", _CIRCLE), near.points if near else None
    return HYPOTHESES[hypothesis].exclusion(model, truths, exposure, start=start), truths


@dataclass(frozen=True)
class HalfWidth(Figure):
    """Half the width of the Δχ² = 1 interval."""

    level: ClassVar[float] = 1.0

    @property
    def parameter(self) -> str:
        return self.name.removesuffix("_limit")

    @property
    def title(self) -> str:
        parameter = described(self.parameter)
        return replace(parameter, symbol=f"σ({parameter.symbol})").label

    def displayed(self, value: Any) -> Any:
        return display_factor(self.parameter) * value

    def strength(self, value: float) -> float:
        return value**-2 if value else math.inf

    def read(self, model: FitModel, exposure: float = 1.0, near: Reading | None = None) -> Reading:
        valley = Valley.of_asimov(model, self.parameter, exposure)
        ends = valley.ends(self.parameter, self.level, near.ends if near else None)
        value, minima = (
            self._mean(np.array([end.distance for end in ends])),
            Minima.joined([end.minimum for end in ends]),
        )
        reading = _reading(value, not all(end.is_open for end in ends), minima, np.tile(model.nominal, (2, 1)))
        return reading._replace(slopes=np.array([0.0 if end.is_open else end.slope for end in ends]), ends=ends)

    def value_with(self, reading: Reading, changes: Array) -> float:
        """The half-width after such changes. Near an end, χ² is taken to be a power of the distance from the truth."""
        assert reading.ends and reading.slopes is not None
        distances = np.array([end.distance for end in reading.ends])
        powers = np.abs(reading.slopes) * distances / self.level
        exponents = np.divide(-1, np.maximum(powers, 0.5), out=np.zeros(2), where=powers > 0)
        return self._mean(distances * np.maximum(1 + changes / self.level, 1e-9) ** exponents)

    def _mean(self, distances: Array) -> float:
        return float(np.mean(distances))


@dataclass(frozen=True)
class Limit(HalfWidth):
    """How far from its true value a parameter of new physics is excluded at 90% confidence, which is Δχ² = 2.706.

    That is the upper limit on a mixing angle, and half of the allowed interval of a parameter that has either sign.
    """

    level: ClassVar[float] = 2.706

    @property
    def title(self) -> str:
        parameter = described(self.parameter)
        return replace(parameter, symbol=f"90% limit on {parameter.symbol or parameter.name}").label

    def _mean(self, distances: Array) -> float:
        return float(np.sum(distances)) / (int(np.count_nonzero(distances)) or 1)


def figure(name: str) -> Figure:
    """The figure of this name: a hypothesis, a parameter, ``cp_violation_50%``, ``mass_ordering_5sigma`` and so on.

    ``NAME_limit`` is the limit on a parameter of new physics. For the built-in models, its name alone will do.
    """
    name = name.replace("-", "_")
    if name in HYPOTHESES:
        return Exclusion(name)
    if name in NAMES:
        return HalfWidth(name)
    if name.endswith("_limit") or name in (*NSI.names, *STERILE.names):
        return Limit(name)
    if match := re.fullmatch(r"(cp_violation|mass_ordering)_(\d+\.?\d*)(%|sigma)", name):
        if match[3] == "sigma":
            return Fraction(name, match[1], float(match[2]))
        if 0 < float(match[2]) <= 100:
            return Coverage(name, match[1], float(match[2]))
    raise unknown_name("figure", name, [*HYPOTHESES, *NAMES, "cp_violation_50%", "cp_violation_3sigma", "NAME_limit"])
