"""The migration that a sample of events shows, smoothed so that its noise does not pass for information.

Once an estimator is calibrated, its distribution of E_reco / E_true changes slowly with the energy. So each true-energy
column pools the events of a Gaussian window in ln E, which narrows as the sample grows.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import kernel
from nuosc_dnn.response.calibration import Calibration
from nuosc_dnn.response.counts import (
    HIGHEST,
    LOWEST,
    MERGED,
    RATIO_STEP,
    TRUE_BINS,
    TRUE_STEP,
    Generated,
    Selected,
    effective_count,
    weights_in,
)
from nuosc_dnn.response.gaussian import gaussian_columns
from nuosc_dnn.response.histograms import column_quantiles, overlaps, without_negatives
from nuosc_dnn.response.matrix import MigrationMatrix
from nuosc_dnn.response.model import GROUPS

FEWEST_EVENTS = 30  # in a column's window, counted as (Σw)² / Σw²

_TRUE_EDGES = np.geomspace(LOWEST, HIGHEST, TRUE_BINS // MERGED + 1)
# Ratio bins are even in asinh(ln ratio / core): 0.12% wide at 1, 0.6% at 0.9, 4% at 0.5, and reach from 0.01 to 100.
_CORE, _REACH, _RATIO_BINS = 0.02, 6.13, 201
_RATIO_EDGES = np.exp(_CORE * np.sinh(np.linspace(-_REACH, _REACH, _RATIO_BINS + 1)))
_RATIO_CENTERS = np.exp(_CORE * np.sinh(np.linspace(-_REACH, _REACH, 2 * _RATIO_BINS + 1)[1::2]))

_WINDOW, _AT_DENSITY = 0.15, 5000  # its width in ln E, at this many events for each unit of ln E
_WIDEST_WINDOW = 0.5
_LONGEST_GAP = 0.25  # in ln E
_SLICE_EVENTS, _SLICE_BINS = 400, 24  # the least that one point of the calibration rests on


def with_group_noise(total: Array, by_group: Any, group: int) -> Array:
    """Add to a total how far one group is from the groups' mean. The squares of these add up to the variance."""
    factor = np.sqrt(GROUPS / (GROUPS - 1))
    shares = (factor * ((np.arange(GROUPS) == group) - 1 / GROUPS)).astype(by_group.dtype)
    return total + (shares @ by_group.reshape(GROUPS, -1)).reshape(total.shape)


def _gaussian(distances: Array, widths: Array | float) -> Array:
    scaled = distances / widths
    return np.where(np.abs(scaled) < 4, np.exp(-(scaled**2) / 2), 0)


@kernel
def _spread_over_columns(shares: Array, true_edges: Array, reco_edges: Array, out: Array) -> None:
    """From P(class, ratio bin) as [column, ratio, class] to ``out`` [class, reconstructed, column], for E even in each.

    With y = 1 / ratio, P(E_reco < e) = e [H(low / e) − H(high / e)] / (high − low), where H(t) = ⟨max(y − t, 0)⟩.
    """
    knots, classes = 1 / _RATIO_EDGES, shares.shape[2]
    above, excess = np.zeros((_RATIO_BINS + 1, classes)), np.zeros((_RATIO_BINS + 1, classes))
    below, before = np.zeros(classes), np.zeros(classes)
    for column in range(len(shares)):
        for knot in range(_RATIO_BINS):
            for label in range(classes):
                share, width = shares[column, knot, label], knots[knot] - knots[knot + 1]
                above[knot + 1, label] = above[knot, label] + share
                excess[knot + 1, label] = excess[knot, label] + (above[knot, label] + share / 2) * width
        reached = np.zeros(2, np.int64)
        for edge in range(len(reco_edges)):
            energy = max(reco_edges[edge], 1e-12)
            for label in range(classes):
                before[label], below[label] = below[label], 0.0
            for side in range(2):
                t, knot = max(true_edges[column + side], 1e-9) / energy, reached[side]
                while knot < _RATIO_BINS - 1 and knots[knot + 1] > t:
                    knot += 1
                reached[side], past, width = knot, max(knots[knot] - t, 0.0), knots[knot] - knots[knot + 1]
                own = min(past, width) * (past - min(past, width) / 2) / width
                factor = (1 - 2 * side) * energy / (true_edges[column + 1] - true_edges[column])
                for label in range(classes):
                    h = excess[knot, label] + above[knot, label] * past + shares[column, knot, label] * own
                    below[label] += factor * h
            for label in range(classes if edge else 0):
                if below[label] - before[label] > 1e-9:
                    out[label, edge - 1, column] = below[label] - before[label]


