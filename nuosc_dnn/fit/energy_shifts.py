"""The two kernels that move a spectrum along the energy axis, with its derivatives.

One copies GLoBES's calibration, which interpolates linearly between bins. The other is this package's own energy scale,
which conserves events and is smooth in its parameter. ``prediction`` describes how spectra are stored.
"""

import math
from typing import Any

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, lean_kernel
from nuosc_dnn.core.structs import clear, copy
from nuosc_dnn.fit.layout import LAST_BIT, Layout
from nuosc_dnn.fit.prediction import Scratch, nuisance_column
from nuosc_dnn.oscillation.dual import LANES, load, load_lane, store, value, zero


@lean_kernel
def add_calibration(layout: Layout, sample: Any, part: Any, block: int, scratch: Scratch, out: Array) -> None:
    """Add what GLoBES's calibration changes in one block of the part's spectrum, which is in ``scratch.folded``."""
    bins, last, folded, shift = sample.bins, sample.energy_bins, scratch.folded, 0.0
    for number in range(part.first_shift, part.end_shift):
        shift += scratch.x[layout.effects[number].parameter]
    for first in range(0, bins, last):
        for along in range(last):
            index, lever = first + along, along + sample.origin + 0.5
            place, shifted, slope = along + shift * lever, zero(), 0.0
            if -1.0 <= place < last:
                below = math.floor(place)
                lower = load(folded, first + below) if below >= 0 else zero()
                rise = (load(folded, first + below + 1) if below + 1 < last else zero()) - lower
                between = lower + (place - below) * rise
                shifted, slope = (1.0 + shift) * between, value(between) + (1.0 + shift) * lever * value(rise)
            # In chiMultiExp, the other modifiers scale the spectrum as it was before the shift.
            factor = part.nominal if part.scales_unshifted else scratch.factors[index]
            if not part.scales_unshifted:
                scratch.counts[index] = value(shifted)
            store(out, block * bins + index, load(out, block * bins + index) + factor * (shifted - load(folded, index)))
            if block == 0:
                for number in range(part.first_shift, part.end_shift):
                    derivatives, in_lane = nuisance_column(scratch, out, layout.effects[number].column, bins)
                    store(derivatives, index, load(derivatives, index) + (factor * slope) * in_lane)


@inline
def _edge_density(counts: Array, edges: Array, edge: int, last: int) -> tuple[float, float]:
    """The events for each GeV at an edge, as the weights of the bins below and above it.

    It is a harmonic mean of the two (Fritsch and Butland, 1984), which keeps the cumulative spectrum monotone. The
    mean is homogeneous in the counts, so that the same weights give its value and its derivatives.
    """
    if edge == 0:
        return 0.0, 1.0 / (edges[1] - edges[0])
    if edge == last:
        return 1.0 / (edges[edge] - edges[edge - 1]), 0.0
    below, above = edges[edge] - edges[edge - 1], edges[edge + 1] - edges[edge]
    lower, upper = counts[LANES * (edge - 1)] / below, counts[LANES * edge] / above
    if not (lower > 1e-100 and upper > 1e-100):
        return 0.0, 0.0
    share = (2.0 * above + below) / (3.0 * (above + below))
    inverse = 1.0 / (share * upper + (1.0 - share) * lower)
    return share * (upper * inverse) ** 2 / below, (1.0 - share) * (lower * inverse) ** 2 / above


@inline
def _below(counts: Array, edges: Array, source: int, t: float, last: int) -> tuple[float, float, float, float]:
    """The events in the first share t of a bin, as the weights of it and its two neighbours; and their slope in t."""
    if (t < 0.0 and source == 0) or (t > 1.0 and source == last - 1):
        return 0.0, t, 0.0, counts[LANES * source]  # beyond the ends, the spectrum continues flat
    width = edges[source + 1] - edges[source]
    before, own_left = _edge_density(counts, edges, source, last)
    own_right, after = _edge_density(counts, edges, source + 1, last)
    own = counts[LANES * source]
    at_left = before * counts[LANES * max(source - 1, 0)] + own_left * own
    at_right = own_right * own + after * counts[LANES * min(source + 1, last - 1)]
    u = 1.0 - t
    left, right = width * t * u * u, -width * t * t * u
    slope = 6.0 * t * u * own + width * (u * (1.0 - 3.0 * t) * at_left + t * (3.0 * t - 2.0) * at_right)
    return left * before, t * t * (3.0 - 2.0 * t) + left * own_left + right * own_right, right * after, slope


