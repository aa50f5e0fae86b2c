"""Cells of energy × direction in which the probabilities are averaged, however fast they oscillate.

Across the Earth a neutrino of 0.2 GeV oscillates sixty times. Each path therefore gets its own nodes in the energy, as
many as its phase needs. A plain mean over each cell would leave errors of the second order in the cell's width, and
would let fast oscillations beat against the cells' edges. So a node's weight is the value there of the spline that has
a mean of 1 in the cell and of 0 in all others. Events × probability, summed over the cells, is then the integral of
the probability times a smooth curve through the events.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import block_diag, csr_array, hstack

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.oscillation.cells import Averaging, Trajectory, TrueCells
from nuosc_dnn.oscillation.propagation import KILOMETRE

_PHASE = KILOMETRE * 2.5e-3 / 2e9  # Δm²31 L / 2E in radians, for L in km and E in GeV
# The phase between two nodes. At 2π the nodes would show a false slow wave, but that needs |Δm²31| above 3.9e-3 eV².
_PHASE_STEP = 4.0
_NODES_IN_A_CELL = 1.25  # besides those that the phase asks for
_NEGLIGIBLE = 3e-3  # a spline falls by a factor of four from cell to cell, and is cut off below this


def _splines(places: Array, cells: int) -> Array:
    """Each cell's spline at places that are counted in cells, as [cell, place].

    A spline is quadratic within every cell, and flat at both ends of the axis.
    """
    means = (4 * np.eye(cells) + np.eye(cells, k=1) + np.eye(cells, k=-1)) / 6
    means[[0, -1], [0, -1]] += 1 / 6

    def bump(x: Array) -> Array:
        return np.maximum(1.5 - np.abs(x), 0) ** 2 / 2 - 1.5 * np.maximum(0.5 - np.abs(x), 0) ** 2

    centers = np.arange(cells)[:, None] + 0.5
    values = np.linalg.solve(
        means, bump(places - centers) + bump(places + centers) + bump(2 * cells - places - centers)
    )
    return values * (np.abs(values) > _NEGLIGIBLE)


def _nodes(edges: Array, length: float, fineness: float) -> tuple[Array, Array, csr_array]:
    """The energies of one path's nodes, the widths that they stand for, and their weights as [cell, node]."""
    cells, logs = len(edges) - 1, np.log(edges)
    places = np.linspace(0, cells, 16 * cells + 1)
    energies = np.exp(np.interp(places, np.arange(cells + 1), logs))
    phases = _PHASE * length * (1 / edges[0] - 1 / energies)
    needed = _NODES_IN_A_CELL * places + fineness * phases / _PHASE_STEP
    steps = np.linspace(0, needed[-1], 2 * int(np.ceil(needed[-1])) + 1)
    along = np.interp(steps, needed, places)
    energies = np.exp(np.interp(along, np.arange(cells + 1), logs))
    weights = _splines(along[1::2], cells) * np.diff(along[::2])
    return energies[1::2], np.diff(energies[::2]), csr_array(weights / weights.sum(axis=1, keepdims=True))


def averaged_cells(edges: Array, bundles: Sequence[Sequence[Trajectory]], fineness: float = 1.0) -> TrueCells:
    """One row of energy cells for each bundle of paths, whose probabilities are averaged with equal weights.

    The widths between the ``edges`` should change smoothly.
    """
    nodes = [[_nodes(edges, path.length, fineness) for path in bundle] for bundle in bundles]
    energies, widths, _ = zip(*(each for bundle in nodes for each in bundle), strict=True)
    weights = block_diag([hstack([each for _, _, each in bundle]) / len(bundle) for bundle in nodes], format="csr")
    paths = tuple(path for bundle in bundles for path in bundle)
    return TrueCells(edges, paths, averaging=Averaging(energies, widths, csr_array(weights)))
