"""The compiled forward model: the expected counts of a sample, and their derivatives by every parameter.

A spectrum with its derivatives is stored as [block, bin, lane], where eight lanes fill one SIMD vector. The first
blocks are those of the table of probabilities, so that the very first lane is the spectrum itself. The blocks after
them hold the derivatives by the sample's nuisance parameters. Lanes are also counted through all blocks, as the
*columns* of the sample's Jacobian.

``layout`` explains strips, parts and groups. To *fold* is to multiply the table by a part's response.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import HookAddress, call_kernel, inline, lean_kernel, routine
from nuosc_dnn.core.structs import clear
from nuosc_dnn.fit.layout import STRIP, Layout
from nuosc_dnn.oscillation.dual import LANES, Number, aligned, load, load_lane, padded, store, value, variable, zero
from nuosc_dnn.oscillation.table import NONE, ProbabilityTable


class Scratch(NamedTuple):
    """One thread's memory for an evaluation of χ²."""

    x: Array  # the parameters at which χ² is wanted
    gradient: Array  # padded to whole vectors, as are the rows of the curvature
    curvature: Array
    expected: Array  # the counts in every bin of the data
    point: Array  # the oscillation parameters and the density scales, where the two hooks read them
    fill_table: HookAddress  # of the oscillation model
    fill_priors: HookAddress  # of the user's own priors, if there are any
    prior_terms: Array  # what that hook leaves
    table: Array  # [block, row, lane]
    columns: NDArray[np.int64]  # the parameter in each column: the table's lanes, then those of the present sample
    modified: Array  # rows of the table, times what modifies the cells
    folded: Array  # one block of one part's spectrum
    total: Array  # the sample's spectrum and Jacobian
    unshifted: Array  # the same of one group, before its events move along the energy axis; else zero
    factors: Array  # for each bin or cell of a part, what its modifiers multiply it by
    counts: Array  # the part's spectrum before that
    slopes: Array  # the derivative of χ² by the counts in each of the sample's bins
    bends: Array  # and the second derivative
    # The addresses of kernels. Those that this model does not need are not compiled, and stay 0.
    evaluate: int = 0
    add_cell_effects: int = 0
    add_calibration: int = 0
    add_rebinned: int = 0

    @classmethod
    def sized_for(
        cls,
        layout: Layout,
        data_bins: int,
        table: ProbabilityTable,
        fill_table: HookAddress,
        fill_priors: HookAddress,
        prior_terms: Array,
    ) -> "Scratch":
        size, blocks = len(layout.priors), len(table.lanes)
        bins, nuisance_blocks = layout.samples["bins"].tolist(), layout.samples["blocks"].tolist()
        most_bins = max(bins, default=1)
        jacobian = max((count * (blocks + more) for count, more in zip(bins, nuisance_blocks, strict=True)), default=1)
        columns = np.full(LANES * (blocks + max(nuisance_blocks, default=0)), NONE)
        columns[: table.lanes.size] = table.lanes.ravel()
        factors, counts, slopes, bends = np.zeros((4, max(most_bins + 1, *layout.parts["cells"].tolist(), 0)))
        vectors = padded(2, size)
        return cls(
            x=vectors[0, :size],
            gradient=vectors[1],
            curvature=padded(size, size),
            expected=np.zeros(data_bins),
            point=table.point,
            fill_table=fill_table,
            fill_priors=fill_priors,
            prior_terms=prior_terms,
            table=table.values,
            columns=columns,
            modified=aligned(layout.table_rows),
            folded=aligned(most_bins + 2 * STRIP),
            total=aligned(jacobian),
            unshifted=aligned(jacobian),
            factors=factors,
            counts=counts,
            slopes=slopes,
            bends=bends,
        )