def _true_bins(log_true: Array) -> NDArray[np.intp]:
    return ((log_true - np.log(LOWEST)) / TRUE_STEP).astype(np.intp)


def _own_calibration(log_true: Array, log_reco: Array, weight: Array, events: float) -> Calibration:
    """The median true energy of each slice of the events, against their median reconstructed energy."""
    true_bin = _true_bins(log_true)
    filled = np.bincount(true_bin, np.abs(weight), TRUE_BINS).cumsum()
    if not filled[-1] > 0:
        return Calibration()
    filled *= events / filled[-1]
    ends = [int(np.searchsorted(filled, 0, side="right"))]
    for end in range(ends[0] + _SLICE_BINS, TRUE_BINS):
        before = filled[ends[-1] - 1] if len(ends) > 1 else 0.0
        if end - ends[-1] >= _SLICE_BINS and min(filled[end - 1] - before, events - filled[end - 1]) >= _SLICE_EVENTS:
            ends.append(end)
    slices = np.searchsorted(ends[1:], true_bin, side="right")

    def medians(values: Array) -> Array:
        step, least = RATIO_STEP / 10, values.min()
        place = np.rint((values - least) / step).astype(np.intp)
        size = place.max() + 1
        counts = weights_in(slices * size + place, np.abs(weight), (len(ends), size))
        return np.exp(column_quantiles(counts.T, least + step * (np.arange(size + 1) - 0.5)))

    return Calibration.through(medians(log_true), medians(log_reco)).inverse


def _histograms(
    cells: tuple[Any, ...], scale: Calibration, classes: int, first: int, end: int, unit: float
) -> tuple[Array, coo_array]:
    """The events' weights in this ``unit`` as [class, true bin, ratio], and as [group, any of those cells].

    The ratio is taken after the calibration.
    """
    label, log_true, log_reco, group, weight = cells
    along = (np.arcsinh((scale.of_logarithm(log_reco) - log_true) / _CORE) / _REACH + 1) / 2 * _RATIO_BINS
    shape, inside = (classes, end - first, _RATIO_BINS), (along >= 0) & (along < _RATIO_BINS)
    true_bin = _true_bins(log_true) // MERGED - first
    place, weight = ((label * shape[1] + true_bin) * _RATIO_BINS + along.astype(np.intp))[inside], weight[inside] / unit
    total, places = weights_in(place, weight, shape), (group[inside].astype(np.int32), place.astype(np.int32))
    by_group = coo_array((weight.astype(np.float32), places), (GROUPS, total.size))
    # A large sample has many entries for each cell, which are then added up once and for all.
    return total, coo_array(by_group.toarray()) if by_group.nnz > total.size else by_group


