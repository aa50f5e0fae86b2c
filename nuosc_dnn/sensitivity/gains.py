"""Exposure equivalents: if a baseline needs s times its exposure to reach the same figure, the gain is s − 1."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.response.model import GROUPS
from nuosc_dnn.sensitivity.errors import FittedPoints, Shifts, shifts
from nuosc_dnn.sensitivity.figures import MOST_EXPOSURE, Figure, Growth, Reading

# A figure that grows more slowly than this power of the exposure is limited by systematics.
_LEAST_SLOPE = 0.2
_BIAS_ERROR = 1 / 3  # of the noise bias, which is estimated to second order


@dataclass(frozen=True, eq=False)
class Measurement:
    """The figures of one experiment on a fine grid of true energies, and how they could shift."""

    likelihood: FitModel
    readings: Mapping[Figure, Reading]
    shifts: Mapping[Figure, Shifts]


def _read(likelihood: FitModel, known: Mapping[Figure, Reading], figure: Figure) -> Any:
    """Compute one figure. An interval's ends are followed from those of the known response, which is quicker."""
    near = known.get(figure)
    return figure.read(likelihood, near=near if near and near.ends else None)


class Measurer:
    """Measures experiments in these figures, and does so once for experiments that have the same model."""

    def __init__(self, figures: Sequence[Figure], compute: Compute) -> None:
        self.figures, self.compute = figures, compute
        self._fitted: dict[Hashable, FittedPoints] = {}
        self._measurements: dict[FittedPoints, Measurement] = {}

    def _fit(self, experiment: Experiment) -> FittedPoints:
        if (key := tuple(setup.identity for setup in experiment.setups)) not in self._fitted:
            known = self._fit(experiment.with_known_response()).readings if experiment.is_uncertain else {}
            likelihood = FitModel(experiment.with_setups(lambda setup: replace(setup, fineness=setup.fineness or 1.0)))
            found: Any = self.compute.map(partial(_read, likelihood, known), self.figures, f"Fitting {experiment.name}")
            self._fitted[key] = FittedPoints(experiment, likelihood, dict(zip(self.figures, found, strict=True)))
        return self._fitted[key]

    def __call__(self, experiments: Sequence[Experiment]) -> list[Measurement]:
        """Measure each experiment. Those that differ only in their uncertainties are quicker to do in one call."""
        fitted = list(map(self._fit, experiments))
        new = [each for each in dict.fromkeys(fitted) if each not in self._measurements]
        for each, found in zip(new, shifts(new), strict=True):
            self._measurements[each] = Measurement(each.likelihood, each.readings, found)
        return [self._measurements[each] for each in fitted]


class Equivalent(NamedTuple):
    """A gain, or the ``reason`` why there is none, with its changes from each group of events and from the grid.

    The changes of two equivalents can be subtracted, which pairs their errors.
    """

    gain: float | None
    by_group: Array = np.zeros(GROUPS)
    noise_bias: float = 0.0
    grid: float = 0.0
    reason: str | None = None
    slope: float | None = None

    @property
    def monte_carlo_error(self) -> float:
        return math.hypot(float(np.linalg.norm(self.by_group)), _BIAS_ERROR * self.noise_bias)

    @property
    def error(self) -> float | None:
        return None if self.gain is None else math.hypot(self.monte_carlo_error, self.grid)

    def less(self, other: "Equivalent") -> "Equivalent":
        if self.gain is None or other.gain is None:
            return Equivalent(None, reason=self.reason or other.reason)
        changes = self.by_group - other.by_group, self.noise_bias - other.noise_bias, self.grid - other.grid
        return Equivalent(self.gain - other.gain, *changes)


def equivalent(figure: Figure, baseline: Measurement, other: Measurement, baseline_name: str) -> Equivalent:
    """What the other experiment gains over the baseline in this figure, with the bias from noise taken out."""
    nominal, reached = baseline.readings[figure], other.readings[figure]
    if not reached.is_informative:
        return Equivalent(None, reason="there is no sensitivity at this truth")
    if other is baseline:
        return Equivalent(0.0)
    growth = Growth(figure, baseline.likelihood, nominal)
    scale = growth.exposure_for(reached.value)
    if scale is None:
        return Equivalent(
            None, reason=f"out of the reach of {baseline_name}, even with {MOST_EXPOSURE:g} times the exposure"
        )
    slope = growth.slope(scale, reached.value)
    if not slope > (_LEAST_SLOPE if figure.grows_with_exposure else 0.0):
        return Equivalent(None, reason=f"systematics limit {baseline_name}, so only the ratio of the figures is given")
    ours, theirs = other.shifts[figure], baseline.shifts[figure]
    by_group, grid = (ours.by_group - theirs.by_group) / slope, (ours.grid - theirs.grid) / slope
    bias = (ours.noise_bias - theirs.noise_bias) / slope
    unbiased = scale * math.exp(-bias)
    return Equivalent(
        unbiased - 1,
        unbiased * by_group,
        scale - unbiased,
        unbiased * grid,
        slope=slope if figure.grows_with_exposure else None,
    )