@inline
def nuisance_column(scratch: Scratch, spectra: Array, column: int, bins: int) -> tuple[Array, Number]:
    """The block that holds the derivatives by one of the sample's nuisances, and a vector with a 1 in their lane."""
    lane = column & (LANES - 1)
    return spectra[(LANES * len(scratch.table) + column - lane) * bins :], variable(1.0 if lane == 0 else 0.0, lane)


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
def _fold(layout: Layout, part: Any, bins: int, table: Array, out: Array) -> None:
    """Write the part's response times one block of the table to ``out``. Eight bins are summed side by side."""
    starts, rows, weights = layout.strip_starts[part.first_strip :], layout.strip_rows, layout.strip_weights
    for strip in range((bins + STRIP - 1) // STRIP):
        sums = eight_zeros()
        for entry in range(starts[strip], starts[strip + 1]):
            sums = add_outer(sums, weights, entry, load(table, rows[entry]))
        store(out, strip * STRIP, sums)


@inline
def _weight(pieces: Array, effect: Any, pull: float) -> tuple[float, float]:
    """What multiplies an effect's shape, which is the pull or a spline in it, and the slope of that."""
    if effect.first_piece == effect.end_piece:
        return pull, 1.0
    piece = effect.first_piece
    while piece + 1 < effect.end_piece and pull >= pieces[piece + 1, 0]:
        piece += 1
    t, linear, square, cube = pull - pieces[piece, 1], pieces[piece, 3], pieces[piece, 4], pieces[piece, 5]
    return pieces[piece, 2] + t * (linear + t * (square + t * cube)), linear + t * (2.0 * square + 3.0 * t * cube)


@inline
def _add_part(layout: Layout, sample: Any, part: Any, scratch: Scratch, out: Array) -> None:
    """Add the part's spectrum, with its modifiers of the bins and GLoBES's calibration."""
    bins, folded, factors, counts = sample.bins, scratch.folded, scratch.factors, scratch.counts
    constant, nominal = layout.shapes[part.constant :], part.nominal
    for index in range(bins):
        factors[index] = nominal
    for number in range(part.first_effect, part.end_effect):
        effect = layout.effects[number]
        weight, shape = _weight(layout.pieces, effect, scratch.x[effect.parameter])[0], layout.shapes[effect.shape :]
        for index in range(bins):
            factors[index] += weight * shape[index]
    oscillates = part.first_strip != NONE
    for block in range(len(scratch.table) if oscillates else 1):
        if oscillates:
            _fold(layout, part, bins, scratch.table[block], folded)
        for index in range(bins):
            events = (load(folded, index) if oscillates else zero()) + constant[index]
            store(folded, index, events)
            store(out, block * bins + index, load(out, block * bins + index) + factors[index] * events)
            counts[index] = value(events)  # the first lane is the same in every block
        if part.end_shift > part.first_shift:
            call_kernel(scratch.add_calibration, layout, sample, part, block, scratch, out)
    for number in range(part.first_effect, part.end_effect):
        effect = layout.effects[number]
        slope, shape = _weight(layout.pieces, effect, scratch.x[effect.parameter])[1], layout.shapes[effect.shape :]
        derivatives, in_lane = nuisance_column(scratch, out, effect.column, bins)
        for index in range(bins):
            store(derivatives, index, load(derivatives, index) + (slope * shape[index] * counts[index]) * in_lane)


@lean_kernel
def add_cell_effects(layout: Layout, sample: Any, part: Any, scratch: Scratch, out: Array) -> None:
    """Add what the part's modifiers of the true cells do.

    One fold gives the derivatives by eight of them, and one more gives what they all add to the spectrum.
    """
    bins, table, modified, folded, factors = (
        sample.bins,
        scratch.table,
        scratch.modified,
        scratch.folded,
        scratch.factors,
    )
    effects, first, cells = layout.effects[part.first_cell_effect : part.end_cell_effect], part.first_row, part.cells
    clear(factors[:cells])
    for block in range((len(effects) + LANES - 1) // LANES):
        shapes = layout.cell_shapes[LANES * (part.first_cell_shape + block * cells) :]
        for cell in range(cells):
            store(modified, first + cell, value(load(table, first + cell)) * load(shapes, cell))
        _fold(layout, part, bins, modified, folded)
        for lane in range(min(LANES, len(effects) - block * LANES)):
            effect = effects[block * LANES + lane]
            pull, (derivatives, in_lane) = (
                scratch.x[effect.parameter],
                nuisance_column(scratch, out, effect.column, bins),
            )
            for cell in range(cells):
                factors[cell] += pull * load_lane(shapes, cell, lane)
            for index in range(bins):
                store(derivatives, index, load(derivatives, index) + load_lane(folded, index, lane) * in_lane)
    for block in range(len(table)):
        for cell in range(cells):
            store(modified, first + cell, factors[cell] * load(table[block], first + cell))
        _fold(layout, part, bins, modified, folded)
        for index in range(bins):
            store(out, block * bins + index, load(out, block * bins + index) + load(folded, index))


@inline
def predict(layout: Layout, sample: Any, scratch: Scratch) -> None:
    """Add the sample's spectrum and Jacobian to ``scratch.total``. The table must be filled."""
    for group_number in range(sample.first_group, sample.end_group):
        group = layout.groups[group_number]
        is_shifted = group.end_effect > group.first_effect
        out = scratch.unshifted if is_shifted else scratch.total
        for number in range(group.first_part, group.end_part):
            part = layout.parts[number]
            _add_part(layout, sample, part, scratch, out)
            if part.end_cell_effect > part.first_cell_effect:
                call_kernel(scratch.add_cell_effects, layout, sample, part, scratch, out)
        if is_shifted:
            call_kernel(scratch.add_rebinned, layout, sample, group, scratch)
