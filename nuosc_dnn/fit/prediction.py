"""Kernels for the expected counts and their derivatives by every parameter."""

import math
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, routine
from nuosc_dnn.fit.layout import UNROLL, Layout
from nuosc_dnn.oscillation.dual import LANES, Number, chain, load, store, value
from nuosc_dnn.oscillation.propagation import mixing, transitions


class Scratch(NamedTuple):
    """One thread's working memory. The first four hold duals."""

    seeds: Array
    table: Array
    spectrum: Array
    total: Array
    jacobian: Array  # [column of the sample, bin]
    expected: Array
    slopes: Array
    curvatures: Array

    @classmethod
    def sized_for(cls, layout: Layout) -> "Scratch":
        bins = int(layout.samples["all_bins"].max(initial=1))
        columns = int((layout.samples["end_column"] - layout.samples["first_column"]).max(initial=1))
        seeds, table, spectrum, total = (_aligned(rows) for rows in (LANES, layout.table_rows, bins + 2, bins))
        seeds[:] = np.eye(LANES)
        table[0, 0] = 1.0
        return cls(seeds, table, spectrum, total, np.zeros((columns, bins)), *np.zeros((3, bins)))


def _aligned(rows: int) -> Array:
    """Zeroed duals that each fill one cache line."""
    memory = np.zeros((rows + 1) * LANES)
    skip = -(memory.ctypes.data // memory.itemsize) % LANES
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


@inline
def _variable(scratch: Scratch, lane: int, at: float) -> Number:
    return chain(load(scratch.seeds, lane), at, 1.0)


@routine
def fill_table(layout: Layout, x: Array, scratch: Scratch) -> None:
    v = (
        _variable(scratch, 1, x[0]), _variable(scratch, 2, x[1]), _variable(scratch, 3, x[2]),
        _variable(scratch, 4, x[3]), _variable(scratch, 5, x[4]), _variable(scratch, 6, x[5]),
    )  # fmt: skip
    mixed = mixing(v[0], v[1], v[2], v[3], v[4], v[5] + v[4] if layout.by_dm32 else v[5])
    table = scratch.table
    for beam in layout.beams:
        scale = _variable(scratch, 7, x[beam.density])
        energies = layout.energies[beam.first_energy : beam.end_energy]
        lengths = layout.lengths[beam.first_layer : beam.end_layer]
        densities = layout.densities[beam.first_layer : beam.end_layer]
        rows, sign, width = beam.rows, beam.sign, beam.filter_width
        for index in range(len(energies)):
            nine = transitions(mixed, energies[index], sign, lengths, densities, scale, width)
            for pair in range(9):
                if rows[pair]:
                    store(table, rows[pair] + index, nine[pair])


@inline
def _fold(layout: Layout, first_line: int, lines: int, scratch: Scratch) -> None:
    """The part's spectrum, from row 1 of ``scratch.spectrum`` on, with an empty bin on each side."""
    table, rows, weights = scratch.table, layout.line_rows, layout.line_weights
    zero = 0.0 * load(table, 0)
    for line in range(lines):
        # Four running sums, so that an addition need not wait for the one before.
        a = b = c = d = zero
        entry, end = (
            np.uint64(layout.line_starts[first_line + line]),
            np.uint64(layout.line_starts[first_line + line + 1]),
        )
        while entry < end:
            second, third, fourth = entry + np.uint64(1), entry + np.uint64(2), entry + np.uint64(3)
            a = a + weights[entry] * load(table, rows[entry])
            b = b + weights[second] * load(table, rows[second])
            c = c + weights[third] * load(table, rows[third])
            d = d + weights[fourth] * load(table, rows[fourth])
            entry += np.uint64(UNROLL)
        store(scratch.spectrum, line + 1, (a + b) + (c + d))
    store(scratch.spectrum, lines + 1, zero)


@inline
def _rescaled(spectrum: Array, sample: Any, index: int, shift: float) -> tuple[Number, float]:
    """A bin after GLoBES's change of the energy scale, which interpolates between bins; and its slope in the shift."""
    lever = index + sample.origin + 0.5
    place = index + shift * lever
    if not -1.0 <= place < sample.all_bins:
        return load(spectrum, 0), 0.0
    below = math.floor(place)
    lower = load(spectrum, below + 1)
    rise = load(spectrum, below + 2) - lower
    between = lower + (place - below) * rise
    return (1.0 + shift) * between, value(between) + (1.0 + shift) * lever * value(rise)


@routine
def predict(layout: Layout, sample: Any, x: Array, scratch: Scratch) -> None:
    """Fill ``scratch.expected`` and ``scratch.jacobian`` for the sample's window. The table must be filled."""
    total, jacobian, bins = scratch.total, scratch.jacobian, sample.bins
    factors, counts = scratch.slopes, scratch.curvatures
    for index in range(bins):
        store(total, index, load(scratch.spectrum, 0))
    for column in range(LANES - 1, sample.end_column - sample.first_column):
        for index in range(bins):
            jacobian[column, index] = 0.0
    for part in layout.parts[sample.first_part : sample.end_part]:
        effects = layout.effects[part.first_effect : part.end_effect]
        for index in range(bins):
            factors[index] = part.nominal
        for effect in effects:
            pull, shape = x[effect.parameter], layout.shapes[effect.first_shape :]
            for index in range(bins):
                factors[index] += pull * shape[index]
        is_shifted = part.end_shift > part.first_shift
        _fold(layout, part.first_line, sample.all_bins if is_shifted else bins, scratch)
        shift = 0.0
        for each in range(part.first_shift, part.end_shift):
            shift += x[layout.shifts[each, 0]]
        for index in range(bins):
            events = load(scratch.spectrum, index + 1)
            if is_shifted:
                events, slope = _rescaled(scratch.spectrum, sample, sample.first_bin + index, shift)
                for each in range(part.first_shift, part.end_shift):
                    jacobian[layout.shifts[each, 1], index] += factors[index] * slope
            store(total, index, load(total, index) + factors[index] * events)
            counts[index] = value(events)
        for effect in effects:
            derivative, shape = jacobian[effect.column], layout.shapes[effect.first_shape :]
            for index in range(bins):
                derivative[index] += shape[index] * counts[index]
    for index in range(bins):
        scratch.expected[index] = total[index, 0]
        for lane in range(1, LANES):
            jacobian[lane - 1, index] = total[index, lane]
