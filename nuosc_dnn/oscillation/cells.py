"""The true energies and paths at which an experiment needs oscillation probabilities."""

from dataclasses import dataclass

from nuosc_dnn.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The layers of constant density that a neutrino crosses, in km and g/cm³."""

    lengths: Array
    densities: Array

    @property
    def length(self) -> float:
        return float(self.lengths.sum())


@dataclass(frozen=True, eq=False)
class TrueCells:
    """A grid of trajectories × true energies in GeV. Arrays over the cells are flat, and the energy varies fastest.

    A beam has one trajectory. ``filter_width`` is that of GLoBES's low-pass filter, or 0 where the filter is off.
    A detector that ``is_near`` is so close that three flavours count as unoscillated, which spares the fit all folding.
    A sterile neutrino still oscillates there.
    """

    edges: Array
    trajectories: tuple[Trajectory, ...]
    filter_width: float = 0.0
    is_near: bool = False

    def __len__(self) -> int:
        return len(self.trajectories) * (len(self.edges) - 1)

    @property
    def energies(self) -> Array:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def baseline(self) -> float:
        return max(trajectory.length for trajectory in self.trajectories)
