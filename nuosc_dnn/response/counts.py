"""Events counted on bins that are fine enough for any experiment, and for any scale of the reconstructed energy.

Each event also falls into one of ``GROUPS`` groups, by a hash of its true energy. The scatter among the groups gives
the Monte Carlo error. An event is in the same group for every estimator, so the errors of two responses that share
their events are paired without anyone having to say so.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.response.model import GROUPS, MOST_CLASSES, PROCESSES

Integers = NDArray[np.integer]

LOWEST, HIGHEST, TRUE_BINS = 0.02, 500.0, 1016  # GeV; the bins are even in ln E
TRUE_STEP = np.log(HIGHEST / LOWEST) / TRUE_BINS
MERGED = 8  # of these true bins make one of a smooth kernel's
RATIO_STEP, _RATIO_REACH = 0.01, 510  # in ln(E_reco / E_true), which is a factor of 160 either way
_FAILED = 999.0  # GeV; from here on, a reconstructed energy is a code for a failure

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


# Each group has the bins shifted by its own part of a step. So the groups together fill every bin evenly, and yet no
# event is moved by more than half a step.
_RATIO_OFFSETS = (np.arange(GROUPS) + 0.5) / GROUPS - 0.5
_TRUE_OFFSETS = _RATIO_OFFSETS[np.arange(GROUPS) * 5 % GROUPS]


def true_places(true_bin: Integers, group: Integers) -> Array:
    """The value of ln E that stands for the events of this bin and group."""
    return np.log(LOWEST) + (true_bin + 0.5 + _TRUE_OFFSETS[group]) * TRUE_STEP


class Truths(NamedTuple):
    """Where some events lie in all that does not depend on their reconstruction."""

    log_energy: Array
    process: Integers
    true_bin: Integers
    group: Integers
    half: Integers  # 0 or 1, for a choice that is made on some events and tested on the others

    @classmethod
    def of(cls, energy: Array, process: Integers) -> "Truths":
        """``energy`` is in GeV, and ``process`` indexes ``PROCESSES``. Events off the axis get a bin past its end."""
        identity = energy.astype(np.float32).view(np.uint32)
        if 2 * len(np.unique(identity[:1000])) < len(identity[:1000]):
            identity = np.arange(len(energy), dtype=np.uint32)  # a few fixed energies cannot tell the events apart
        mixed = identity * _HASH
        mixed = (mixed ^ (mixed >> 15)) * _HASH
        log_energy, group = np.log(energy), (mixed >> 28).astype(np.intp)
        along = (log_energy - np.log(LOWEST)) / TRUE_STEP - _TRUE_OFFSETS[group]
        true_bin = np.where((along >= 0) & (along < TRUE_BINS), along, TRUE_BINS).astype(np.intp)
        return cls(log_energy, process, true_bin, group, mixed >> 27 & 1)

    def taking(self, rows: NDArray[np.bool_] | Integers) -> "Truths":
        return Truths._make(each[rows] for each in self)


class Generated(NamedTuple):
    """The events before any selection."""

    weights: Array  # [process, true bin, group]
    squares: Array  # [process, true bin]
    lowest: Array  # each process's lowest true energy
    highest: Array

    @classmethod
    def of(cls, truths: Truths, weight: Array) -> "Generated":
        shape = (len(PROCESSES), TRUE_BINS + 1)
        place = truths.process * shape[1] + truths.true_bin
        weights = weights_in(place * GROUPS + truths.group, weight, (*shape, GROUPS))
        squares = weights_in(place, weight * weight, shape)
        lowest, highest = np.full(len(PROCESSES), np.inf), np.full(len(PROCESSES), -np.inf)
        np.minimum.at(lowest, truths.process, truths.log_energy)
        np.maximum.at(highest, truths.process, truths.log_energy)
        return cls(weights[:, :-1], squares[:, :-1], np.exp(lowest), np.exp(highest))

    @property
    def sizes(self) -> Array:
        """The effective number of events of each process."""
        return effective_count(self.weights.sum(axis=(1, 2)), self.squares.sum(axis=1))

    def plus(self, other: "Generated") -> "Generated":
        extent = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return Generated(self.weights + other.weights, self.squares + other.squares, *extent)


class Selected(NamedTuple):
    """The filled cells of the events that pass a selection and get an energy, in the order of their keys."""

    keys: NDArray[np.uint32]
    weights: Array
    class_sums: Array  # of the weights and of their squares, as [2, class, process]

    @classmethod
    def of(cls, truths: Truths, reconstructed: Array, weight: Array, labels: Integers | int = 0) -> "Selected":
        """An event is lost if its energy is 0, 999 GeV or more, or 160 times too large or too small."""
        with np.errstate(divide="ignore"):
            ratio = np.rint((np.log(reconstructed) - truths.log_energy) / RATIO_STEP - _RATIO_OFFSETS[truths.group])
        kept = np.flatnonzero(
            (np.abs(ratio) <= _RATIO_REACH) & (reconstructed < _FAILED) & (truths.true_bin < TRUE_BINS)
        )
        kind, weight = (labels * _SHAPE[1] + truths.process)[kept], weight[kept]
        keys = (kind * _SHAPE[2] + truths.true_bin[kept]) * _SHAPE[3] + (ratio[kept].astype(np.intp) + _RATIO_REACH)
        sums = [np.bincount(kind, each, _SHAPE[0] * _SHAPE[1]) for each in (weight, weight * weight)]
        return cls(*_summed(keys * GROUPS + truths.group[kept], weight), np.reshape(sums, (2, *_SHAPE[:2])))

    @classmethod
    def joined(cls, parts: Sequence["Selected"]) -> "Selected":
        keys, weights, class_sums = zip(*parts, strict=True)
        return cls(*_summed(np.concatenate(keys), np.concatenate(weights)), np.sum(class_sums, axis=0))

    def relabelled(self, labels: Sequence[int]) -> "Selected":
        """With class i renumbered as ``labels[i]``."""
        if list(labels) == list(range(len(labels))):
            return self
        old, within = np.divmod(self.keys, _PER_CLASS)
        class_sums = np.zeros_like(self.class_sums)
        class_sums[:, labels] = self.class_sums[:, : len(labels)]
        return Selected(*_summed(np.array(labels)[old] * _PER_CLASS + within, self.weights), class_sums)

    def coarse(self) -> "Selected":
        """In one group, and in true bins as wide as a smooth kernel's. That is enough for a systematic's change."""
        step = _SHAPE[3] * GROUPS
        true_bins = self.keys // (step * MERGED) * MERGED + MERGED // 2
        keys = true_bins * step + self.keys % step // GROUPS * GROUPS + GROUPS // 2
        return Selected(*_summed(keys, self.weights), self.class_sums)

    def less(self, other: "Selected") -> "Selected":
        return Selected.joined([self, other._replace(weights=-other.weights)])

    def events(self, process: int) -> tuple[Integers, Array, Array, Integers, Array]:
        """The filled cells of one process as weighted events: their class, ln E_true, ln E_reco, group and weight."""
        starts = (np.arange(MOST_CLASSES) * _SHAPE[1] + process) * (_PER_CLASS // _SHAPE[1])
        firsts = np.searchsorted(self.keys, starts.astype(np.uint32))
        ends = np.searchsorted(self.keys, (starts + _PER_CLASS // _SHAPE[1] - 1).astype(np.uint32), side="right")
        chosen = np.concatenate([np.arange(first, end) for first, end in zip(firsts, ends, strict=True)])
        label, _, true_bin, ratio, group = np.unravel_index(self.keys[chosen], _SHAPE)
        log_true = true_places(true_bin, group)
        log_reco = log_true + (ratio - _RATIO_REACH + _RATIO_OFFSETS[group]) * RATIO_STEP
        return label, log_true, log_reco, group, self.weights[chosen]


def _summed(keys: Integers, weights: Array) -> tuple[NDArray[np.uint32], Array]:
    """Each key once, in order, with the sum of its weights."""
    # Sorting each key with its position in one integer is several times as fast as an indirect sort.
    packed = keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    ordered = (packed >> np.uint64(32)).astype(np.uint32)
    firsts = np.flatnonzero(np.diff(ordered, prepend=~ordered[:1]))
    return ordered[firsts], np.add.reduceat(weights[packed.astype(np.uint32)], firsts)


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
