"""The table of probabilities, which is all that an oscillation model and the rest of the package share.

It has a row for each true cell, sign and transition that is in use. A row is a dual number: the probability, and its
derivatives by seven parameters. Where more parameters vary, the table has a further block of rows for each seven.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array, record
from nuosc_dnn.core.kernels import lean_kernel
from nuosc_dnn.oscillation.cells import Trajectory, TrueCells
from nuosc_dnn.oscillation.dual import LANES, aligned, load, store, zero

NONE = -1  # in place of a row or of a parameter
DENSITY = -2  # the lane of the derivative by each flight's own density scale
ACTIVE = 3  # as a final flavour: any of e, μ and τ
TRANSITIONS = 12  # a transition's number is 4 × its initial flavour + its final one

# A flight is the neutrinos, or the antineutrinos, on one trajectory. ``rows`` is where each transition starts in the
# table, and ``density`` is the place of the density scale among the parameters.
_FLIGHT = record(
    "first_energy end_energy first_layer end_layer density",
    sign=float,
    filter_width=float,
    rows=(np.int64, TRANSITIONS),
)
# One transition of cells that are averaged: where its cells, its nodes and its weights begin.
_MEAN = record("first_row cells first_node first_start")


class Means(NamedTuple):
    """How the rows of averaged cells follow from those of their nodes.

    A node is an energy on a trajectory at which the probability is computed. Their rows come after those of all cells.
    """

    records: NDArray[np.void] = np.empty(0, _MEAN)
    starts: NDArray[np.int64] = np.empty(0, np.int64)
    nodes: NDArray[np.uint32] = np.empty(0, np.uint32)
    weights: Array = np.empty(0)


class Flights(NamedTuple):
    """Where the table's probabilities are needed."""

    records: NDArray[np.void]
    energies: Array
    energy_widths: Array  # the width of the interval that each energy stands for
    lengths: Array
    electrons: Array  # the density in g/cm³ at which half of the nucleons would give as many electrons
    neutrons: Array  # the same for neutrons
    rows: int
    means: Means = Means()


class TableRows:
    """Hands out the rows of a table, and gathers the flights that fill them."""

    def __init__(self) -> None:
        self._count = 0
        self._by_identity: dict[tuple[TrueCells, int], list[int]] = {}
        self._sources: dict[object, tuple[TrueCells, int, int, list[int]]] = {}

    def first(self, cells: TrueCells, density: int, sign: int, initial: int, final: int) -> int:
        """The row of the first cell. Detectors with equal cells share their rows."""
        if (cells, sign) not in self._by_identity:
            key = cells.rock, cells.edges.tobytes(), cells.filter_width, cells.averaging, sign
            source = self._sources.setdefault(key, (cells, density, sign, [NONE] * TRANSITIONS))
            self._by_identity[cells, sign] = source[-1]
        rows, transition = self._by_identity[cells, sign], 4 * initial + final
        if rows[transition] == NONE:
            rows[transition], self._count = self._count, self._count + len(cells)
        return rows[transition]

    def flights(self) -> Flights:
        records, energies, widths = [], [np.empty(0)], [np.empty(0)]
        paths: list[Trajectory] = []
        first_energy, first_layer, count, means = 0, 0, self._count, Means()
        for cells, density, sign, rows in self._sources.values():
            if averaging := cells.averaging:
                energies += averaging.energies
                widths += averaging.widths
                means, rows, count = _with_nodes(means, averaging.weights, rows, count)
            else:
                energies += [cells.energies] * len(cells.trajectories)
                widths += [np.diff(cells.edges)] * len(cells.trajectories)
            for path, own in zip(cells.trajectories, energies[len(paths) + 1 :], strict=True):
                spans = first_energy, first_energy + len(own), first_layer, first_layer + len(path.lengths)
                records.append((*spans, density, sign, cells.filter_width, rows))
                first_energy, first_layer = spans[1::2]
                rows = [row if row == NONE else row + len(own) for row in rows]
            paths += cells.trajectories
        arrays = np.concatenate(energies), np.concatenate(widths), *_layers(paths)
        return Flights(np.array(records, _FLIGHT), *arrays, count, means)


def _with_nodes(means: Means, weights: csr_array, rows: list[int], count: int) -> tuple[Means, list[int], int]:
    """Add rows for the nodes of these transitions after the ``count`` that there are, and say where they start."""
    (cells, nodes), records, starts = weights.shape, [], []
    for row in rows:
        starts.append(NONE if row == NONE else count)
        if row != NONE:
            records.append((row, cells, count, len(means.starts)))
            count += nodes
    added = np.array(records, _MEAN), weights.indptr + len(means.nodes), weights.indices, weights.data
    pairs: Any = zip(means, added, strict=True)
    joined = (np.append(old, new.astype(old.dtype)) for old, new in pairs)
    return Means._make(joined), starts, count


def _layers(paths: Sequence[Trajectory]) -> tuple[Array, Array, Array]:
    lengths = np.concatenate([np.empty(0), *(path.lengths for path in paths)])
    densities = np.concatenate([np.empty(0), *(path.densities for path in paths)])
    electrons = np.concatenate([np.empty(0), *(2 * path.electron_fractions * path.densities for path in paths)])
    return lengths, electrons, 2 * densities - electrons


def one_flight(energies: Array, path: Trajectory, sign: float, filter_width: float, density: int) -> Flights:
    """A flight at exactly these energies, whose table holds the nine transitions one after the other."""
    count = len(energies)
    rows = [NONE if final == ACTIVE else (3 * initial + final) * count for initial in range(3) for final in range(4)]
    flight = 0, count, 0, len(path.lengths), density, sign, filter_width, rows
    return Flights(np.array([flight], _FLIGHT), energies, np.zeros(count), *_layers([path]), 9 * count)


class ProbabilityTable(NamedTuple):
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


@lean_kernel
def fill_means(table: ProbabilityTable) -> None:
    """Average the rows of the nodes into those of the cells, in every block of the table."""
    means = table.flights.means
    for block in range(len(table.values)):
        values = table.values[block]
        for number in range(len(means.records)):
            mean = means.records[number]
            starts = means.starts[mean.first_start :]
            for cell in range(mean.cells):
                total = zero()
                for entry in range(starts[cell], starts[cell + 1]):
                    total = total + means.weights[entry] * load(values, mean.first_node + means.nodes[entry])
                store(values, mean.first_row + cell, total)
