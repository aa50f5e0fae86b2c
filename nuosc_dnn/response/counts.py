"""Counting events in cells that are fine enough for any experiment's bins, and for any scale of reconstructed energy.

Each event also falls into one of ``GROUPS`` groups, by a hash of its true energy. The scatter among the groups gives
the Monte Carlo error. An event is in the same group for every estimator. So if two responses share their events, their
errors are correlated as they should be, and mostly cancel in a comparison.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import lean_kernel
from nuosc_dnn.response.model import GROUPS, MOST_CLASSES, PROCESSES

Integers = NDArray[np.integer]

LOWEST, HIGHEST, TRUE_BINS = 0.02, 500.0, 1016  # GeV; the bins are even in ln E
TRUE_STEP = np.log(HIGHEST / LOWEST) / TRUE_BINS
MERGED = 8  # this many of those bins make up one true bin of a smoothed kernel
# The bins of ln(E_reco / E_true) have this width. So many of them on each side of 0 reach a factor of 160.
RATIO_STEP, _RATIO_REACH = 0.01, 510
_FAILED = 999.0  # GeV; files use a reconstructed energy of this or more to mark a failure

# A cell's key is its flat index in an array of this shape: class, process, true energy, ratio and group.
_SHAPE = (MOST_CLASSES, len(PROCESSES), 1024, 1024, GROUPS)
_PER_CLASS = int(np.prod(_SHAPE[1:]))
_MERGED_AT_ONCE = 2_000_000
_HASH = np.uint32(2654435761)


def weights_in(places: Integers, weights: Array, shape: tuple[int, ...]) -> Array:
    """The sums of the weights at each flat index of an array of this shape."""
    return np.bincount(places, weights, int(np.prod(shape))).astype(float, copy=False).reshape(shape)


def effective_count(weights: Array, squares: Array) -> Array:
    """The number of unweighted events that have the same relative error as these sums of weights and squares."""
    return np.divide(np.maximum(weights, 0) ** 2, squares, out=np.zeros(np.shape(weights)), where=squares > 0)


# Counting moves an event to the centre of its cell. Each group has its cells shifted by a different fraction of a step,
# so that all groups together still fill any bin of an experiment evenly. No event moves by more than half a step.
_RATIO_OFFSETS = (np.arange(GROUPS) + 0.5) / GROUPS - 0.5
_TRUE_OFFSETS = _RATIO_OFFSETS[np.arange(GROUPS) * 5 % GROUPS]


def true_places(true_bin: Integers, group: Integers) -> Array:
    """The value of ln E that stands for the events of this bin and group."""
    return np.log(LOWEST) + (true_bin + 0.5 + _TRUE_OFFSETS[group]) * TRUE_STEP


class Truths(NamedTuple):
    """Where some events lie along the axes that do not depend on their reconstruction."""

    log_energy: Array
    process: Integers
    true_bin: Integers
    group: Integers
    half: Integers  # 0 or 1, so that a cut can be chosen on one half of the events and tested on the other

    @classmethod
    def of(cls, energy: Array, process: Integers) -> "Truths":
        """``energy`` is in GeV, and ``process`` is a position in ``PROCESSES``.

        Events whose energy is off the axis get the bin ``TRUE_BINS``, which lies past its end.
        """
        identity = energy.astype(np.float32).view(np.uint32)
        if 2 * len(np.unique(identity[:1000])) < len(identity[:1000]):
            identity = np.arange(len(energy), dtype=np.uint32)  # with a few fixed energies, hash the position
        mixed = identity * _HASH
        mixed = (mixed ^ (mixed >> 15)) * _HASH
        log_energy, group = np.log(energy, dtype=float), (mixed >> 28).astype(np.intp)
        along = (log_energy - np.log(LOWEST)) / TRUE_STEP - _TRUE_OFFSETS[group]
        true_bin = np.where((along >= 0) & (along < TRUE_BINS), along, TRUE_BINS).astype(np.intp)
        return cls(log_energy, _plain(process, np.intp), true_bin, group, mixed >> 27 & 1)

    def taking(self, rows: NDArray[np.bool_] | Integers) -> "Truths":
        return Truths._make(each[rows] for each in self)


@lean_kernel
def _count_generated(
    truths: Truths, weight: Array, weights: Array, squares: Array, lowest: Array, highest: Array
) -> None:
    for event in range(len(weight)):
        process, true_bin, log_energy = truths.process[event], truths.true_bin[event], truths.log_energy[event]
        weights[process, true_bin, truths.group[event]] += weight[event]
        squares[process, true_bin] += weight[event] * weight[event]
        if log_energy < lowest[process]:
            lowest[process] = log_energy
        if log_energy > highest[process]:
            highest[process] = log_energy


class Generated(NamedTuple):
    """The summed weights of the events before any selection. They are the denominator of the efficiency."""

    weights: Array  # [process, true bin, group]
    squares: Array  # [process, true bin]
    lowest: Array  # each process's lowest true energy
    highest: Array

    @classmethod
    def of(cls, truths: Truths, weight: Array) -> "Generated":
        shape = (len(PROCESSES), TRUE_BINS + 1)
        weights, squares = np.zeros((*shape, GROUPS)), np.zeros(shape)
        lowest, highest = np.full(len(PROCESSES), np.inf), np.full(len(PROCESSES), -np.inf)
        # The kernel does not check its indices.
        assert len(weight) == len(truths.process)
        assert 0 <= truths.process.min(initial=0) <= truths.process.max(initial=0) < len(PROCESSES)
        _count_generated(truths, _plain(weight, float), weights, squares, lowest, highest)
        return cls(weights[:, :-1], squares[:, :-1], np.exp(lowest), np.exp(highest))

    @property
    def sizes(self) -> Array:
        """The effective number of events of each process."""
        return effective_count(self.weights.sum(axis=(1, 2)), self.squares.sum(axis=1))

    def plus(self, other: "Generated") -> "Generated":
        extent = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return Generated(self.weights + other.weights, self.squares + other.squares, *extent)


@lean_kernel
def _find_cells(
    truths: Truths,
    log_reco: Array,
    weight: Array,
    labels: NDArray[np.uint8],
    keys: NDArray[np.uint32],
    weights: Array,
    class_sums: Array,
) -> int:
    """Fill in the key and weight of each event that is not lost, and return how many of them there are."""
    kept = 0
    for event in range(len(weight)):
        label, process, true_bin, group = (
            labels[event],
            truths.process[event],
            truths.true_bin[event],
            truths.group[event],
        )
        ratio = np.rint((log_reco[event] - truths.log_energy[event]) / RATIO_STEP - _RATIO_OFFSETS[group])
        if abs(ratio) <= _RATIO_REACH and true_bin < TRUE_BINS:
            cell = ((label * _SHAPE[1] + process) * _SHAPE[2] + true_bin) * _SHAPE[3] + int(ratio) + _RATIO_REACH
            keys[kept], weights[kept] = cell * GROUPS + group, weight[event]
            class_sums[0, label, process] += weight[event]
            class_sums[1, label, process] += weight[event] * weight[event]
            kept += 1
    return kept


class Selected(NamedTuple):
    """The events that pass a selection and get an energy, as the key and the summed weight of each filled cell.

    The keys are in rising order.
    """

    keys: NDArray[np.uint32]
    weights: Array
    class_sums: Array  # of the weights and of their squares, as [2, class, process]

    @classmethod
    def of(cls, truths: Truths, reconstructed: Array, weight: Array, labels: Integers | int = 0) -> "Selected":
        """Count some events. One is lost if its energy is 0, 999 GeV or more, or wrong by a factor of 160."""
        with np.errstate(divide="ignore"):
            log_reco = np.log(np.where(reconstructed < _FAILED, reconstructed, 0), dtype=float)
        # The kernel does not check its indices.
        assert len(log_reco) == len(weight) == len(truths.group)
        assert 0 <= np.min(labels, initial=0) <= np.max(labels, initial=0) < MOST_CLASSES
        keys, weights = np.empty(len(weight), np.uint32), np.empty(len(weight))
        class_sums, labels = np.zeros((2, *_SHAPE[:2])), _plain(np.broadcast_to(labels, len(weight)), np.uint8)
        kept = _find_cells(truths, log_reco, _plain(weight, float), labels, keys, weights, class_sums)
        return cls(*_summed(keys[:kept], weights[:kept]), class_sums)

    @classmethod
    def joined(cls, parts: Sequence["Selected"]) -> "Selected":
        keys, weights, class_sums = zip(*parts, strict=True)
        return cls(*_summed(np.concatenate(keys), np.concatenate(weights)), np.sum(class_sums, axis=0))

    def relabelled(self, labels: Sequence[int]) -> "Selected":
        """Give a copy in which class i has the number ``labels[i]``."""
        if list(labels) == list(range(len(labels))):
            return self
        old, within = np.divmod(self.keys, _PER_CLASS)
        class_sums = np.zeros_like(self.class_sums)
        class_sums[:, labels] = self.class_sums[:, : len(labels)]
        return Selected(*_summed(np.array(labels)[old] * _PER_CLASS + within, self.weights), class_sums)

    def coarse(self) -> "Selected":
        """Merge all groups, and ``MERGED`` true bins at a time. That is fine enough for a systematic's effect."""
        step = _SHAPE[3] * GROUPS
        true_bins = self.keys // (step * MERGED) * MERGED + MERGED // 2
        keys = true_bins * step + self.keys % step // GROUPS * GROUPS + GROUPS // 2
        return Selected(*_summed(keys, self.weights), self.class_sums)

    def less(self, other: "Selected") -> "Selected":
        """Subtract the other's weights from these."""
        return Selected.joined([self, other._replace(weights=-other.weights)])

    def events(self, process: int) -> tuple[Integers, Array, Array, Integers, Array]:
        """Give the filled cells of one process as weighted events: class, ln E_true, ln E_reco, group, weight."""
        starts = (np.arange(MOST_CLASSES) * _SHAPE[1] + process) * (_PER_CLASS // _SHAPE[1])
        firsts = np.searchsorted(self.keys, starts.astype(np.uint32))
        ends = np.searchsorted(self.keys, (starts + _PER_CLASS // _SHAPE[1] - 1).astype(np.uint32), side="right")
        chosen = np.concatenate([np.arange(first, end) for first, end in zip(firsts, ends, strict=True)])
        label, _, true_bin, ratio, group = np.unravel_index(self.keys[chosen], _SHAPE)
        log_true = true_places(true_bin, group)
        log_reco = log_true + (ratio - _RATIO_REACH + _RATIO_OFFSETS[group]) * RATIO_STEP
        return label, log_true, log_reco, group, self.weights[chosen]


def _summed(keys: Integers, weights: Array) -> tuple[NDArray[np.uint32], Array]:
    """Give each distinct key once, in rising order, with the sum of its weights."""
    # Sorting each key together with its position, in one integer, is several times as fast as np.argsort.
    packed = np.left_shift(keys, 32, dtype=np.uint64, casting="unsafe")
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    distinct, sums = np.empty(len(keys), np.uint32), np.empty(len(keys))
    count = _add_equal_keys(packed, _plain(weights, float), distinct, sums)
    return distinct[:count], sums[:count]


@lean_kernel
def _add_equal_keys(packed: NDArray[np.uint64], weights: Array, keys: NDArray[np.uint32], sums: Array) -> int:
    count, previous, total = np.uint64(0), np.int64(-1), 0.0
    for entry in packed:
        key = np.int64(entry >> np.uint64(32))
        total = total * (key == previous) + weights[np.uint32(entry)]
        count += np.uint64(key != previous)
        keys[count - np.uint64(1)], sums[count - np.uint64(1)], previous = key, total, key
    return int(count)


def _plain(values: Any, dtype: type) -> Any:
    """A contiguous, writable array of this type, so that a kernel is compiled for only one kind of argument."""
    return np.require(values, dtype, ["C", "W", "E"])


class Totals:
    """Adds up batches of events: the generated ones, and those of any number of selections."""

    def __init__(self) -> None:
        self.generated = Generated.of(Truths.of(np.empty(0), np.empty(0, int)), np.empty(0))
        self._selections: dict[int, list[Selected]] = {}

    def add(self, generated: Generated, selections: Iterable[Selected]) -> None:
        self.generated = self.generated.plus(generated)
        for number, selected in enumerate(selections):
            parts = self._selections.setdefault(number, [])
            parts.append(selected)
            if sum(len(part.keys) for part in parts[1:]) > max(
                _MERGED_AT_ONCE / len(self._selections), len(parts[0].keys)
            ):
                parts[:] = [Selected.joined(parts)]

    def selected(self, number: int = 0) -> Selected:
        return Selected.joined(self._selections[number])
