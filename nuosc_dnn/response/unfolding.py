"""Estimating how the events of a migration matrix are distributed inside its bins, so that it can be rebinned.

If the events were taken to be flat within each bin, the response would be blurred by the bins' widths. But the
distribution of E_reco / E_true hardly changes across one true bin, and that is enough to undo most of the blurring.
"""

import numpy as np

from nuosc_dnn.core.arrays import Array

SLICES = 8  # a true bin is cut into this many slices, and a reconstructed bin into at most as many

_MOST_POINTS = 2000
# The number of steps of Richardson–Lucy unfolding, from a flat start. Each step sharpens the response a little, so
# stopping early leaves it too blurred rather than too sharp.
_STEPS = 30


def _within(edges: Array, own_edges: Array, contents: Array) -> Array:
    """Rebin ``contents`` from ``own_edges`` to each row of ``edges``, taking them to be flat within their bins."""
    return np.diff(np.interp(edges, own_edges, np.concatenate([[0], np.cumsum(contents)])))


def _cropped(column: Array, edges: Array, least: float, most: float) -> tuple[Array, Array]:
    """Keep only the bins that the column's events can reach if their energies are scaled by these factors."""
    filled = np.flatnonzero(column >= 1e-12 * column.max())
    first = min(filled[0], max(np.searchsorted(edges, least * edges[filled[0]]) - 1, 0))
    end = max(filled[-1] + 1, np.searchsorted(edges, most * edges[filled[-1] + 1]))
    return column[first:end], edges[first : end + 1]


def sliced_column(column: Array, own_edges: Array, slices: Array, reco_edges: Array) -> Array:
    """Unfold one true bin, and give its probabilities as [slice of the true bin, new reconstructed bin].

    ``column`` holds the probabilities on ``own_edges``, and ``slices`` are the edges that cut the true bin evenly.
    Averaged over the slices, each of the original cells keeps its content.
    """
    stretch = ((slices[1:] + slices[:-1]) / (slices[0] + slices[-1]))[:, None]
    column, own_edges = _cropped(column, own_edges, stretch.min(), stretch.max())
    parts = int(np.clip(_MOST_POINTS // len(column), 1, SLICES))
    fine = np.interp(np.arange(parts * len(column) + 1) / parts, np.arange(len(own_edges)), own_edges)
    widths = np.diff(own_edges)

    def shortfall(at_center: Array) -> Array:
        """The given column divided by the one that this distribution at the bin's centre would give."""
        folded = _within(own_edges / stretch, fine, at_center).mean(axis=0)
        return np.divide(column, folded, out=np.zeros_like(column), where=folded > 1e-12)

    def seen_from_center(factors: Array) -> Array:
        """Carry a factor for each reconstructed bin back to the distribution at the centre."""
        return (_within(fine * stretch, own_edges, factors * widths) / stretch).sum(axis=0)

    at_center, whole = np.repeat(column / parts, parts), seen_from_center(np.ones_like(column))
    for _ in range(_STEPS):
        at_center *= seen_from_center(shortfall(at_center)) / np.where(whole > 0, whole, 1)
    factors = shortfall(at_center)
    # The far tails of a slice may reach no cell that has content, and then stay flat.
    rest = np.repeat(column * (factors == 0) / parts, parts)
    cells = _within(fine / stretch, fine, at_center) * np.repeat(factors, parts) + rest
    return np.maximum([_within(reco_edges, fine, each) for each in cells], 0)


def between_centers(columns: Array, own_edges: Array, centers: Array, true_edges: Array, reco_edges: Array) -> Array:
    """Rebin a matrix whose ``columns`` hold only at the true energies ``centers``, as a formula's do.

    Between two centres, the distribution of E_reco / E_true is a mixture of theirs. The result is indexed as [class,
    reconstructed, true].
    """
    from scipy.interpolate import PchipInterpolator

    energies = true_edges[:-1] + np.diff(true_edges) * ((np.arange(SLICES) + 0.5) / SLICES)[:, None]
    values = np.zeros((len(columns), len(reco_edges) - 1, len(true_edges) - 1))
    for index, center in enumerate(centers):
        shares = np.interp(energies, centers, np.arange(len(centers)) == index)
        near = shares.any(axis=0)
        below = PchipInterpolator(own_edges, np.pad(columns[..., index].cumsum(axis=1), [(0, 0), (1, 0)]), axis=1)
        stretched = np.clip(reco_edges[:, None, None] * center / energies[:, near], own_edges[0], own_edges[-1])
        values[..., near] += (np.diff(below(stretched), axis=1) * shares[:, near]).mean(axis=2)
    return np.maximum(values, 0)
