"""The kernel for χ², its gradient and its Gauss–Newton curvature.

χ² = Σ w × 2 [μ − n + n ln(n / μ)] + Σ ((x − centre) / width)²

At s times the exposure, a bin with the saturation u has the weight w = s / (1 + s u).
"""

import math
from typing import Any, NamedTuple

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call, inline, lean_kernel, routine
from nuosc_dnn.fit.layout import FORMS, Layout
from nuosc_dnn.fit.prediction import Scratch, add_outer, eight_zeros, fill_table, predict
from nuosc_dnn.oscillation.dual import LANES, add_to_lane, load, load_lane, store, zero
from nuosc_dnn.oscillation.table import DENSITY, NONE

# Below this fraction of the data, the logarithm continues as a parabola. Data over a zero prediction then cost a finite
# 42 for each event, and the gradient still points the way out.
_FLOOR = 1e-9
_PLAIN, _SINE_SQUARED, _DOUBLE_SINE_SQUARED, _DM31, _DM32 = range(len(FORMS))
# Near the data, d − ln(1 + d) comes from its series: that is quicker, and does not cancel at any number of events.
_NEAR, _SERIES = 0.05, tuple((-1) ** power / power for power in range(12, 1, -1))


class Objective(NamedTuple):
    """One minimisation. A parameter with equal bounds is fixed."""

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
def _add_derivatives(sample: Any, nuisances: Array, scratch: Scratch, gradient: Array, curvature: Array) -> None:
    """Jᵀ slopes, and Jᵀ curvatures J in tiles of eight columns by eight. Of two mirrored entries, one gets the sum."""
    bins, jacobian, slopes, curvatures = sample.bins, scratch.total, scratch.first, scratch.second
    tile, weighted, low, high = scratch.folded, scratch.unshifted, 0, sample.bins
    while low < high and slopes[low] == 0.0 == curvatures[low]:
        low += 1
    while low < high and slopes[high - 1] == 0.0 == curvatures[high - 1]:
        high -= 1
    columns, first, density = scratch.columns, LANES * scratch.blocks, NONE
    for column in range(first):
        if columns[column] == DENSITY:
            density, columns[column] = column, sample.density
    for column in range(LANES * sample.blocks):
        columns[first + column] = nuisances[column]
    for block in range(scratch.blocks + sample.blocks):
        own, total = columns[LANES * block :], zero()
        for index in range(low, high):
            total = total + load_lane(slopes, 0, index) * load(jacobian, block * bins + index)
            store(weighted, index, load_lane(curvatures, 0, index) * load(jacobian, block * bins + index))
        store(tile, 0, total)
        is_consecutive = True
        for lane in range(LANES):
            is_consecutive &= own[0] != NONE and own[lane] == own[0] + lane
            if own[lane] != NONE:
                gradient[own[lane]] += tile[lane]
        for other in range(block + 1):
            sums = eight_zeros()
            for index in range(low, high):
                sums = add_outer(sums, jacobian, other * bins + index, load(weighted, index))
            for lane in range(LANES):
                store(tile, lane, sums[lane])
            for lane in range(LANES):
                row = columns[LANES * other + lane]
                if row != NONE and is_consecutive and other < block:
                    entries = curvature[row, own[0] :]
                    store(entries, 0, load(entries, 0) + load(tile, lane))
                elif row != NONE:
                    for own_lane in range(lane if other == block else 0, LANES):
                        if own[own_lane] != NONE:
                            add_to_lane(
                                curvature, 0, row * len(gradient) + own[own_lane], load_lane(tile, lane, own_lane)
                            )
    if density != NONE:
        columns[density] = DENSITY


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
                for row in range(0, (scratch.blocks + sample.blocks) * bins, bins):
                    store(total, row + index, load(total, row + index) + load(total, row + first))
            first = index
    for index in range(bins):
        if places[index] != NONE and (index == first or not sample.is_summed):
            term, slope, curvature = _poisson(objective.data[places[index]] + other_data, total[LANES * index])
            weight = objective.exposure / (1.0 + objective.exposure * saturation[index])
            chi2 += weight * term
            slopes[index], curvatures[index] = weight * slope, weight * curvature
    return chi2


