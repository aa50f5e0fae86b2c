"""How far the reconstructed direction lies from the true one, for each class and each true and reconstructed energy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import AnyArray, Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.response.counts import LOWEST, TRUE_BINS, TRUE_STEP, Integers, Truths, weights_in
from nuosc_dnn.response.histograms import overlaps
from nuosc_dnn.response.model import GROUPS, SPECIES
from nuosc_dnn.response.sampled import FEWEST_EVENTS, with_group_noise

ANGLE_EDGES = np.append(0, np.radians(np.geomspace(0.7, 180, 20)))

_MERGED = 16  # this many true bins of the counts make up one true bin here
_TRUE_BINS = -(-TRUE_BINS // _MERGED)
_RATIO_EDGES = np.array([-6, *np.linspace(-1.275, 0.525, 13), 6])  # of ln(E_reco / E_true)
_WINDOW = 0.2  # the width in ln E of the window over which events are pooled
# This share of a class's events at a true energy is added to every reconstructed bin, so that an empty bin has angles.
_FILLING = 2e-3
# The axes are true energy, ratio, angle and group. The groups are those of the energy, so the two share their noise.
_SHAPE = (_TRUE_BINS, len(_RATIO_EDGES) - 1, len(ANGLE_EDGES) - 1, GROUPS)


@dataclass(frozen=True, eq=False)
class Directions:
    """The errors in the direction for one species.

    ``weights`` holds the events as [class, true energy, ratio of the energies, angle], and ``weights_by_group`` the
    same for each group. ``log_energies`` are the centres of the true bins.
    """

    log_energies: Array
    weights: Array
    weights_by_group: NDArray[np.float32]

    def replica(self, group: int) -> "Directions":
        """Give a copy with one group's share of the Monte Carlo noise added."""
        return replace(self, weights=with_group_noise(self.weights, self.weights_by_group, group))

    def _pooled(self, energies: Array, classes: Array | None) -> Array:
        """The events near each true energy, as [energy, ratio, angle]. Past the last ones, those are used."""
        squares = ((np.log(energies)[:, None] - self.log_energies) / _WINDOW) ** 2
        window = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
        # Each bin gets about the same weight, so that the sample's own spectrum does not pull the window to one side.
        totals = np.abs(self.weights.sum(axis=(0, 2, 3)))
        window /= totals + 0.1 * np.median(totals)
        every = self.weights.sum(axis=0)
        chosen = every if classes is None else np.tensordot(classes, self.weights, 1) + 1e-9 * every
        return np.maximum(np.tensordot(window, chosen, 1), 1e-300)

    def at(self, energies: Array) -> Array:
        """The probability of each bin of the angle, as [true energy, angle], over all classes and energies."""
        pooled = self._pooled(energies, None).sum(axis=1)
        return pooled / pooled.sum(axis=1, keepdims=True)

    def on_grid(self, energies: Array, reco_edges: Array, classes: Array) -> Array:
        """The probability of each bin of the angle, as [reconstructed bin, true energy, angle].

        ``classes`` has a 1 for each event class that is to be included, and a 0 for the others.
        """
        pooled, widths = self._pooled(energies, classes), np.diff(_RATIO_EDGES)
        shares = [overlaps(np.log(np.maximum(reco_edges, 1e-9) / each), _RATIO_EDGES) / widths for each in energies]
        found = (np.array(shares) @ pooled).swapaxes(0, 1) + _FILLING * pooled.sum(axis=1)
        return found / found.sum(axis=2, keepdims=True)


def angles_between(first: AnyArray, second: AnyArray) -> Array:
    """The angle in radians between each pair of rows of two arrays of vectors, which may have any length."""
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), np.einsum("ij,ij->i", first, second))


def counted_angles(
    truths: Truths, reconstructed: Array, angles: Array, weight: Array, labels: Integers | int
) -> tuple[Integers, Array]:
    """Count a batch of events, and give the keys and weights of the filled cells. ``angles`` are in radians."""
    kept = (reconstructed > 0) & (truths.true_bin < TRUE_BINS) & (truths.process < len(SPECIES))
    if not ((angles[kept] >= 0) & (angles[kept] <= np.pi + 1e-6)).all():
        raise InputError(
            "the angle to the true direction must be in radians, from 0 to π, in each event with an energy"
        )
    ratios = np.searchsorted(_RATIO_EDGES[1:-1], np.log(reconstructed[kept]) - truths.log_energy[kept])
    within = truths.true_bin[kept] // _MERGED, ratios, np.searchsorted(ANGLE_EDGES[1:-1], angles[kept])
    kinds = (labels * len(SPECIES) + truths.process)[kept]
    keys = kinds * np.prod(_SHAPE) + np.ravel_multi_index((*within, truths.group[kept]), _SHAPE)
    filled, places = np.unique(keys, return_inverse=True)
    return filled, weights_in(places, weight[kept], filled.shape)


def relabelled(keys: Integers, labels: Sequence[int]) -> Integers:
    """The keys of counted angles, with class i renumbered as ``labels[i]``."""
    old, within = np.divmod(keys, len(SPECIES) * np.prod(_SHAPE))
    return np.array(labels, np.int64)[old] * len(SPECIES) * np.prod(_SHAPE) + within


class AngleTotals:
    """Adds up what ``counted_angles`` finds in batches of events."""

    def __init__(self) -> None:
        self._keys: Integers = np.empty(0, np.int64)
        self._weights: Array = np.empty(0)

    def add(self, keys: Integers, weights: Array) -> None:
        self._keys, places = np.unique(np.append(self._keys, keys), return_inverse=True)
        self._weights = weights_in(places, np.append(self._weights, weights), self._keys.shape)

    def relabel(self, labels: Sequence[int]) -> None:
        self._keys = relabelled(self._keys, labels)

    def _of(self, process: int, classes: int) -> Directions | None:
        kinds, within = np.divmod(self._keys, np.prod(_SHAPE))
        if (chosen := kinds % len(SPECIES) == process).sum() < FEWEST_EVENTS:
            return None
        true_bin, ratio, angle, group = np.unravel_index(within[chosen], _SHAPE)
        filled, places = np.unique(true_bin, return_inverse=True)
        by_group = np.zeros((GROUPS, classes, len(filled), *_SHAPE[1:3]), np.float32)
        weights, labels = self._weights[chosen], kinds[chosen] // len(SPECIES)
        by_group[group, labels, places, ratio, angle] = weights / np.abs(weights).max()
        log_energies = np.log(LOWEST) + (filled + 0.5) * _MERGED * TRUE_STEP
        return Directions(log_energies, by_group.sum(axis=0, dtype=float), by_group)

    def for_kernels(self, kernels: Mapping[str, object], classes: int) -> dict[str, Directions]:
        """Give the directions of each species that has one of these kernels.

        If one species stands in for another, the two share a kernel. They then also share the directions of the larger
        sample.
        """
        found = {name: each for process, name in enumerate(SPECIES) if (each := self._of(process, classes))}
        directions = {}
        for name, kernel in kernels.items():
            if alike := [each for other, each in found.items() if kernels.get(other) is kernel]:
                directions[name] = max(alike, key=lambda each: np.count_nonzero(each.weights))
        return directions
