"""The kernel for χ², its gradient and its Gauss–Newton curvature.

χ² = exposure × 2 Σ [μ − n + n ln(n / μ)] + Σ ((x − centre) / width)²
"""

import math
from typing import Any, NamedTuple

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, routine
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch, fill_table, predict
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31

# Below this fraction of the data, the logarithm continues as a parabola. Data over a zero prediction then cost a finite
# 42 for each event, and the gradient still points the way out.
_FLOOR = 1e-9


class Objective(NamedTuple):
    """One minimisation. A parameter with equal bounds is fixed, and its prior is dropped."""

    data: Array
    exposure: float
    centers: Array
    inverse_widths: Array
    lower: Array
    upper: Array


@inline
def _poisson(observed: float, expected: float) -> tuple[float, float, float]:
    """One bin's χ², and its first and second derivatives by the expectation."""
    if observed <= 0.0:
        return 2.0 * abs(expected - observed), math.copysign(2.0, expected - observed), 0.0
    at = max(expected, _FLOOR * observed)
    ratio = observed / at
    slope, curvature, beyond = 2.0 * (1.0 - ratio), 2.0 * ratio / at, expected - at
    chi2 = 2.0 * (at - observed + observed * math.log(ratio))
    return max(chi2, 0.0) + beyond * (slope + 0.5 * beyond * curvature), slope + beyond * curvature, curvature


@inline
def _sum_into_first(values: Array, count: int) -> None:
    for index in range(1, count):
        values[0] += values[index]


@routine
def _add_sample(
    sample: Any, columns: Array, objective: Objective, scratch: Scratch, gradient: Array, curvature: Array
) -> float:
    expected, jacobian, slopes, curvatures = scratch.expected, scratch.jacobian, scratch.slopes, scratch.curvatures
    bins, data = sample.bins, objective.data[sample.first_datum :]
    other_data = 0.0
    if sample.is_summed:
        _sum_into_first(expected, bins)
        for column in range(len(columns)):
            _sum_into_first(jacobian[column], bins)
        for index in range(1, bins):
            other_data += data[index]
        bins = 1
    chi2 = 0.0
    for index in range(bins):
        term, slopes[index], curvatures[index] = _poisson(data[index] + other_data, expected[index])
        chi2 += term
    for first in range(len(columns)):
        row, one = columns[first], jacobian[first]
        if objective.lower[row] == objective.upper[row]:
            continue
        total = 0.0
        for index in range(bins):
            total += one[index] * slopes[index]
            expected[index] = one[index] * curvatures[index]
        gradient[row] += objective.exposure * total
        for second in range(first + 1):
            other, total = jacobian[second], 0.0
            for index in range(bins):
                total += expected[index] * other[index]
            curvature[row, columns[second]] += objective.exposure * total
            curvature[columns[second], row] = curvature[row, columns[second]]
    return objective.exposure * chi2


@routine
def evaluate(
    layout: Layout, objective: Objective, x: Array, scratch: Scratch, gradient: Array, curvature: Array
) -> float:
    """χ² at x. Fills the gradient and the curvature for the parameters that are not fixed."""
    chi2 = 0.0
    for row in range(len(x)):
        for column in range(len(x)):
            curvature[row, column] = 0.0
        center = objective.centers[row]
        if row == DM31 and x[row] * center < 0.0:
            center = objective.centers[DM21] - center  # the same |Δm²| in the other ordering
        pull = x[row] - center
        if row == DELTA_CP:
            pull = (pull + math.pi) % (2.0 * math.pi) - math.pi
        weight = objective.inverse_widths[row] ** 2 if objective.lower[row] < objective.upper[row] else 0.0
        chi2 += weight * pull * pull
        gradient[row], curvature[row, row] = 2.0 * weight * pull, 2.0 * weight
    fill_table(layout, x, scratch)
    for sample in layout.samples:
        predict(layout, sample, x, scratch)
        columns = layout.columns[sample.first_column : sample.end_column]
        chi2 += _add_sample(sample, columns, objective, scratch, gradient, curvature)
    return chi2
