"""The compiled forward model: the expected counts of a sample, and their derivatives by every parameter.

A spectrum with its derivatives is stored as [block, bin, lane], where eight lanes fill one SIMD vector. The first
blocks are those of the table of probabilities, so that the very first lane is the spectrum itself. The blocks after
them hold the derivatives by the sample's nuisance parameters.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call, inline, routine
from nuosc_dnn.fit.layout import LAST_BIT, STRIP, Layout
from nuosc_dnn.oscillation.dual import LANES, Number, add_to_lane, aligned, load, load_lane, store, value, zero
from nuosc_dnn.oscillation.table import NONE, ProbabilityTable


class Scratch(NamedTuple):
    """One thread's working memory."""

    evaluate: int  # the address of that kernel
    fill_table: tuple[int, int]  # the address of the oscillation model's hook
    fill_priors: tuple[int, int]  # and of that for the user's priors, if ``prior_terms`` has room for any
    point: Array  # where both are evaluated
    prior_terms: Array
    expected: Array  # of all bins, if it has room for them
    table: Array
    blocks: int  # of the table
    columns: NDArray[np.int64]  # the parameter in each column: the table's lanes, then those of the present sample
    modified: Array  # rows of the table, times what modifies the cells
    folded: Array  # with an empty bin on each side
    total: Array  # the sample's spectrum and Jacobian
    unshifted: Array  # the same of one group, before it is rebinned
    first: Array  # two arrays of one number for each bin or cell
    second: Array

    @classmethod
    def sized_for(
        cls, layout: Layout, table: ProbabilityTable, fill_table: Any, fill_priors: Any, prior_terms: Array
    ) -> "Scratch":
        samples, blocks = layout.samples, len(table.lanes)
        bins = int(samples["bins"].max(initial=1))
        jacobian = int((samples["bins"] * (blocks + samples["blocks"])).max(initial=1))
        columns = np.append(table.lanes, np.full(LANES * samples["blocks"].max(initial=0), NONE))
        vectors = map(aligned, (layout.table_rows, bins + 2 * STRIP, jacobian, jacobian))
        numbers = np.zeros((2, max(bins + 1, layout.parts["cells"].max(initial=0))))
        own = table.point, prior_terms, np.zeros(0), table.values.reshape(-1), blocks, columns
        return cls(0, fill_table, fill_priors, *own, *vectors, *numbers)


@inline
def fill_table(layout: Layout, x: Array, scratch: Scratch) -> None:
    for index in range(len(scratch.point)):
        scratch.point[index] = x[index]
    if layout.by_dm32:
        scratch.point[layout.dm31] += x[layout.dm21]
    call(scratch.fill_table)