@inline
def _add_gaussian_priors(
    layout: Layout, objective: Objective, x: Array, point: Array, gradient: Array, curvature: Array
) -> float:
    chi2, solar = 0.0, layout.dm21
    for row in range(len(x)):
        weight, center, prior = objective.inverse_widths[row] ** 2, objective.centers[row], layout.priors[row]
        if weight == 0.0:
            continue
        at, slope, solar_slope = x[row], 1.0, 0.0
        if prior.form in (_SINE_SQUARED, _DOUBLE_SINE_SQUARED):
            turns = 1.0 if prior.form == _SINE_SQUARED else 2.0
            at, slope = math.sin(turns * at) ** 2, turns * math.sin(2.0 * turns * at)
        elif prior.form != _PLAIN:
            solar_slope = -1.0 if prior.form == _DM32 else 0.0
            at = point[row] + solar_slope * point[solar]
            if at * center < 0.0:  # the other ordering, where Δm²31 and Δm²32 swap their sizes
                center = (1.0 + 2.0 * solar_slope) * objective.centers[solar] - center
        pull = at - center
        if prior.period:
            pull = (pull + 0.5 * prior.period) % prior.period - 0.5 * prior.period
        chi2 += weight * pull * pull
        gradient[row] += 2.0 * weight * pull * slope
        curvature[row, row] += 2.0 * weight * slope * slope
        if solar_slope:
            gradient[solar] += 2.0 * weight * pull * solar_slope
            curvature[row, solar] += 2.0 * weight * solar_slope
            curvature[solar, solar] += 2.0 * weight
    return chi2


@inline
def _add_external_priors(scratch: Scratch, gradient: Array, curvature: Array) -> float:
    """The hook leaves χ², then the gradient, and then the rows of the curvature."""
    call(scratch.fill_priors)
    terms, size = scratch.prior_terms, len(scratch.point)
    for row in range(size):
        gradient[row] += terms[1 + row]
        for column in range(row + 1):
            curvature[row, column] += terms[1 + size * (1 + row) + column]
    return terms[0]


@lean_kernel
def evaluate(
    layout: Layout, objective: Objective, x: Array, scratch: Scratch, gradient: Array, curvature: Array
) -> float:
    """χ² at x. Fills the gradient and the curvature, or without room for them only ``scratch.expected``.

    Other kernels call it by ``scratch.evaluate``, its address. That spares compiling it anew into each of them.
    """
    fill_table(layout, x, scratch)
    chi2 = 0.0
    for row in range(len(gradient)):
        gradient[row] = 0.0
        for column in range(len(gradient)):
            curvature[row, column] = 0.0
    for sample in layout.samples:
        predict(layout, sample, x, scratch)
        for index in range(sample.bins if len(scratch.expected) else 0):
            if layout.places[sample.first_place + index] != NONE:
                scratch.expected[layout.places[sample.first_place + index]] = max(scratch.total[LANES * index], 0.0)
        if len(gradient):
            chi2 += _sample_chi2(layout, sample, objective, scratch)
            _add_derivatives(sample, layout.columns[sample.first_column :], scratch, gradient, curvature)
    if len(gradient) == 0:
        return chi2
    chi2 += _add_gaussian_priors(layout, objective, x, scratch.point, gradient, curvature)
    if len(scratch.prior_terms):
        chi2 += _add_external_priors(scratch, gradient, curvature)
    for row in range(len(x)):
        for column in range(row):
            curvature[column, row] = curvature[row, column] = curvature[row, column] + curvature[column, row]
    if layout.by_dm32:  # Δm²21 then moves Δm²31 too
        gradient[layout.dm21] += gradient[layout.dm31]
        for other in range(len(x)):
            curvature[layout.dm21, other] += curvature[layout.dm31, other]
        for other in range(len(x)):
            curvature[other, layout.dm21] += curvature[other, layout.dm31]
    return chi2
