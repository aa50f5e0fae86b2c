"""The standard model's way to fill a table of probabilities, which is compiled from end to end.

The lanes of its table are always the six oscillation parameters and the density scale.
"""

from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import Hook, address_of, call_kernel, inline, lean_kernel
from nuosc_dnn.core.structs import Struct
from nuosc_dnn.oscillation.constant_density import in_one_layer, mass_terms, phase_terms
from nuosc_dnn.oscillation.dual import LANES, store, value, variable
from nuosc_dnn.oscillation.propagation import Numbers, mixing, through_any_path
from nuosc_dnn.oscillation.table import NONE, ProbabilityTable, fill_means

_DENSITY_LANE = 7
_BLOCK = 64  # energies, which go through the first pass together
_TERMS = 8  # that the first pass leaves for each energy


class _Work(NamedTuple):
    table: ProbabilityTable
    energies: Array  # those of the flights, and some more, so that the first pass can work in whole vectors
    phases: Array  # what the first pass leaves, as [term, energy in the block]
    # The addresses of the kernels that few experiments need, or 0 if this one does not.
    fill_other_flights: int = 0
    fill_means: int = 0


@inline
def _mixing_at(x: Array) -> Numbers:
    return mixing(
        variable(x[0], 1), variable(x[1], 2), variable(x[2], 3), variable(x[3], 4), variable(x[4], 5), variable(x[5], 6)
    )


@inline
def _is_plain(flight: Any) -> bool:
    """Whether the flight crosses one layer, and has no low-pass filter."""
    return flight.end_layer == flight.first_layer + 1 and not flight.filter_width > 0.0


@inline
def _put_row(values: Array, first_row: int, cell: int, probability: Any) -> None:
    if first_row != NONE:
        store(values, first_row + cell, probability)


@inline
def _put_nine(values: Array, flight: Any, cell: int, nine: Numbers) -> None:
    rows = flight.rows
    _put_row(values, rows[0], cell, nine[0])
    _put_row(values, rows[1], cell, nine[1])
    _put_row(values, rows[2], cell, nine[2])
    _put_row(values, rows[4], cell, nine[3])
    _put_row(values, rows[5], cell, nine[4])
    _put_row(values, rows[6], cell, nine[5])
    _put_row(values, rows[8], cell, nine[6])
    _put_row(values, rows[9], cell, nine[7])
    _put_row(values, rows[10], cell, nine[8])


@lean_kernel
def _fill_other_flights(work: _Work) -> None:
    """Fill the rows of the flights that cross several layers, or that have a filter."""
    table, flights = work.table, work.table.flights
    mixed = _mixing_at(table.point)
    for number in range(len(flights.records)):
        flight = flights.records[number]
        if _is_plain(flight):
            continue
        scale = variable(table.point[flight.density], _DENSITY_LANE)
        lengths = flights.lengths[flight.first_layer : flight.end_layer]
        densities = flights.electrons[flight.first_layer : flight.end_layer]
        for cell in range(flight.end_energy - flight.first_energy):
            energy = flights.energies[flight.first_energy + cell]
            nine = through_any_path(mixed, energy, flight.sign, lengths, densities, scale, flight.filter_width)
            _put_nine(table.values, flight, cell, nine)


@lean_kernel
def _fill(work: _Work) -> None:
    table, flights, kept = work.table, work.table.flights, work.phases
    mixed = _mixing_at(table.point)
    terms, (a, b, c, d, e, f) = mass_terms(mixed), mixed[0]
    masses = value(a), value(b), value(c), value(d), value(e), value(f)
    for number in range(len(flights.records)):
        flight = flights.records[number]
        if not _is_plain(flight):
            continue
        sign, length = flight.sign, flights.lengths[flight.first_layer]
        density = sign * flights.electrons[flight.first_layer] * variable(table.point[flight.density], _DENSITY_LANE)
        for first in range(flight.first_energy, flight.end_energy, _BLOCK):
            energies, count = work.energies[first:], min(flight.end_energy - first, _BLOCK)
            for at in range(min((count + LANES - 1) & -LANES, _BLOCK)):
                (
                    kept[at], kept[at + _BLOCK], kept[at + 2 * _BLOCK], kept[at + 3 * _BLOCK],
                    kept[at + 4 * _BLOCK], kept[at + 5 * _BLOCK], kept[at + 6 * _BLOCK], kept[at + 7 * _BLOCK],
                ) = phase_terms(masses, energies[at], length, value(density))  # fmt: skip
            for at in range(count):
                phases = (
                    kept[at], kept[at + _BLOCK], kept[at + 2 * _BLOCK], kept[at + 3 * _BLOCK],
                    kept[at + 4 * _BLOCK], kept[at + 5 * _BLOCK], kept[at + 6 * _BLOCK], kept[at + 7 * _BLOCK],
                )  # fmt: skip
                nine = in_one_layer(terms, phases, energies[at], sign, length, density)
                _put_nine(table.values, flight, first - flight.first_energy + at, nine)
    if work.fill_other_flights:
        call_kernel(work.fill_other_flights, work)
    if work.fill_means:
        call_kernel(work.fill_means, table)


def three_flavour_hook(table: ProbabilityTable) -> Hook:
    """The call that fills this table at its ``point``."""
    flights, records = table.flights, table.flights.records
    work = Struct(_Work(table, np.concatenate([flights.energies, np.ones(LANES)]), np.zeros(_TERMS * _BLOCK)))
    if (records["end_layer"] != records["first_layer"] + 1).any() or records["filter_width"].any():
        work["fill_other_flights"] = address_of(_fill_other_flights, work)
    if len(flights.means.records):
        work["fill_means"] = address_of(fill_means, Struct(table))
    return Hook(_fill, work)
