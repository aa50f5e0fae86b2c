"""The table of probabilities, which is all that an oscillation model and the rest of the package share.

It has a row for each true cell, sign and transition that is in use. A row is a dual number: the probability, and its
derivatives by seven parameters. Where more parameters vary, the table has a further block of rows for each seven.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, record
from nuosc_dnn.core.kernels import callback, inline, pointer
from nuosc_dnn.oscillation.cells import Trajectory, TrueCells
from nuosc_dnn.oscillation.dual import LANES, aligned, load, store, variable, zero
from nuosc_dnn.oscillation.propagation import mixing, transitions

NONE = -1  # in place of a row or of a parameter
DENSITY = -2  # the lane of the derivative by each flight's own density scale
ACTIVE = 3  # as a final flavour: any of e, μ and τ
TRANSITIONS = 12  # one is numbered 4 × initial + final

# The neutrinos of one sign on one trajectory. ``rows`` is where each transition starts in the table, and ``density``
# is the place of the density scale among the parameters. A cell's probability is ``weight`` times the sum over its
# ``points`` energies and over its flights, of which one ``is_first``.
_FLIGHT = record(
    "first_energy end_energy points first_layer end_layer density is_first",
    sign=float,
    filter_width=float,
    weight=float,
    rows=(np.int64, TRANSITIONS),
)


class Flights(NamedTuple):
    """Where the table's probabilities are needed."""

    records: NDArray[np.void]
    energies: Array
    energy_widths: Array  # that each energy stands for
    lengths: Array
    electrons: Array  # the density in g/cm³ at which half of the nucleons would give as many electrons
    neutrons: Array  # the same for neutrons
    rows: int


