"""Reweighting the training events.

A network learns which energies and signs are common among its training events, and takes that for granted afterwards.
The weights here decide what it learns.
"""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.events.model import Events

# Bins of 5% in energy, from 10 MeV to 1.6 TeV.
_LOWEST, _STEP, _BINS = 0.01, 0.05, 240
_BINS_IN_A_GROUP = 14
_GROUPS_OF_A_SIGN = -(-_BINS // _BINS_IN_A_GROUP)
# No event counts for more than this many average ones. Where events are too few, the wanted spectrum is not reached.
_HEAVIEST = 20
# An antineutrino score is trained only if the rarer sign has at least this share, and this many events.
_SIGN_SHARE, _SIGN_EVENTS = 0.02, 200


def cells(events: Events, generator: int) -> NDArray[np.int64]:
    """Each event's cell, as a flat index into a table over generator, sign, flavour and energy."""
    energy = np.clip(np.log(events.energy / _LOWEST) / _STEP, 0, _BINS - 1).astype(int)
    return ((generator * 2 + (events.neutrino < 0)) * 2 + (np.abs(events.neutrino) == 14)) * _BINS + energy


def comparable_groups(generators: int) -> NDArray[np.int64]:
    """For each cell, the group in which generators are compared: one sign, and a factor of 2 in energy."""
    _, sign, _, energy = np.indices((generators, 2, 2, _BINS))
    return (sign * _GROUPS_OF_A_SIGN + energy // _BINS_IN_A_GROUP).ravel()


class EnergyHistogram:
    """The number and the weight of the events in each cell.

    Each of the methods that reweight gives a factor for each cell, by which the weights of its events are multiplied.
    """

    def __init__(self, generators: int) -> None:
        self.count, self.weight, self.size = np.zeros((3, generators, 2, 2, _BINS))

    def fill(self, cell: NDArray[np.integer], weight: NDArray[np.floating]) -> None:
        for table, values in ((self.count, None), (self.weight, weight), (self.size, np.abs(weight))):
            table += np.bincount(cell, values, table.size).reshape(table.shape)

    @property
    def has_both_signs(self) -> bool:
        counts = self.count.sum(axis=(0, 2, 3))
        return bool(counts.min() >= max(_SIGN_EVENTS, _SIGN_SHARE * counts.sum()))

    def as_given(self) -> Array:
        """Keep the events' own spectrum."""
        return self._normalised(np.ones_like(self.count))

    def like(self, other: "EnergyHistogram") -> Array:
        """Give each species of each generator the other histogram's spectrum, at its own number of events."""
        shape = np.maximum(other.weight.sum(axis=(0, 1, 2)), 0)
        return self._towards(self.count.sum(axis=3, keepdims=True) * shape / shape.sum(), pooled=())

    def neutral(self) -> Array:
        """Make the spectrum flat in ln E, and both signs equally likely at each energy.

        At each energy, a generator's share goes as the square root of its number of events of the rarer sign. That
        share is the same for both signs, or else a network would learn to guess the sign from the generator's
        peculiarities.
        """
        pooled = (2,) if self.has_both_signs else (1, 2)
        count = self.count.sum(axis=pooled, keepdims=True)
        share = np.sqrt(count.min(axis=1, keepdims=True) + 1e-3 * count.max(axis=1, keepdims=True))
        total = count.sum(axis=(0, 1, 2))
        prior = np.minimum(4 * total / np.median(total[total > 0]), 1)
        return self._towards(prior * share / np.maximum(share.sum(axis=0), 1e-9) * (count > 0), pooled)

    def _towards(self, wanted: Array, pooled: tuple[int, ...]) -> Array:
        """The factors that give each cell the ``wanted`` weight. The ``pooled`` axes are summed over."""
        count, weight, size = (table.sum(axis=pooled, keepdims=True) for table in (self.count, self.weight, self.size))
        wanted = np.minimum(wanted, _HEAVIEST * count * wanted.sum() / count.sum())
        # In a cell with few events, negative weights can cancel the others by chance, so the divisor has a floor.
        return self._normalised(wanted / np.where(count > 0, np.maximum(weight, 0.1 * size), np.inf))

    def _normalised(self, factor: Array) -> Array:
        """Scale the factors so that the mean absolute weight of an event is 1."""
        factor = np.broadcast_to(factor, self.count.shape)
        return (factor * self.count.sum() / max((factor * self.size).sum(), 1e-300)).ravel()
