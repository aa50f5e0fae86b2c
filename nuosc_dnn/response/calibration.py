"""A rising map from one energy scale to another."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array

_SMOOTHING = 0.5  # in ln E
_FEWEST_POINTS, _GRID_POINTS = 3, 150


def _longest_rise(first: Array, second: Array) -> NDArray[np.intp]:
    """The indices of the most points along which both arrays rise."""
    if (np.diff(first) > 0).all() and (np.diff(second) > 0).all():
        return np.arange(len(first))
    lengths, previous = np.ones(len(first), int), np.full(len(first), -1)
    for index in range(1, len(first)):
        below = lengths[:index] * ((first[:index] < first[index]) & (second[:index] < second[index]))
        if below.any():
            previous[index] = index - 1 - below[::-1].argmax()
            lengths[index] = below.max() + 1
    chain = [int(lengths.argmax())]
    while previous[chain[-1]] >= 0:
        chain.append(previous[chain[-1]])
    return np.array(chain[::-1])


def _local_parabolas(places: Array, values: Array, grid: Array) -> Array:
    """At each point of the grid, the value of a parabola that is fitted to the values around it."""
    distances = (places - grid[:, None]) / max(_SMOOTHING, 1.5 * np.diff(places).max())
    # Points that lie close together share their weight.
    terms, moments, projections = np.exp(-(distances**2) / 2) * np.gradient(places), [], []
    distances /= min(np.abs(distances).max(), 1)  # or the equations would be ill-conditioned for a short range
    for _ in range(5):
        moments.append(terms.sum(axis=1))
        projections.append(terms @ values)
        terms = terms * distances
    normal_matrices = np.transpose(moments)[:, np.add.outer(range(3), range(3))]
    return np.linalg.solve(normal_matrices, np.transpose(projections)[:, :3, None])[:, 0, 0]


def _along(values: Array, known: Array, wanted: Array) -> Array:
    """Straight lines between the points, and proportionality beyond them."""
    return values + np.interp(values, known, wanted - known)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Maps the energies whose logarithms are ``before`` to those of ``after``. By default it changes nothing.

    It is a power law between the points, and a proportion beyond them.

    >>> Calibration.through(np.array([1.0, 4.0]), np.array([1.0, 2.0]))(np.array([0.0, 2.25, 8.0])).round(6)
    array([0. , 1.5, 4. ])
    """

    before: Array = field(default_factory=lambda: np.zeros(1))
    after: Array = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def through(cls, before: Array, after: Array) -> "Calibration":
        """A smooth curve near as many of these pairs of energies as rise together. Pairs with a NaN are left out.

        A kink would put a step into every spectrum, which a fit would take for a mark on the energy scale.
        """
        is_known = (before > 0) & (after > 0)
        if not is_known.any():
            return cls()
        logs = np.log(before[is_known]), np.log(after[is_known])
        rising = _longest_rise(*logs)
        places, offsets = logs[0][rising], (logs[1] - logs[0])[rising]
        if len(rising) < _FEWEST_POINTS:
            return cls(places, places + offsets)
        grid = np.linspace(places[0], places[-1], _GRID_POINTS)
        smooth = grid + _local_parabolas(places, offsets, grid)
        is_rising = np.diff(np.maximum.accumulate(smooth), prepend=-np.inf) > 0
        return cls(grid[is_rising], smooth[is_rising])

    def of_logarithm(self, logarithms: Array) -> Array:
        return _along(logarithms, self.before, self.after)

    def __call__(self, energies: Array) -> Array:
        return np.sign(energies) * np.exp(self.of_logarithm(np.log(np.maximum(np.abs(energies), 1e-300))))

    @property
    def inverse(self) -> "Calibration":
        return Calibration(self.after, self.before)