class TableRows:
    """Hands out the rows of a table, and gathers the flights that fill them."""

    def __init__(self) -> None:
        self._count = 0
        self._by_identity: dict[tuple[TrueCells, int], list[int]] = {}
        self._sources: dict[object, tuple[TrueCells, int, int, list[int]]] = {}

    def first(self, cells: TrueCells, density: int, sign: int, initial: int, final: int) -> int:
        """The row of the first cell. Detectors with equal cells share their rows."""
        if (cells, sign) not in self._by_identity:
            key = cells.rock, cells.edges.tobytes(), cells.filter_width, cells.energy_points, cells.paths_per_cell, sign
            source = self._sources.setdefault(key, (cells, density, sign, [NONE] * TRANSITIONS))
            self._by_identity[cells, sign] = source[-1]
        rows, transition = self._by_identity[cells, sign], 4 * initial + final
        if rows[transition] == NONE:
            rows[transition], self._count = self._count, self._count + len(cells)
        return rows[transition]

    def flights(self) -> Flights:
        records, energies, widths = [], [np.empty(0)], [np.empty(0)]
        paths: list[Trajectory] = []
        first_energy = first_layer = 0
        for cells, density, sign, rows in self._sources.values():
            points, group = cells.energy_points, cells.paths_per_cell
            width = np.diff(cells.edges) / points
            energies.append((cells.edges[:-1, None] + np.outer(width, np.arange(points) + 0.5)).ravel())
            widths.append(np.repeat(width, points))
            span = first_energy, first_energy + len(energies[-1]), points
            for number, path in enumerate(cells.trajectories):
                starts = [row if row == NONE else row + number // group * len(width) for row in rows]
                layers = first_layer, first_layer + len(path.lengths)
                weight = 1 / (points * group)
                records.append((*span, *layers, density, number % group == 0, sign, cells.filter_width, weight, starts))
                first_layer = layers[1]
            first_energy = span[1]
            paths += cells.trajectories
        arrays = np.concatenate(energies), np.concatenate(widths), *_layers(paths)
        return Flights(np.array(records, _FLIGHT), *arrays, self._count)


def _layers(paths: Sequence[Trajectory]) -> tuple[Array, Array, Array]:
    lengths = np.concatenate([np.empty(0), *(path.lengths for path in paths)])
    densities = np.concatenate([np.empty(0), *(path.densities for path in paths)])
    electrons = np.concatenate([np.empty(0), *(2 * path.electron_fractions * path.densities for path in paths)])
    return lengths, electrons, 2 * densities - electrons


def one_flight(energies: Array, path: Trajectory, sign: float, filter_width: float, density: int) -> Flights:
    """For the nine transitions between flavours, one after the other, at exactly these energies."""
    count = len(energies)
    rows = [NONE if final == ACTIVE else (3 * initial + final) * count for initial in range(3) for final in range(4)]
    flight = 0, count, 1, 0, len(path.lengths), density, True, sign, filter_width, 1.0, rows
    return Flights(np.array([flight], _FLIGHT), energies, np.zeros(count), *_layers([path]), 9 * count)


@dataclass(frozen=True, eq=False)
class ProbabilityTable:
    """One thread's table. A model reads ``point``, which begins with its own parameters, and writes ``values``."""

    flights: Flights
    lanes: NDArray[np.int64]  # [block, lane]: the parameter by which each lane differentiates
    point: Array
    values: Array  # [block, row, lane]

    @classmethod
    def sized_for(cls, flights: Flights, varied: Sequence[int], parameters: int) -> "ProbabilityTable":
        slopes = np.full((max(-(-len(varied) // (LANES - 1)), 1), LANES - 1), NONE)
        slopes.flat[: len(varied)] = varied
        lanes = np.hstack([np.full((len(slopes), 1), NONE), slopes])
        values = aligned(len(lanes) * flights.rows).reshape(len(lanes), flights.rows, LANES)
        return cls(flights, lanes, np.zeros(parameters), values)


@inline
def add_to_cell(flight: Any, table: Array, row: int, point: int, probability: Any) -> None:
    earlier = zero() if flight.is_first and point == 0 else load(table, row)
    store(table, row, earlier + flight.weight * probability)


_ANY_LENGTH = 1 << 40


def _fill_three_flavours(context: Any) -> None:
    """The fast model, whose lanes are always the six parameters and the density."""
    flights = carray(pointer(context[0]), context[1], _FLIGHT)
    energies, lengths = (
        carray(pointer(context[2]), _ANY_LENGTH, np.float64),
        carray(pointer(context[3]), _ANY_LENGTH, np.float64),
    )
    electrons, x = (
        carray(pointer(context[4]), _ANY_LENGTH, np.float64),
        carray(pointer(context[5]), _ANY_LENGTH, np.float64),
    )
    table = carray(pointer(context[6]), _ANY_LENGTH, np.float64)
    mixed = mixing(
        variable(x[0], 1), variable(x[1], 2), variable(x[2], 3), variable(x[3], 4), variable(x[4], 5), variable(x[5], 6)
    )
    for flight in flights:
        scale, layers = variable(x[flight.density], 7), slice(flight.first_layer, flight.end_layer)
        rows, sign, width = flight.rows, flight.sign, flight.filter_width
        cell = point = 0
        for energy in energies[flight.first_energy : flight.end_energy]:
            nine = transitions(mixed, energy, sign, lengths[layers], electrons[layers], scale, width)
            for initial in range(3):
                for final in range(3):
                    if rows[4 * initial + final] != NONE:
                        add_to_cell(flight, table, rows[4 * initial + final] + cell, point, nine[3 * initial + final])
            cell, point = (cell + 1, 0) if point + 1 == flight.points else (cell, point + 1)


@cache
def three_flavour_routine() -> Any:
    return callback(_fill_three_flavours)


def three_flavour_context(table: ProbabilityTable) -> NDArray[np.int64]:
    flights = table.flights
    arrays = flights.energies, flights.lengths, flights.electrons, table.point, table.values
    return np.array([flights.records.ctypes.data, len(flights.records), *(each.ctypes.data for each in arrays)])