@inline
def _add_derivative(spectra: Array, column: int, bins: int, index: int, amount: float) -> None:
    add_to_lane(spectra, column // LANES * bins + index, column % LANES, amount)


@inline
def add_outer(sums: Any, table: Array, row: int, vector: Number) -> Any:
    """Eight running sums, each plus the vector times one of the row's eight numbers."""
    return (
        sums[0] + load_lane(table, row, 0) * vector, sums[1] + load_lane(table, row, 1) * vector,
        sums[2] + load_lane(table, row, 2) * vector, sums[3] + load_lane(table, row, 3) * vector,
        sums[4] + load_lane(table, row, 4) * vector, sums[5] + load_lane(table, row, 5) * vector,
        sums[6] + load_lane(table, row, 6) * vector, sums[7] + load_lane(table, row, 7) * vector,
    )  # fmt: skip


@inline
def eight_zeros() -> Any:
    return zero(), zero(), zero(), zero(), zero(), zero(), zero(), zero()


@routine
def _fold(starts: Array, rows: Array, weights: Array, bins: int, table: Array, out: Array) -> None:
    """The response times the table, into ``out`` from its row 1 on. Eight sums run side by side, one for each bin."""
    for strip in range((bins + STRIP - 1) // STRIP):
        sums = eight_zeros()
        for entry in range(starts[strip], starts[strip + 1]):
            sums = add_outer(sums, weights, entry, load(table, rows[np.uint64(entry)]))
        for index in range(STRIP):
            store(out, 1 + strip * STRIP + index, sums[index])


@inline
def _fold_part(layout: Layout, part: Any, bins: int, table: Array, out: Array) -> None:
    _fold(layout.strip_starts[part.first_strip :], layout.strip_rows, layout.strip_weights, bins, table, out)


@inline
def _weight(pieces: Array, effect: Any, pull: float) -> tuple[float, float]:
    """What multiplies an effect's shape, and its slope in the parameter."""
    if effect.first_piece == effect.end_piece:
        return pull, 1.0
    piece = effect.first_piece
    while piece + 1 < effect.end_piece and pull >= pieces[piece + 1, 0]:
        piece += 1
    t, linear, square, cube = pull - pieces[piece, 1], pieces[piece, 3], pieces[piece, 4], pieces[piece, 5]
    return pieces[piece, 2] + t * (linear + t * (square + t * cube)), linear + t * (2.0 * square + 3.0 * t * cube)


@inline
def _calibrated(folded: Array, sample: Any, index: int, shift: float) -> tuple[Number, float]:
    """A bin after GLoBES's change of the energy scale, which interpolates between bins; and its slope in the shift."""
    along = index if index < sample.energy_bins else index % sample.energy_bins
    lever = along + sample.origin + 0.5
    place = along + shift * lever
    if not -1.0 <= place < sample.energy_bins:
        return zero(), 0.0
    below = math.floor(place)
    row = index - along + below + 1
    lower = load(folded, row) if below >= 0 else zero()
    rise = (load(folded, row + 1) if below + 1 < sample.energy_bins else zero()) - lower
    between = lower + (place - below) * rise
    return (1.0 + shift) * between, value(between) + (1.0 + shift) * lever * value(rise)


@inline
def _add_part(layout: Layout, sample: Any, part: Any, x: Array, scratch: Scratch, out: Array) -> None:
    """The part's spectrum, with its modifiers of the bins and GLoBES's calibration."""
    bins, folded, factors, counts = sample.bins, scratch.folded, scratch.first, scratch.second
    effects = layout.effects[part.first_effect : part.end_effect]
    shifts = layout.effects[part.first_shift : part.end_shift]
    constant, first_column, shift = layout.shapes[part.constant :], LANES * scratch.blocks, 0.0
    for index in range(bins):
        factors[index] = part.nominal
    for effect in effects:
        weight, shape = _weight(layout.pieces, effect, x[effect.parameter])[0], layout.shapes[effect.shape :]
        for index in range(bins):
            factors[index] += weight * shape[index]
    for effect in shifts:
        shift += x[effect.parameter]
    is_constant = part.first_strip == NONE
    for block in range(1 if is_constant else scratch.blocks):
        if not is_constant:
            _fold_part(layout, part, bins, scratch.table[LANES * block * layout.table_rows :], folded)
        for index in range(bins):
            store(folded, index + 1, (zero() if is_constant else load(folded, index + 1)) + constant[index])
        for index in range(bins):
            events = load(folded, index + 1)
            added = factors[index] * events
            if len(shifts):
                shifted, slope = _calibrated(folded, sample, index, shift)
                factor = part.nominal if part.scales_unshifted else factors[index]
                added = added + factor * (shifted - events)
                events = events if part.scales_unshifted else shifted
                for each in range(len(shifts) if block == 0 else 0):
                    _add_derivative(out, first_column + shifts[each].column, bins, index, factor * slope)
            store(out, block * bins + index, load(out, block * bins + index) + added)
            counts[index] = value(events)
    for effect in effects:
        slope, shape = _weight(layout.pieces, effect, x[effect.parameter])[1], layout.shapes[effect.shape :]
        column = first_column + effect.column
        for index in range(bins):
            _add_derivative(out, column, bins, index, slope * shape[index] * counts[index])


@inline
def _add_cell_effects(layout: Layout, part: Any, bins: int, x: Array, scratch: Scratch, out: Array) -> None:
    """One fold gives the derivatives by eight modifiers of the cells, and one more gives what they all add."""
    table, modified, folded, factors = scratch.table, scratch.modified, scratch.folded, scratch.first
    effects, first = layout.effects[part.first_cell_effect : part.end_cell_effect], part.first_row
    for cell in range(part.cells):
        factors[cell] = 0.0
    for block in range((len(effects) + LANES - 1) // LANES):
        shapes = layout.cell_shapes[LANES * (part.first_cell_shape + block * part.cells) :]
        for cell in range(part.cells):
            store(modified, first + cell, value(load(table, first + cell)) * load(shapes, cell))
        _fold_part(layout, part, bins, modified, folded)
        for lane in range(min(LANES, len(effects) - block * LANES)):
            effect = effects[block * LANES + lane]
            pull, column = x[effect.parameter], LANES * scratch.blocks + effect.column
            for cell in range(part.cells):
                factors[cell] += pull * load_lane(shapes, cell, lane)
            for index in range(bins):
                _add_derivative(out, column, bins, index, load_lane(folded, index + 1, lane))
    for block in range(scratch.blocks):
        for cell in range(part.cells):
            store(modified, first + cell, factors[cell] * load(table, block * layout.table_rows + first + cell))
        _fold_part(layout, part, bins, modified, folded)
        for index in range(bins):
            store(out, block * bins + index, load(out, block * bins + index) + load(folded, index + 1))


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


@routine
def _add_rebinned(sample: Any, group: Any, effects: Array, shapes: Array, x: Array, scratch: Scratch) -> None:
    """Move a group's events along the energy axis, by a cubic Hermite spline through their cumulative spectrum."""
    bins, last, edges = sample.bins, sample.energy_bins, shapes[sample.first_edge :]
    moved, weights, unshifted, total = scratch.first, scratch.folded, scratch.unshifted, scratch.total
    for edge in range(last + 1):
        moved[edge] = edges[edge]
    for effect in effects:
        pull, shape = x[effect.parameter], shapes[effect.shape :]
        for edge in range(last + 1):
            moved[edge] += pull * shape[edge] * edges[edge]
    for edge in range(1, last + 1):  # however wild the pulls, the order of the bins stays
        moved[edge] = max(moved[edge], moved[edge - 1] + 1e-3 * (edges[edge] - edges[edge - 1]))
    for first in range(0, bins, last):
        # For each edge: the bin that it now cuts, the weights of what lies below it there, and how that flows.
        source = 0
        for edge in range(last + 1):
            while source < last - 1 and moved[source + 1] <= edges[edge]:
                source += 1
            inverse_width = 1.0 / (moved[source + 1] - moved[source])
            t = (edges[edge] - moved[source]) * inverse_width
            before, own, after, slope = _below(unshifted[LANES * first :], edges, source, t, last)
            low, high = slope * inverse_width * (1.0 - t) * edges[source], slope * inverse_width * t * edges[source + 1]
            numbers = float(source), before, own, after, low, high
            for lane in range(len(numbers)):
                weights[LANES * edge + lane] = numbers[lane]
        for block in range(scratch.blocks + sample.blocks):
            if not _is_used(group, block, scratch.blocks):
                continue
            row, passed, earlier = block * bins + first, 0, zero()
            for edge in range(last + 1):
                source = int(load_lane(weights, edge, 0))
                partial = (
                    load_lane(weights, edge, 1) * load(unshifted, row + max(source - 1, 0))
                    + load_lane(weights, edge, 2) * load(unshifted, row + source)
                    + load_lane(weights, edge, 3) * load(unshifted, row + min(source + 1, last - 1))
                )
                if edge:
                    between = partial - earlier
                    for whole in range(passed, source):
                        between = between + load(unshifted, row + whole)
                    store(total, row + edge - 1, load(total, row + edge - 1) + between)
                passed, earlier = source, partial
        for effect in effects:
            column, shape, inflow = LANES * scratch.blocks + effect.column, shapes[effect.shape :], 0.0
            for edge in range(last + 1):
                source = int(load_lane(weights, edge, 0))
                outflow = load_lane(weights, edge, 4) * load_lane(shape, 0, source)
                outflow += load_lane(weights, edge, 5) * load_lane(shape, 0, source + 1)
                if edge:
                    _add_derivative(total, column, bins, first + edge - 1, inflow - outflow)
                inflow = outflow


@inline
def _clear(spectra: Array, block: int, bins: int) -> None:
    for row in range(block * bins, (block + 1) * bins):
        store(spectra, row, zero())


@inline
def predict(layout: Layout, sample: Any, x: Array, scratch: Scratch) -> None:
    """Fill ``scratch.total`` with the sample's spectrum and Jacobian. The table must be filled."""
    for block in range(scratch.blocks + sample.blocks):
        _clear(scratch.total, block, sample.bins)
    for group in layout.groups[sample.first_group : sample.end_group]:
        shifts = layout.effects[group.first_effect : group.end_effect]
        out = scratch.unshifted if len(shifts) else scratch.total
        for block in range(scratch.blocks + sample.blocks if len(shifts) else 0):
            if _is_used(group, block, scratch.blocks):
                _clear(out, block, sample.bins)
        for part in layout.parts[group.first_part : group.end_part]:
            _add_part(layout, sample, part, x, scratch, out)
            if part.end_cell_effect > part.first_cell_effect:
                _add_cell_effects(layout, part, sample.bins, x, scratch, out)
        if len(shifts):
            _add_rebinned(sample, group, shifts, layout.shapes, x, scratch)