@dataclass(frozen=True, eq=False)
class Sampled:
    """A kernel from events. What is selected over what was generated is the efficiency.

    ``weights`` are the selected events as [class, true bin, ratio], with the ratio scale(E_reco) / E_true.
    ``generated`` and ``events`` are the weight and the effective number of all events in each true bin.
    ``weights_by_group`` and ``generated_by_group`` divide them among the groups. The former is sparse, with one row for
    each group. ``extent`` spans the true energies. With ``is_gaussian``, only the standard deviation of the ratio is
    kept, around no bias.
    """

    weights: Array
    generated: Array
    events: Array
    weights_by_group: coo_array
    generated_by_group: Array
    edges: Array
    extent: tuple[float, float]
    classes: tuple[str, ...]
    class_events: Array
    scale: Calibration = field(default_factory=Calibration)
    is_gaussian: bool = False

    @classmethod
    def of(cls, generated: Generated, selected: Selected, process: int, classes: tuple[str, ...]) -> "Sampled":
        """The kernel of one process, which must have generated events."""
        by_group = generated.weights[process].reshape(-1, MERGED, GROUPS).sum(axis=1).T
        squares = generated.squares[process].reshape(-1, MERGED).sum(axis=1)
        first, end = np.flatnonzero(squares)[[0, -1]] + [0, 1]
        cells = _, log_true, log_reco, _, weight = selected.events(process)
        class_sums = selected.class_sums[:, : len(classes), process]
        scale = _own_calibration(log_true, log_reco, weight, float(effective_count(*class_sums.sum(axis=1))))
        unit = np.sqrt(squares.max())  # weights such as cross sections in cm² are too small for single precision
        weights, weights_by_group = _histograms(cells, scale, len(classes), first, end, unit)
        return cls(
            weights=weights,
            generated=by_group.sum(axis=0)[first:end] / unit,
            events=effective_count(by_group.sum(axis=0), squares)[first:end],
            weights_by_group=weights_by_group,
            generated_by_group=by_group[:, first:end] / unit,
            edges=_TRUE_EDGES[first : end + 1],
            extent=(max(generated.lowest[process], LOWEST), min(generated.highest[process], HIGHEST)),
            classes=classes,
            class_events=effective_count(*class_sums),
            scale=scale,
        )

    def changed_by(self, change: Selected, process: int, generated: Generated) -> "Sampled":
        """A copy with the weights of ``change`` added to the selected events, out of the same generated ones."""
        first = round(np.log(self.edges[0] / LOWEST) / TRUE_STEP / MERGED)
        unit, end = generated.weights[process].sum() / self.generated.sum(), first + len(self.events)
        added, _ = _histograms(change.events(process), self.scale, len(self.classes), first, end, unit)
        return replace(self, weights=self.weights + added)

    @cached_property
    def _distances(self) -> Array:
        """The distances between the true bins, in ln E."""
        logs = np.log(self.edges[:-1])
        return logs[:, None] - logs

    def nearby(self, values: Array) -> Array:
        """The mean of one value for each true bin, over the bins around it."""
        window = _gaussian(self._distances, 0.3)
        return window @ values / window.sum(axis=1)

    @cached_property
    def density(self) -> Array:
        """The effective number of events for each unit of ln E, around each true bin."""
        return np.maximum(self.nearby(self.events) / np.log(self.edges[1] / self.edges[0]), 1e-9)

    @cached_property
    def _windows(self) -> tuple[Array, NDArray[np.bool_]]:
        """How much each true bin's events count at each other bin, and at which bins enough of them do."""
        distances, density = self._distances, self.density
        widths = np.minimum(_WINDOW * (density / _AT_DENSITY) ** -0.2, _WIDEST_WINDOW)
        # Well filled bins count alike, so that the sample's own spectrum does not pull the window to one side.
        windows = _gaussian(distances, widths[:, None]) * self.events / (self.events + FEWEST_EVENTS)
        windows /= np.maximum(windows.sum(axis=1, keepdims=True), 1e-300)
        variance = windows**2 @ np.divide(1, self.events, out=np.zeros_like(density), where=self.events > 0)
        is_near_events = (np.abs(distances) < _LONGEST_GAP / 2) @ self.events > 0
        return windows, is_near_events & (variance > 0) & (variance * FEWEST_EVENTS <= 1)

    def _mixing(self, true_edges: Array) -> tuple[Array, NDArray[np.bool_]]:
        """How much each of the sample's true bins counts in each of these columns, and which columns are covered."""
        windows, is_sound = self._windows
        shares = overlaps(true_edges, self.edges)
        slack = 0.02 * np.diff(true_edges)  # the last event falls a little short of the generator's limit
        is_spanned = (true_edges[:-1] + slack >= self.extent[0]) & (true_edges[1:] - slack <= self.extent[1])
        covered = is_spanned & (shares @ ~is_sound <= slack) & (shares @ is_sound > 0)
        shares *= is_sound
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300) @ windows, covered

    def _pooled(self, true_edges: Array, weights: Array) -> tuple[Array, NDArray[np.bool_]]:
        """From ``weights`` [true bin, ratio, class] to P(class, ratio bin) as [column, ratio, class].

        It also returns which of the columns are covered.
        """
        mixing, covered = self._mixing(true_edges)
        mixing *= np.divide(1, self.generated, out=np.zeros_like(self.generated), where=self.generated > 0)
        return without_negatives(np.tensordot(mixing, weights, 1), axis=(1, 2)), covered

    @cached_property
    def _latest(self) -> dict[bytes, tuple[Array, NDArray[np.bool_]]]:
        return {}

    def _by_class(self, true_edges: Array) -> tuple[Array, NDArray[np.bool_]]:
        """The pooled probabilities of all classes. The latest are kept, since each rule asks for the same."""
        if (found := self._latest.get(true_edges.tobytes())) is None:
            self._latest.clear()
            found = self._latest[true_edges.tobytes()] = self._pooled(true_edges, self.weights.transpose(1, 2, 0))
        return found

    def _relative_widths(self, true_edges: Array) -> Array:
        """The standard deviation of the ratio in each column."""
        merged = self.weights.sum(axis=0)
        totals = merged.sum(axis=1, keepdims=True)
        shares = np.divide(merged, totals, out=np.zeros_like(merged), where=totals > 0)
        variances = shares @ _RATIO_CENTERS**2 - (shares @ _RATIO_CENTERS) ** 2
        variances *= 1 + 1 / np.maximum(self.events - 1, 1)  # the spread within a bin of n events is low by 1/n
        return np.sqrt(np.maximum(self._mixing(true_edges)[0] @ variances, 0))

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        """The matrix on these bins.

        True energies always fill the columns, since at the centres alone a sharp response would look sharper still.
        """
        pooled, covered = self._by_class(true_edges)
        low, high = true_edges[:-1], true_edges[1:]
        if self.is_gaussian:
            sigmas = (low + high) / 2 * self._relative_widths(true_edges)
            values = pooled.sum(axis=(1, 2)) * gaussian_columns((low + high) / 2, sigmas, high - low, reco_edges)
        else:
            values = np.zeros((len(self.classes), len(reco_edges) - 1, len(low)))
            _spread_over_columns(pooled, np.array(true_edges, float), self.scale(reco_edges), values)
        return MigrationMatrix.from_probabilities(values, true_edges, reco_edges, covered, self.classes, "events")

    def medians(self, true_edges: Array) -> Array:
        pooled, covered = self._pooled(true_edges, self.weights.sum(axis=0)[..., None])
        centers = np.where(covered, (true_edges[1:] + true_edges[:-1]) / 2, np.nan)
        if self.is_gaussian:
            return centers
        return self.scale.inverse(centers * column_quantiles(pooled[..., 0].T, _RATIO_EDGES))

    def quantiles(self, true_edges: Array, levels: Array) -> tuple[Array, Array]:
        """The share of the events as [class, column], and E_reco at the columns' middles as [level, class, column].

        Class 0 stands for all events together. Columns that are not covered hold NaN.
        """
        pooled, covered = self._by_class(true_edges)
        counts = np.concatenate([pooled.sum(axis=2, keepdims=True), pooled], axis=2).transpose(1, 2, 0)
        ratios = [column_quantiles(counts.reshape(_RATIO_BINS, -1), _RATIO_EDGES, level) for level in levels]
        middles = np.where(covered, np.sqrt(true_edges[1:] * true_edges[:-1]), np.nan)
        return counts.sum(axis=0), self.scale.inverse(np.reshape(ratios, (len(levels), -1, len(middles))) * middles)

    def replica(self, group: int) -> "Sampled":
        weights = with_group_noise(self.weights, self.weights_by_group, group)
        return replace(
            self, weights=weights, generated=with_group_noise(self.generated, self.generated_by_group, group)
        )
