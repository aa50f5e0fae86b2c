"""A migration matrix: P(class, reconstructed bin | true bin)."""

from dataclasses import dataclass
from typing import Any, Self

import boost_histogram as bh
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.response.unfolding import SLICES, sliced_column

ALL = ("all",)  # the classes of a response that has none
MOST_CELLS = 50_000_000
_NOTABLE_SHARE = 0.3
_CUT_OFF = 0.1  # of the peak; a Gaussian that ends there has lost 1.6%


def checked_edges(name: str, values: ArrayLike) -> Array:
    try:
        edges = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        edges = np.zeros(0)
    if edges.ndim != 1 or len(edges) < 2 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError(f"the {name} bin edges must be two or more finite numbers that rise")
    return edges


def overlaps(edges: Array, others: Array) -> Array:
    """[i, j]: the length that bin i of ``edges`` and bin j of ``others`` have in common."""
    return np.maximum(np.minimum(edges[1:, None], others[1:]) - np.maximum(edges[:-1, None], others[:-1]), 0)


@dataclass(frozen=True, eq=False)
class MigrationMatrix:
    """The histogram's axes are ``class``, ``reconstructed`` and ``true``, in GeV.

    A column holds probabilities; what it lacks of 1 lies outside the reconstructed range. A column that is not
    ``covered`` says nothing about that true energy, and an experiment keeps its own there.
    """

    histogram: bh.Histogram[Any]
    covered: NDArray[np.bool_]

    @classmethod
    def from_probabilities(
        cls, values: Array, true_edges: Array, reco_edges: Array, covered: Any = True, classes: tuple[str, ...] = ALL
    ) -> Self:
        axes = bh.axis.StrCategory(classes), *(bh.axis.Variable(edges) for edges in (reco_edges, true_edges))
        histogram = bh.Histogram(*axes)
        for axis, name in zip(histogram.axes, ("class", "reconstructed", "true"), strict=True):
            axis.name = name
        histogram.view()[...] = values * covered
        return cls(histogram, np.broadcast_to(covered, len(true_edges) - 1))

    @classmethod
    def from_counts(
        cls, counts: ArrayLike, true_edges: ArrayLike, reco_edges: ArrayLike, classes: tuple[str, ...] = ALL
    ) -> Self:
        """``counts`` is [reconstructed, true] or [class, reconstructed, true], with any normalisation."""
        true, reco = checked_edges("true", true_edges), checked_edges("reconstructed", reco_edges)
        values = np.asarray(counts, float)
        shape = (len(classes), len(reco) - 1, len(true) - 1)
        if np.prod(shape) > MOST_CELLS:
            raise InputError(f"a matrix of {np.prod(shape):,} cells is past the limit of {MOST_CELLS:,}")
        if values.shape != shape and (1, *values.shape) != shape:
            raise InputError(
                f"the matrix has shape {values.shape}, and the edges make it {shape[len(classes) == 1 :]}: "
                "its rows are reconstructed bins and its columns true bins"
            )
        if not np.isfinite(values).all():
            raise InputError("the matrix holds NaN or infinity. Write 0 in the columns that have no events")
        values = without_negatives(values.reshape(shape), axis=(0, 1))
        totals = values.sum(axis=(0, 1))
        if not totals.any():
            raise InputError("the matrix is empty")
        return cls.from_probabilities(values / np.where(totals > 0, totals, 1), true, reco, totals > 0, classes)

    @property
    def probabilities(self) -> Array:
        """[class, reconstructed, true]"""
        return self.histogram.values()

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.histogram.axes[0])

    @property
    def reco_edges(self) -> Array:
        return self.histogram.axes[1].edges

    @property
    def true_edges(self) -> Array:
        return self.histogram.axes[2].edges

    def _moment(self, power: int) -> Array:
        """Of E_reco / E_true at the bins' centres; NaN where the column is not covered."""
        columns = self.probabilities.sum(axis=0)
        ratios = self.histogram.axes[1].centers[:, None] / self.histogram.axes[2].centers
        totals = columns.sum(axis=0)
        return (columns * ratios**power).sum(axis=0) / np.where(totals > 0, totals, np.nan)

    @property
    def bias(self) -> Array:
        """The mean of E_reco / E_true − 1 in each true bin."""
        return self._moment(1) - 1

    @property
    def resolution(self) -> Array:
        """The standard deviation of E_reco / E_true in each true bin."""
        return np.sqrt(np.maximum(self._moment(2) - self._moment(1) ** 2, 0))

    def _is_cut_off(self, reco_edges: Array) -> NDArray[np.bool_]:
        """The columns that run into an end of the reconstructed axis, beyond which ``reco_edges`` go on."""
        densities = self.probabilities.sum(axis=0) / np.diff(self.reco_edges)[:, None]
        low, high = self.reco_edges[[0, -1]]
        is_short = [max(reco_edges[0], 0) < low * (1 - 1e-6), reco_edges[-1] > high * (1 + 1e-6)]
        return (densities[[0, -1]][is_short] > _CUT_OFF * densities.max(axis=0)).any(axis=0)

    def _is_worth_slicing(self, true_shares: Array, reco_shares: Array) -> NDArray[np.bool_]:
        """The columns that make up much of a new one, if the new edges cut through them or their reconstructed bins."""
        cuts_reco = (reco_shares > 1e-4).sum(axis=0).max() > 1
        cuts_true = (true_shares > 1e-4).sum(axis=1) > 1
        return (true_shares.max(axis=1) > _NOTABLE_SHARE) & (cuts_true | cuts_reco) & (self.true_edges[:-1] >= 0)

    def on_grid(self, true_edges: Array, reco_edges: Array, at_centers: bool = False) -> "MigrationMatrix":
        """On other bins. A bin that the new edges cut is unfolded, or taken to be flat if it is much the finer.

        A column whose tail is cut off would look sharper than it is, and so counts as not covered.
        """
        is_whole = self.covered & ~self._is_cut_off(reco_edges)
        true_shares = overlaps(self.true_edges, true_edges) * is_whole[:, None] / np.diff(true_edges)
        reco_shares = overlaps(reco_edges, self.reco_edges) / np.diff(self.reco_edges)
        is_sliced, covered = self._is_worth_slicing(true_shares, reco_shares), true_shares.sum(axis=0) > 1 - 1e-4
        values = reco_shares @ self.probabilities @ (true_shares * ~is_sliced[:, None])
        for index in np.flatnonzero(is_sliced):
            slices = np.linspace(self.true_edges[index], self.true_edges[index + 1], SLICES + 1)
            shares = overlaps(slices, true_edges) / np.diff(true_edges)
            for total, column in zip(values, self.probabilities[..., index], strict=True):
                total += sliced_column(column, self.reco_edges, slices, reco_edges).T @ shares
        return self.from_probabilities(values, true_edges, reco_edges, covered, self.classes)

    def fluctuated(self, noise: object) -> None:
        """The events behind a given matrix are not known."""


def without_negatives(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Negative weights can leave a cell below zero. It becomes zero, and the others shrink to keep the sum."""
    kept = np.maximum(values, 0)
    before, after = np.maximum(values.sum(axis, keepdims=True), 0), kept.sum(axis, keepdims=True)
    return kept * np.divide(before, after, out=np.zeros_like(after), where=after > 0)
