"""The migration that a sample of events shows, smoothed so that its noise does not pass for information.

The distribution of E_reco / E_true changes slowly with the energy. So each true-energy column pools the events of a
Gaussian window in ln E, which narrows as the sample grows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.response.counts import RATIO_CENTERS, RATIO_EDGES
from nuosc_dnn.response.gaussian import gaussian_columns
from nuosc_dnn.response.matrix import MigrationMatrix, overlaps, without_negatives
from nuosc_dnn.response.model import Noise

FEWEST_EVENTS = 30  # in a column's window, counted as (Σw)² / Σw²

_WINDOW, _AT_DENSITY = 0.15, 5000  # its width in ln E, at this many events for each unit of ln E
_WIDEST_WINDOW = 0.5
_LONGEST_GAP = 0.25  # in ln E


def effective_count(weights: Array, squares: Array) -> Array:
    return np.divide(np.maximum(weights, 0) ** 2, squares, out=np.zeros_like(weights), where=squares > 0)


def _gaussian(distances: Array, widths: Array | float) -> Array:
    scaled = distances / widths
    return np.where(np.abs(scaled) < 4, np.exp(-(scaled**2) / 2), 0)


def _spread_over_columns(shares: Array, low: Array, high: Array, reco_edges: Array) -> Array:
    """From P(class, ratio bin) as [class, column, ratio] to [class, reconstructed, column], for E even in each column.

    With y = 1 / ratio, P(E_reco < e) = e [H(low / e) − H(high / e)] / (high − low), where H(t) = ⟨max(y − t, 0)⟩.
    """
    knots = 1 / RATIO_EDGES
    widths, start = -np.diff(knots), np.zeros((*shares.shape[:2], 1))
    above = np.concatenate([start, shares.cumsum(axis=2)], axis=2)
    excess = np.concatenate([start, ((above[..., 1:] + above[..., :-1]) / 2 * widths).cumsum(axis=2)], axis=2)
    edges, columns = np.maximum(reco_edges, 1e-3 * low.min() + 1e-12)[:, None], np.arange(len(low))

    def h(t: Array) -> Array:
        knot = np.clip(np.searchsorted(-knots, -t) - 1, 0, len(widths) - 1)
        past = np.maximum(knots[knot] - t, 0)
        inside = np.minimum(past, widths[knot])
        own = shares[:, columns, knot] * (inside * (past - inside / 2) / widths[knot])
        return excess[:, columns, knot] + above[:, columns, knot] * past + own

    probabilities = np.diff(edges * (h(low / edges) - h(high / edges)) / (high - low), axis=1)
    return np.where(probabilities > 1e-9, probabilities, 0)


@dataclass(frozen=True, eq=False)
class Sampled:
    """``weights`` and ``squares`` are [class, true energy, ratio]; ``extent`` spans the events' true energies.

    With ``is_gaussian``, only the standard deviation of E_reco / E_true is kept, around no bias.
    """

    weights: Array
    squares: Array
    edges: Array
    extent: tuple[float, float]
    classes: tuple[str, ...]
    is_gaussian: bool = False

    @cached_property
    def _events(self) -> Array:
        return effective_count(self.weights.sum(axis=(0, 2)), self.squares.sum(axis=(0, 2)))

    def _windows(self, true_edges: Array) -> tuple[Array, NDArray[np.bool_]]:
        """How much each of the sample's true bins counts in each column, and which columns are covered."""
        logs = np.log(self.edges)
        centers, step = (logs[1:] + logs[:-1]) / 2, logs[1] - logs[0]
        distances = centers[:, None] - centers
        nearby = _gaussian(distances, 0.3)
        density = np.maximum(nearby @ self._events / nearby.sum(axis=1) / step, 1e-9)
        widths = np.minimum(_WINDOW * (density / _AT_DENSITY) ** -0.2, _WIDEST_WINDOW)
        # Well filled bins count alike, so that the sample's own spectrum does not pull the window to one side.
        windows = _gaussian(distances, widths[:, None]) * self._events / (self._events + FEWEST_EVENTS)
        windows /= np.maximum(windows.sum(axis=1, keepdims=True), 1e-300)
        variance = windows**2 @ np.divide(1, self._events, out=np.zeros_like(centers), where=self._events > 0)
        is_near_events = (np.abs(distances) < _LONGEST_GAP / 2) @ self._events > 0
        is_sound = is_near_events & (variance > 0) & (variance * FEWEST_EVENTS <= 1)

        shares = overlaps(true_edges, self.edges)
        slack = 0.02 * np.diff(true_edges)  # the last event falls a little short of the generator's limit
        is_spanned = (true_edges[:-1] + slack >= self.extent[0]) & (true_edges[1:] - slack <= self.extent[1])
        covered = is_spanned & (shares @ ~is_sound <= slack) & (shares @ is_sound > 0)
        shares *= is_sound
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300) @ windows, covered

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> MigrationMatrix:
        """True energies always fill the columns: at the centres alone, a sharp response would look sharper still."""
        windows, covered = self._windows(true_edges)
        totals = self.weights.sum(axis=(0, 2))
        shares = self.weights * np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)[:, None]
        centers, widths = (true_edges[1:] + true_edges[:-1]) / 2, np.diff(true_edges)
        if self.is_gaussian:
            merged = shares.sum(axis=0)
            variances = merged @ RATIO_CENTERS**2 - (merged @ RATIO_CENTERS) ** 2
            # The spread within a bin of n events is low by 1/n.
            variances *= 1 + 1 / np.maximum(self._events - 1, 1)
            sigmas = centers * np.sqrt(np.maximum(windows @ variances, 0))
            values = gaussian_columns(centers, sigmas, widths, reco_edges)
        else:
            pooled = without_negatives(windows @ shares, axis=(0, 2))
            values = _spread_over_columns(pooled, centers - widths / 2, centers + widths / 2, reco_edges)
        return MigrationMatrix.from_probabilities(values, true_edges, reco_edges, covered, self.classes)

    def fluctuated(self, noise: Noise) -> "Sampled":
        """Each cell moves up or down by its error: the right variance, and no positive cell turns negative."""
        return replace(self, weights=self.weights + noise(self.weights.shape) * np.sqrt(self.squares))
