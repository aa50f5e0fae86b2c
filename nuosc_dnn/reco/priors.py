"""The weights that decide which spectrum, and which mix of signs and generators, a network takes for granted."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.events.model import Events

# Bins of 5% in energy, from 10 MeV to 1.6 TeV.
_LOWEST, _STEP, _BINS = 0.01, 0.05, 240
_BINS_IN_A_GROUP = 14
_GROUPS_OF_A_SIGN = -(-_BINS // _BINS_IN_A_GROUP)
# No event counts for more than this many average ones: where events run out, the prior fades instead.
_HEAVIEST = 20
# The rarer sign needs this share and this many events for a score to be trained.
_SIGN_SHARE, _SIGN_EVENTS = 0.02, 200


def cells(events: Events, generator: int) -> NDArray[np.int64]:
    """Each event's position in a flattened table over generator, sign, flavour and energy."""
    energy = np.clip(np.log(events.energy / _LOWEST) / _STEP, 0, _BINS - 1).astype(int)
    return ((generator * 2 + (events.neutrino < 0)) * 2 + (np.abs(events.neutrino) == 14)) * _BINS + energy


def comparable_groups(generators: int) -> NDArray[np.int64]:
    """For each cell, its group among those of its generator: a sign, and a range of a factor of 2 in energy."""
    _, sign, _, energy = np.indices((generators, 2, 2, _BINS))
    return (sign * _GROUPS_OF_A_SIGN + energy // _BINS_IN_A_GROUP).ravel()


class EnergyHistogram:
    """Sums over events in each cell. Its methods give, for each cell, the factor on its events' own weights."""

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
        return self._normalised(np.ones_like(self.count))

    def like(self, other: "EnergyHistogram") -> Array:
        """Each species of each generator keeps its number of events, and takes on the other's spectrum."""
        shape = np.maximum(other.weight.sum(axis=(0, 1, 2)), 0)
        return self._towards(self.count.sum(axis=3, keepdims=True) * shape / shape.sum(), pooled=())

    def neutral(self) -> Array:
        """Flat in log E, with both signs equally likely at each energy, within each generator too.

        Generators share an energy as the square roots of their numbers of events of the rarer sign. Were the shares not
        the same for both signs, a network would learn to tell the sign from the generator's habits.
        """
        pooled = (2,) if self.has_both_signs else (1, 2)
        count = self.count.sum(axis=pooled, keepdims=True)
        share = np.sqrt(count.min(axis=1, keepdims=True) + 1e-3 * count.max(axis=1, keepdims=True))
        total = count.sum(axis=(0, 1, 2))
        prior = np.minimum(4 * total / np.median(total[total > 0]), 1)
        return self._towards(prior * share / np.maximum(share.sum(axis=0), 1e-9) * (count > 0), pooled)

    def _towards(self, wanted: Array, pooled: tuple[int, ...]) -> Array:
        count, weight, size = (table.sum(axis=pooled, keepdims=True) for table in (self.count, self.weight, self.size))
        wanted = np.minimum(wanted, _HEAVIEST * count * wanted.sum() / count.sum())
        # Negative weights can cancel a thin cell by chance.
        return self._normalised(wanted / np.where(count > 0, np.maximum(weight, 0.1 * size), np.inf))

    def _normalised(self, factor: Array) -> Array:
        """So that the mean size of a weight is 1."""
        factor = np.broadcast_to(factor, self.count.shape)
        return (factor * self.count.sum() / max((factor * self.size).sum(), 1e-300)).ravel()