@inline
def _is_used(group: Any, block: int, table_blocks: int) -> bool:
    """Whether any of the group's parts writes to this block."""
    return block < table_blocks or group.used_blocks >> min(block - table_blocks, LAST_BIT) & 1 > 0


@lean_kernel
def add_rebinned(layout: Layout, sample: Any, group: Any, scratch: Scratch) -> None:
    """Move a group's events from ``scratch.unshifted`` to the sample's total, and leave the former empty.

    The events keep their places between edges that have moved. They are counted between the true edges again by a cubic
    Hermite spline through their cumulative spectrum.
    """
    bins, last, table_blocks = sample.bins, sample.energy_bins, len(scratch.table)
    effects, edges = layout.effects[group.first_effect : group.end_effect], layout.shapes[sample.first_edge :]
    moved, weights, unshifted, total = scratch.factors, scratch.folded, scratch.unshifted, scratch.total
    copy(edges[: last + 1], moved)
    for number in range(len(effects)):
        pull, shape = scratch.x[effects[number].parameter], layout.shapes[effects[number].shape :]
        for edge in range(last + 1):
            moved[edge] += pull * shape[edge] * edges[edge]
    for edge in range(1, last + 1):  # however wild the pulls, the order of the bins stays
        moved[edge] = max(moved[edge], moved[edge - 1] + 1e-3 * (edges[edge] - edges[edge - 1]))
    for first in range(0, bins, last):
        # For each true edge, a row of ``weights`` gets the moved bin that it cuts, the three weights from ``_below``,
        # and how many events cross it as the lower and as the upper edge of that bin is stretched.
        source = 0
        for edge in range(last + 1):
            while source < last - 1 and moved[source + 1] <= edges[edge]:
                source += 1
            inverse_width = 1.0 / (moved[source + 1] - moved[source])
            t = (edges[edge] - moved[source]) * inverse_width
            row = weights[LANES * edge :]
            row[1], row[2], row[3], slope = _below(unshifted[LANES * first :], edges, source, t, last)
            flow = slope * inverse_width
            row[0], row[4], row[5] = source, flow * (1.0 - t) * edges[source], flow * t * edges[source + 1]
        for block in range(table_blocks + sample.blocks):
            if not _is_used(group, block, table_blocks):
                continue
            start, passed, earlier = block * bins + first, 0, zero()
            for edge in range(last + 1):
                source = int(load_lane(weights, edge, 0))
                partial = (
                    load_lane(weights, edge, 1) * load(unshifted, start + max(source - 1, 0))
                    + load_lane(weights, edge, 2) * load(unshifted, start + source)
                    + load_lane(weights, edge, 3) * load(unshifted, start + min(source + 1, last - 1))
                )
                if edge:
                    between = partial - earlier
                    for whole in range(passed, source):
                        between = between + load(unshifted, start + whole)
                    store(total, start + edge - 1, load(total, start + edge - 1) + between)
                passed, earlier = source, partial
            clear(unshifted[LANES * start : LANES * (start + last)])
        for number in range(len(effects)):
            derivatives, in_lane = nuisance_column(scratch, total, effects[number].column, bins)
            shape, inflow = layout.shapes[effects[number].shape :], 0.0
            for edge in range(last + 1):
                source = int(load_lane(weights, edge, 0))
                outflow = load_lane(weights, edge, 4) * shape[source] + load_lane(weights, edge, 5) * shape[source + 1]
                if edge:
                    index = first + edge - 1
                    store(derivatives, index, load(derivatives, index) + (inflow - outflow) * in_lane)
                inflow = outflow
