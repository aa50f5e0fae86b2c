"""The Δχ² = 1 interval around the truth."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.likelihood import Cost, Likelihood
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.problems import Batch, pose
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31, LARGEST_SPLITTING, display_factor, index_of, label
from nuosc_dnn.sensitivity.crossing import first_crossing

MEASURED = ("delta_cp", "theta23", "dm31", "theta13")

_SAME_MINIMUM = 2e-4  # in √Δχ²


class End(NamedTuple):
    """One end of an interval. An open one is the end of the parameter's range, where Δχ² is still below 1.

    ``slope`` is that of the profile there, dχ²/d(parameter), and ``exposure`` is the one at which it was found.
    """

    distance: float
    is_open: bool
    minimum: Minima
    slope: float
    exposure: float


def _parabolic_error(likelihood: Likelihood, index: int, exposure: float) -> float:
    objective = pose(likelihood, exposure=exposure).objective(0)
    widths = np.where(np.arange(len(objective.lower)) == index, 0, objective.inverse_widths)
    steps = likelihood.space.steps
    curvature = Cost(likelihood, objective._replace(inverse_widths=widths)).expansion(likelihood.nominal)[2]
    # A weak prior on everything keeps a flat direction from making the matrix singular.
    scaled = curvature * np.outer(steps, steps) / 2 + np.eye(len(steps)) * 16
    return float(steps[index] * np.sqrt(np.linalg.inv(scaled)[index, index]))


def _room(likelihood: Likelihood, index: int, side: int) -> float:
    truth = likelihood.nominal[index]
    if index == DELTA_CP:
        return math.pi
    if index in (DM21, DM31):
        return abs(truth) if side * truth < 0 or (index == DM21 and side < 0) else LARGEST_SPLITTING - abs(truth)
    return float(truth if side < 0 else likelihood.upper[index] - truth)


def interval_ends(
    likelihood: Likelihood, index: int, exposure: float = 1.0, near: Sequence[End] | None = None
) -> tuple[End, End]:
    """Below and above the truth. ``near`` are the ends of a similar likelihood, whose minima are followed.

    Without them, the minimum is followed outward from the truth, and then checked by a search from all starts. A
    minimum that is followed is never below the global one, so no earlier crossing can be missed that way.
    """
    data: Array = likelihood.expected(likelihood.nominal)
    is_known = near is not None and not any(each.is_open for each in near)
    parabolic = 0.0 if is_known else _parabolic_error(likelihood, index, exposure)

    def end(side: int, earlier: End | None) -> End:
        minima = [earlier.minimum] if earlier and is_known else []

        def problem(distance: float) -> Batch:
            fixed = {index: likelihood.nominal[index] + side * distance}
            return pose(likelihood, fixed=fixed, data=data, exposure=exposure)

        def sigmas(distance: float, search: bool = False) -> float:
            batch, start = problem(distance), minima[-1].parameters if minima else likelihood.nominal[None]
            minima.append(minimise(likelihood, batch if search else batch.starting_at(start)))
            return math.sqrt(max(minima[-1].chi2[0], 0))

        room = _room(likelihood, index, side)
        guess = earlier.distance * math.sqrt(earlier.exposure / exposure) if earlier and is_known else parabolic
        distance = first_crossing(sigmas, guess, room, growth=1.4)
        if distance and not earlier and sigmas(distance, search=True) < 1 - _SAME_MINIMUM:
            distance = first_crossing(partial(sigmas, search=True), distance, room, growth=1.4)
        point = minima[-1].parameters[0]
        slope = Cost(likelihood, problem(distance or room).objective(0)).gradient(point)[index]
        return End(distance or room, distance is None, minima[-1], slope, exposure)

    return end(-1, near[0] if near else None), end(1, near[1] if near else None)


class Interval(Record):
    """``minus`` and ``plus`` are distances from the truth. Where ``is_open``, one ends with the parameter's range."""

    truth: float
    minus: float
    plus: float
    half_width: float
    is_open: bool
    converged: bool


class Precision(Result):
    experiment: str
    intervals: dict[str, Interval]
    notes: list[str]

    def tables(self) -> list[Table]:
        rows, notes = [], []
        for name, each in self.intervals.items():
            truth, *widths = (display_factor(name) * x for x in (each.truth, -each.minus, each.plus, each.half_width))
            rows.append((label(name), f"{truth:.4g}", f"{widths[0]:+#.3g}", f"{widths[1]:+#.3g}", f"{widths[2]:#.3g}"))
            if each.is_open:
                notes.append(f"{name}: Δχ² stays below 1 up to the end of its range.")
        header = ("parameter", "truth", "down", "up", "half-width")
        return [Table(f"Precision (Δχ² = 1): {self.experiment}", header, rows, notes + self.notes)]


def interval(likelihood: Likelihood, name: str) -> Interval:
    below, above = interval_ends(likelihood, index_of(name))
    return Interval(
        truth=likelihood.nominal[index_of(name)],
        minus=below.distance,
        plus=above.distance,
        half_width=(below.distance + above.distance) / 2,
        is_open=below.is_open or above.is_open,
        converged=below.minimum.converged[0] and above.minimum.converged[0],
    )


def precision(experiment: Experiment, parameters: Sequence[str] = MEASURED) -> Precision:
    """For each parameter, where the profile of Asimov data first reaches Δχ² = 1 on either side of the truth.

    The parameter's own prior is dropped. δCP is periodic, so an end may lie beyond ±π.
    """
    likelihood = Likelihood(experiment)
    names = [parameters] if isinstance(parameters, str) else parameters
    return Precision(
        experiment=experiment.name,
        intervals={name: interval(likelihood, name) for name in names},
        notes=list(experiment.notes),
        provenance=experiment.record(),
    )
