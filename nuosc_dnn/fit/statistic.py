"""The kernel for χ², its gradient and its Gauss–Newton curvature.

χ² = Σ w × 2 [μ − n + n ln(n / μ)] + Σ ((x − centre) / width)²

At s times the exposure, a bin with the saturation u has the weight w = s / (1 + s u).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, routine
from nuosc_dnn.fit.layout import NONE, Layout
from nuosc_dnn.fit.prediction import Scratch, add_outer, eight_zeros, fill_table, predict
from nuosc_dnn.oscillation.dual import LANES, load, store, zero
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31

# Below this fraction of the data, the logarithm continues as a parabola. Data over a zero prediction then cost a finite
# 42 for each event, and the gradient still points the way out.
_FLOOR = 1e-9
# Near the data, d − ln(1 + d) comes from its series: that is quicker, and does not cancel at any number of events.
_NEAR, _SERIES = 0.05, tuple((-1) ** power / power for power in range(12, 1, -1))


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
    ratio, excess = observed / at, (at - observed) / observed
    slope, curvature, beyond = 2.0 * excess * ratio, 2.0 * ratio / at, expected - at
    if abs(excess) < _NEAR:
        series = 0.0
        for term in range(len(_SERIES)):
            series = series * excess + _SERIES[term]
        return 2.0 * observed * excess * excess * series, slope, curvature
    chi2 = 2.0 * observed * (excess + math.log(ratio))
    return chi2 + beyond * (slope + 0.5 * beyond * curvature), slope + beyond * curvature, curvature


@routine
def _add_derivatives(sample: Any, columns: Array, scratch: Scratch, gradient: Array, curvature: Array) -> None:
    """Jᵀ slopes, and the lower triangle of Jᵀ curvatures J, in tiles of eight columns by eight."""
    bins, jacobian, slopes, curvatures, tile = sample.bins, scratch.total, scratch.first, scratch.second, scratch.folded
    for block in range(sample.blocks):
        one, total = jacobian[LANES * block * bins :], zero()
        for index in range(bins):
            total = total + slopes[index] * load(one, index)
        store(tile, 0, total)
        for lane in range(LANES):
            if columns[LANES * block + lane] != NONE:
                gradient[columns[LANES * block + lane]] += tile[lane]
        for other in range(block + 1):
            sums = eight_zeros()
            for index in range(bins):
                sums = add_outer(sums, one, index, curvatures[index] * load(jacobian, other * bins + index))
            for lane in range(LANES):
                store(tile, lane, sums[lane])
            for lane in range(LANES):
                row = columns[LANES * block + lane]
                if row != NONE:
                    for other_lane in range(LANES if other < block else lane + 1):
                        column = columns[LANES * other + other_lane]
                        if column != NONE:
                            curvature[np.uint64(row), np.uint64(column)] += tile[LANES * lane + other_lane]


@inline
def _sample_chi2(layout: Layout, sample: Any, objective: Objective, scratch: Scratch) -> float:
    """Also leaves each bin's slope and curvature in the scratch. A sample that is summed becomes its first bin."""
    bins, total, slopes, curvatures = sample.bins, scratch.total, scratch.first, scratch.second
    places, saturation = layout.places[sample.first_place :], layout.saturation[sample.first_place :]
    chi2, other_data, first = 0.0, 0.0, NONE
    for index in range(bins - 1, -1, -1):
        slopes[index] = curvatures[index] = 0.0
        if sample.is_summed and places[index] != NONE:
            if first != NONE:
                other_data += objective.data[places[first]]
                for row in range(0, sample.blocks * bins, bins):
                    store(total, row + index, load(total, row + index) + load(total, row + first))
            first = index
    for index in range(bins):
        if places[index] != NONE and (index == first or not sample.is_summed):
            term, slope, curvature = _poisson(objective.data[places[index]] + other_data, total[LANES * index])
            weight = objective.exposure / (1.0 + objective.exposure * saturation[index])
            chi2 += weight * term
            slopes[index], curvatures[index] = weight * slope, weight * curvature
    return chi2


@routine
def evaluate(
    layout: Layout, objective: Objective, x: Array, scratch: Scratch, gradient: Array, curvature: Array
) -> float:
    """χ² at x. Fills the gradient and the curvature."""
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
        chi2 += _sample_chi2(layout, sample, objective, scratch)
        _add_derivatives(sample, layout.columns[sample.first_column :], scratch, gradient, curvature)
    for row in range(len(x)):
        for column in range(row):
            curvature[column, row] = curvature[row, column]
    return chi2
