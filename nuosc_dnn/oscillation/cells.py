"""The true energies and paths at which an experiment needs oscillation probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nuosc_dnn.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The layers of constant density that a neutrino crosses, in km and g/cm³, and their electrons for each nucleon."""

    lengths: Array
    densities: Array
    electron_fractions: Array | float = 0.5

    @property
    def length(self) -> float:
        return float(self.lengths.sum())


@dataclass(frozen=True, eq=False)
class Averaging:
    """The cells' probabilities as ``weights`` [cell, node] times those at the nodes of all trajectories in turn.

    Each trajectory has the ``energies`` of its nodes, and the ``widths`` that they stand for.
    """

    energies: tuple[Array, ...]
    widths: tuple[Array, ...]
    weights: csr_array


@dataclass(frozen=True, eq=False)
class TrueCells:
    """A grid of trajectories × true energies in GeV. Arrays over the cells are flat, and the energy varies fastest.

    A beam has one trajectory. ``filter_width`` is that of GLoBES's low-pass filter, or 0 where the filter is off.
    A detector that ``is_near`` is so close that three flavours count as unoscillated, which spares the fit all folding.
    A sterile neutrino still oscillates there.

    A cell's probability is the one at its centre, or else an ``averaging`` over one or several trajectories.
    """

    edges: Array
    trajectories: tuple[Trajectory, ...]
    filter_width: float = 0.0
    is_near: bool = False
    averaging: Averaging | None = None

    def __len__(self) -> int:
        return self.averaging.weights.shape[0] if self.averaging else len(self.trajectories) * (len(self.edges) - 1)

    @property
    def energies(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def baseline(self) -> float:
        return max((trajectory.length for trajectory in self.trajectories), default=0.0)

    @property
    def rock(self) -> tuple[bytes, ...]:
        """Equal for cells whose neutrinos cross the same matter."""
        layers = ((path.lengths, path.densities, path.electron_fractions) for path in self.trajectories)
        return tuple(np.asarray(array, float).tobytes() for arrays in layers for array in arrays)
