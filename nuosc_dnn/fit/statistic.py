"""The kernel for χ², its gradient and its Gauss–Newton curvature.

χ² = Σ w × 2 [μ − n + n ln(n / μ)] + Σ ((x − centre) / width)²

The first sum runs over the bins, with n events observed and μ expected, and the second over the priors. At s times the
exposure, a bin with the saturation u has the weight w = s / (1 + s u).

The curvature is symmetric. So each term adds to only one of two mirrored entries, or half of itself to both, and the
matrix is added to its transpose at the end.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call_kernel, inline, lean_kernel
from nuosc_dnn.core.structs import clear, copy
from nuosc_dnn.fit.layout import FORMS, Layout
from nuosc_dnn.fit.prediction import Scratch, add_outer, eight_zeros, predict
from nuosc_dnn.oscillation.dual import LANES, chain, load, load_lane, store, zero
from nuosc_dnn.oscillation.table import DENSITY, NONE

# Below this fraction of the data, the logarithm continues as a parabola. Data over a zero prediction then cost a finite
# 42 for each event, and the gradient still points the way out.
_FLOOR = 1e-9
_PLAIN, _SINE_SQUARED, _DOUBLE_SINE_SQUARED, _DM31, _DM32 = range(len(FORMS))
# Near the data, d − ln(1 + d) comes from its series: that is quicker, and does not cancel at any number of events.
_NEAR, _SERIES = 0.05, tuple((-1) ** power / power for power in range(12, 1, -1))
_SCATTERED = -LANES  # in place of the first parameter of a block whose parameters do not follow one another


class Objective(NamedTuple):
    """One minimisation. A parameter with equal bounds is fixed."""

    data: Array
    exposure: float
    centers: Array
    inverse_widths: Array
    lower: Array
    upper: Array


class Objectives(NamedTuple):
    """Several objectives, as kernels take them. They share ``inverse_widths``, and have a row in each other field."""

    data: Array
    exposure: Array
    centers: Array
    inverse_widths: Array
    lower: Array
    upper: Array
    # Problems that differ only in their data, as pseudo-experiments do, begin at the same points. For each such start,
    # the first problem leaves the spectra and Jacobians of all samples here, and the others need not compute them.
    predictions: Array = np.empty((0, 0))

    @classmethod
    def of(cls, rows: Any) -> "Objectives":
        """Those of a ``Batch``, or the single one of an ``Objective``."""
        data, exposure, centers, inverse_widths, lower, upper = (np.ascontiguousarray(each, float) for each in rows[:6])
        data, centers, lower, upper = np.atleast_2d(data, centers, lower, upper)
        return cls(data, exposure, centers, inverse_widths, lower, upper)


@inline
def _poisson(observed: float, expected: float) -> tuple[float, float, float]:
    """One bin's χ², and its first and second derivatives by the expectation."""
    if observed <= 0.0:
        return 2.0 * abs(expected - observed), math.copysign(2.0, expected - observed), 0.0
    at = _FLOOR * observed if expected < _FLOOR * observed else expected
    ratio, excess = observed / at, (at - observed) / observed
    slope, curvature, beyond = 2.0 * excess * ratio, 2.0 * ratio / at, expected - at
    if abs(excess) < _NEAR:
        series = 0.0
        for term in range(len(_SERIES)):
            series = series * excess + _SERIES[term]
        return 2.0 * observed * excess * excess * series, slope, curvature
    chi2 = 2.0 * observed * (excess + math.log(ratio))
    return chi2 + beyond * (slope + 0.5 * beyond * curvature), slope + beyond * curvature, curvature


