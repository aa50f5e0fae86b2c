"""Events counted by species, class, true energy and E_reco / E_true, on bins that suit any experiment."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import boost_histogram as bh
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.selection import HIGH_ENERGY
from nuosc_dnn.response.model import SPECIES

_LOG_TRUE_AXIS = bh.axis.Regular(150, np.log(0.01), np.log(1000), underflow=False, overflow=False)
TRUE_EDGES = np.exp(_LOG_TRUE_AXIS.edges)

# Ratio bins are even in asinh(ln ratio / core): 0.12% wide at 1, 0.6% at 0.9, 4% at 0.5, and reach from 0.01 to 100.
_CORE, _REACH, _RATIO_BINS = 0.02, 6.13, 201
_RATIO_AXIS = bh.axis.Regular(_RATIO_BINS, -_REACH, _REACH, underflow=False, overflow=False)
RATIO_EDGES = np.exp(_CORE * np.sinh(_RATIO_AXIS.edges))
RATIO_CENTERS = np.exp(_CORE * np.sinh(_RATIO_AXIS.centers))
_WIDEST_FACTOR = 30  # between typical reconstructed and true energies
_LOW_ENERGY = 0.02  # GeV


class Cells(NamedTuple):
    """The filled cells of one batch of events, and the range of each species' true energies."""

    places: NDArray[np.intp]
    weights: Array
    squares: Array
    lowest: Array
    highest: Array


class Counts(NamedTuple):
    """Sums of weights and of their squares, as [species, class, true energy, ratio]."""

    weights: Array
    squares: Array
    lowest: Array
    highest: Array


def count(
    true: Array, reconstructed: Array, neutrino: NDArray[np.integer], weight: Array, labels: NDArray[np.integer]
) -> Cells:
    """Neutrinos are PDG codes ±12 and ±14, and labels count from 0."""
    species = (np.abs(neutrino) - 12) + (neutrino < 0)
    ratio = np.clip(reconstructed / true, RATIO_CENTERS[0], RATIO_CENTERS[-1])
    # Class and species are one axis, so that batches which lack the last classes still add up.
    kinds = labels * len(SPECIES) + species
    kind_axis = bh.axis.Integer(0, int(kinds.max(initial=0)) + 1, underflow=False, overflow=False)
    histogram = bh.Histogram(kind_axis, _LOG_TRUE_AXIS, _RATIO_AXIS, storage=bh.storage.Weight())
    histogram.fill(kinds, np.log(true), np.arcsinh(np.log(ratio) / _CORE), weight=weight)
    cells: Any = histogram.view().reshape(-1)
    index = np.flatnonzero(cells.variance)
    lowest, highest = np.full(len(SPECIES), np.inf), np.zeros(len(SPECIES))
    for each in np.flatnonzero(np.bincount(species)):
        energies = true[species == each]
        lowest[each], highest[each] = energies.min(), energies.max()
    return Cells(index, cells.value[index], cells.variance[index], lowest, highest)


def relabelled(cells: Cells, labels: Sequence[int]) -> Cells:
    """With class i renumbered as ``labels[i]``."""
    size = len(SPECIES) * _LOG_TRUE_AXIS.size * _RATIO_BINS
    old, within = np.divmod(cells.places, size)
    return cells._replace(places=np.array(labels, np.intp)[old] * size + within)


def add_up(batches: Iterable[Cells], classes: int) -> Counts:
    sums = np.zeros((2, classes, len(SPECIES), _LOG_TRUE_AXIS.size, _RATIO_BINS))
    lowest, highest = np.full(len(SPECIES), np.inf), np.zeros(len(SPECIES))
    for cells in batches:
        sums[0].reshape(-1)[cells.places] += cells.weights
        sums[1].reshape(-1)[cells.places] += cells.squares
        lowest, highest = np.minimum(lowest, cells.lowest), np.maximum(highest, cells.highest)
    return Counts(sums[0].swapaxes(0, 1), sums[1].swapaxes(0, 1), lowest, highest)


def check_scale(counts: Counts, advice: str) -> None:
    """Refuse energies in a wrong unit, which would otherwise pile up at the end of an axis or fall off it."""
    low, high, sizes = counts.lowest.min(), counts.highest.max(), np.sqrt(counts.squares).sum(axis=(0, 1))

    def median(values: Array, shares: Array) -> float:
        return values[np.searchsorted(shares.cumsum(), shares.sum() / 2)]

    if not sizes.any() or not _LOW_ENERGY < median(TRUE_EDGES[1:], sizes.sum(axis=1)) < HIGH_ENERGY:
        raise InputError(f"the true energies run from {low:.4g} to {high:.4g} GeV, unlike any beam's. {advice}")
    if not 1 / _WIDEST_FACTOR < (ratio := median(RATIO_CENTERS, sizes.sum(axis=0))) < _WIDEST_FACTOR:
        side = f"over {_WIDEST_FACTOR} times" if ratio > 1 else f"under 1/{_WIDEST_FACTOR} of"
        raise InputError(f"most reconstructed energies are {side} the true ones. {advice}")
