"""Quantiles and rebinning of many histograms at once. Each histogram is one column of an array [bin, column]."""

import math

import numpy as np
from scipy.special import ndtri

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import lean_kernel

_TINY = 1e-12  # a tail that holds less than this share of a column counts as empty
_MOST_SIGMAS = float(-ndtri(_TINY))
_LEAST_SHARE = 1e-9  # of a column, in one bin after rebinning


def overlaps(edges: Array, others: Array) -> Array:
    """[i, j]: the length that bin i of ``edges`` and bin j of ``others`` have in common."""
    return np.maximum(np.minimum(edges[1:, None], others[1:]) - np.maximum(edges[:-1, None], others[:-1]), 0)


def without_negatives(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Negative weights can leave a cell below zero. It becomes zero, and the others shrink to keep the sum."""
    if values.min(initial=0) >= 0:
        return values
    kept = np.maximum(values, 0)
    before, after = np.maximum(values.sum(axis, keepdims=True), 0), kept.sum(axis, keepdims=True)
    return kept * np.divide(before, after, out=np.zeros_like(after), where=after > 0)


def _plain(array: Array) -> Array:
    """In the one form that the kernels are compiled for."""
    return np.require(array, float, ["C", "W"])


@lean_kernel
def _fill_quantiles(counts: Array, edges: Array, wanted: Array, out: Array) -> None:
    for column in range(counts.shape[1]):
        if wanted[column] > 0.0:
            index, below = 0, 0.0
            while index < len(counts) - 1 and below + counts[index, column] < wanted[column]:
                index, below = index + 1, below + counts[index, column]
            share = (wanted[column] - below) / max(counts[index, column], 1e-300)
            out[column] = edges[index] + min(share, 1.0) * (edges[index + 1] - edges[index])


def column_quantiles(counts: Array, edges: Array, level: float = 0.5) -> Array:
    """The median of each column, or another quantile. It is NaN for an empty column."""
    counts, out = _plain(counts), np.full(counts.shape[1], np.nan)
    _fill_quantiles(counts, _plain(edges), level * (np.ones(len(counts)) @ counts), out)
    return out


@lean_kernel
def _fill_cumulative(counts: Array, totals: Array, out: Array) -> None:
    for index in range(len(counts)):
        for column in range(len(totals)):
            out[index + 1, column] = out[index, column] + max(counts[index, column], 0.0) / max(totals[column], 1e-300)


@lean_kernel
def _fill_shares_below(sigmas: Array, edges: Array, sources: Array, out: Array) -> None:
    for column in range(sigmas.shape[1]):
        index, latest, share = 0, math.inf, 1.0
        for row in range(len(sources)):
            source = min(max(sources[row, column], edges[0]), edges[-1])
            while index > 0 and source < edges[index]:
                index -= 1
            while index < len(edges) - 2 and source >= edges[index + 1]:
                index += 1
            along = (source - edges[index]) / (edges[index + 1] - edges[index])
            between = sigmas[index, column] + along * (sigmas[index + 1, column] - sigmas[index, column])
            if between != latest:  # it stays the same all along an empty tail
                latest, share = between, 0.5 * math.erfc(-between / math.sqrt(2.0))
            out[row, column] = share


def shares_below(counts: Array, edges: Array, sources: Array) -> tuple[Array, Array]:
    """The share of each column that lies below each of the ``edges``, and below each of its ``sources`` [edge, column].

    The cumulative distribution is interpolated as a number of standard deviations, which is exact for a Gaussian in
    bins of any width.
    """
    counts, at_edges = _plain(counts), np.zeros((len(edges), counts.shape[1]))
    _fill_cumulative(counts, np.ones(len(counts)) @ counts, at_edges)
    sigmas, is_inside = np.copysign(_MOST_SIGMAS, at_edges - 0.5), (at_edges > _TINY) & (at_edges < 1 - _TINY)
    sigmas[is_inside] = ndtri(at_edges[is_inside])
    at_sources = np.empty((len(sources), counts.shape[1]))
    _fill_shares_below(sigmas, _plain(edges), _plain(np.broadcast_to(sources, at_sources.shape)), at_sources)
    return at_edges, at_sources


def rebinned(counts: Array, edges: Array, sources: Array) -> Array:
    """What each column holds between its ``sources`` [edge, column], which are places on the axis of the ``edges``."""
    moved = np.diff(shares_below(counts, edges, sources)[1], axis=0)
    return counts.sum(axis=0) * np.where(moved > _LEAST_SHARE, moved, 0)