@lean_kernel
def _fill_deviances(data: Array, expected: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = _poisson(data[index], expected[index])[0]


def deviance(data: Array, expected: Array) -> Array:
    """The Poisson χ² of each bin, for two arrays of one shape. Negative counts are taken as zero."""
    out = np.empty(data.shape)
    _fill_deviances(np.maximum(data, 0.0).ravel(), np.maximum(expected, 0.0).ravel(), out.reshape(-1))
    return out


@inline
def _sample_chi2(layout: Layout, sample: Any, data: Array, exposure: float, scratch: Scratch) -> tuple[float, int, int]:
    """The sample's χ², and the range of the bins that count. Their ``slopes`` and ``bends`` go to the scratch.

    Where only the sum of all bins is fitted, it takes the place of the last one.
    """
    bins, total = sample.bins, scratch.total
    places, saturation = layout.places[sample.first_place :], layout.saturation[sample.first_place :]
    first, end, earlier_data = 0, bins, 0.0
    while first < end and places[first] == NONE:
        first += 1
    while first < end and places[end - 1] == NONE:
        end -= 1
    if sample.is_summed and first < end:
        for block in range(len(scratch.table) + sample.blocks):
            summed, earlier_data = load(total, block * bins + end - 1), 0.0
            for index in range(first, end - 1):
                if places[index] != NONE:
                    summed, earlier_data = (
                        summed + load(total, block * bins + index),
                        earlier_data + data[places[index]],
                    )
            store(total, block * bins + end - 1, summed)
        first = end - 1
    chi2 = 0.0
    for index in range(first, end):
        term = slope = bend = 0.0
        if places[index] != NONE:
            term, slope, bend = _poisson(data[places[index]] + earlier_data, total[LANES * index])
        weight = exposure / (1.0 + exposure * saturation[index])
        chi2 += weight * term
        scratch.slopes[index], scratch.bends[index] = weight * slope, weight * bend
    return chi2, first, end


@inline
def _add_derivatives(layout: Layout, sample: Any, first: int, end: int, scratch: Scratch) -> None:
    """With the sample's Jacobian J, add Jᵀ slopes to the gradient and Jᵀ bends J to the curvature.

    The latter is summed in tiles of eight columns by eight. Where a block's parameters follow one another, a whole row
    of a tile is added at once.
    """
    bins, jacobian, columns, curvature = sample.bins, scratch.total, scratch.columns, scratch.curvature
    table_blocks, density = len(scratch.table), NONE
    blocks, tile, weighted = table_blocks + sample.blocks, scratch.folded, scratch.folded[LANES * LANES :]
    for column in range(LANES * table_blocks):
        if columns[column] == DENSITY:
            density, columns[column] = column, sample.density
    copy(layout.columns[sample.first_column :][: LANES * sample.blocks], columns[LANES * table_blocks :])
    for block in range(blocks):
        own, total = columns[LANES * block :], zero()
        for index in range(first, end):
            derivatives = load(jacobian, block * bins + index)
            if block < table_blocks:  # the first lane holds the spectrum, and no derivative
                derivatives = chain(derivatives, 0.0, 1.0)
            total = total + scratch.slopes[index] * derivatives
            store(weighted, index, scratch.bends[index] * derivatives)
        store(tile, 0, total)
        start = own[1] - 1 if block < table_blocks else own[0]
        for lane in range(LANES):
            if own[lane] != NONE:
                scratch.gradient[own[lane]] += tile[lane]
                start = start if own[lane] == start + lane else _SCATTERED
        for other in range(block, blocks):
            sums = eight_zeros()
            for index in range(first, end):
                sums = add_outer(sums, jacobian, other * bins + index, load(weighted, index))
            store(tile, 0, sums)
            share = 0.5 if other == block else 1.0
            for lane in range(LANES):
                row = columns[LANES * other + lane]
                if row != NONE and start >= NONE:
                    entries = curvature[row][start:]
                    store(entries, 0, load(entries, 0) + share * load(tile, lane))
                elif row != NONE:
                    for own_lane in range(LANES):
                        if own[own_lane] != NONE:
                            curvature[row, own[own_lane]] += share * load_lane(tile, lane, own_lane)
    if density != NONE:
        columns[density] = DENSITY


@inline
def _add_gaussian_priors(layout: Layout, centers: Array, inverse_widths: Array, scratch: Scratch) -> float:
    """The χ² of the priors, whose derivatives are added to the scratch."""
    chi2, solar, gradient, curvature = 0.0, layout.dm21, scratch.gradient, scratch.curvature
    for row in range(len(centers)):
        weight, center, prior = inverse_widths[row] * inverse_widths[row], centers[row], layout.priors[row]
        if weight == 0.0:
            continue
        at, slope, solar_slope = scratch.x[row], 1.0, 0.0
        if prior.form >= _DM31:
            solar_slope = -1.0 if prior.form == _DM32 else 0.0
            at = scratch.point[row] + solar_slope * scratch.point[solar]
            if at * center < 0.0:  # the other ordering, where Δm²31 and Δm²32 swap their sizes
                center = (1.0 + 2.0 * solar_slope) * centers[solar] - center
        elif prior.form != _PLAIN:
            turns = 1.0 if prior.form == _SINE_SQUARED else 2.0
            sine = math.sin(turns * at)
            at, slope = sine * sine, turns * math.sin(2.0 * turns * at)
        pull = at - center
        if prior.period:
            pull -= prior.period * math.floor(pull / prior.period + 0.5)
        chi2 += weight * pull * pull
        gradient[row] += 2.0 * weight * pull * slope
        curvature[row, row] += weight * slope * slope
        if solar_slope:
            gradient[solar] += 2.0 * weight * pull * solar_slope
            curvature[row, solar] += 2.0 * weight * solar_slope
            curvature[solar, solar] += weight
    return chi2


@inline
def _add_external_priors(scratch: Scratch) -> float:
    """The same for the user's own priors. Their hook leaves χ², then the gradient, and then the curvature's rows."""
    call_kernel(scratch.fill_priors.function, scratch.fill_priors.argument)
    terms, size = scratch.prior_terms, len(scratch.point)
    for row in range(size):
        scratch.gradient[row] += terms[1 + row]
        for column in range(size):
            scratch.curvature[row, column] += 0.5 * terms[1 + size * (1 + row) + column]
    return terms[0]


@inline
def _complete_curvature(layout: Layout, scratch: Scratch) -> None:
    """Add the curvature to its transpose, and turn derivatives at fixed Δm²31 into those at fixed Δm²32 if asked."""
    curvature, dm21, dm31 = scratch.curvature, layout.dm21, layout.dm31
    for row in range(len(curvature)):
        for column in range(row + 1):
            curvature[column, row] = curvature[row, column] = curvature[row, column] + curvature[column, row]
    if layout.by_dm32:  # Δm²21 then moves Δm²31 too
        scratch.gradient[dm21] += scratch.gradient[dm31]
        diagonal = curvature[dm21, dm21] + 2.0 * curvature[dm21, dm31] + curvature[dm31, dm31]
        for other in range(len(curvature)):
            curvature[dm21, other] = curvature[other, dm21] = curvature[dm21, other] + curvature[dm31, other]
        curvature[dm21, dm21] = diagonal


@lean_kernel
def evaluate(layout: Layout, objectives: Objectives, problem: int, prediction: int, scratch: Scratch) -> float:
    """χ² of one of the objectives at ``scratch.x``, with its gradient and its curvature in the scratch.

    If ``problem`` is NONE, it fills ``scratch.expected`` instead. ``prediction`` is the row of
    ``objectives.predictions`` that belongs to this point, or NONE. Other kernels call this one by its address, which
    spares compiling it again into each of them.
    """
    copy(scratch.x[: len(scratch.point)], scratch.point)
    if layout.by_dm32:
        scratch.point[layout.dm31] += scratch.x[layout.dm21]
    is_predicted = prediction != NONE and problem > 0
    if not is_predicted:
        call_kernel(scratch.fill_table.function, scratch.fill_table.argument)
    clear(scratch.gradient)
    clear(scratch.curvature)
    chi2, offset = 0.0, 0
    for number in range(len(layout.samples)):
        sample = layout.samples[number]
        size = LANES * (len(scratch.table) + sample.blocks) * sample.bins
        if is_predicted:
            copy(objectives.predictions[prediction][offset : offset + size], scratch.total)
        else:
            clear(scratch.total[:size])
            predict(layout, sample, scratch)
            if prediction != NONE:
                copy(scratch.total[:size], objectives.predictions[prediction][offset:])
        offset += size
        if problem == NONE:
            for index in range(sample.bins):
                place, count = layout.places[sample.first_place + index], scratch.total[LANES * index]
                if place != NONE:
                    scratch.expected[place] = 0.0 if count < 0.0 else count
        else:
            term, first, end = _sample_chi2(
                layout, sample, objectives.data[problem], objectives.exposure[problem], scratch
            )
            chi2 += term
            _add_derivatives(layout, sample, first, end, scratch)
    if problem != NONE:
        chi2 += _add_gaussian_priors(layout, objectives.centers[problem], objectives.inverse_widths, scratch)
        if len(scratch.prior_terms):
            chi2 += _add_external_priors(scratch)
        _complete_curvature(layout, scratch)
    return chi2
