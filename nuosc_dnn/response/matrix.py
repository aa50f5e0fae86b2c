"""A migration matrix: P(class, reconstructed bin | true bin)."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.response.histograms import column_quantiles, overlaps, without_negatives
from nuosc_dnn.response.unfolding import SLICES, between_centers, sliced_column

TrueBins = Literal["events", "centres"]

ALL = ("all",)  # the classes of a response that has none
MOST_CELLS = 50_000_000
WIDEST_FACTOR = 30  # between typical reconstructed and true energies; beyond it, their units differ
_NOTABLE_SHARE = 0.3
_CUT_OFF = 0.1  # of the peak; a Gaussian that ends there has lost 1.6%
_PER_GEV = {"gev": 1, "mev": 1000}


def per_gev(unit: str) -> int:
    """How many of a user's unit of energy make one GeV."""
    if unit.lower() not in _PER_GEV:
        raise unknown_name("unit", unit, ("GeV", "MeV"))
    return _PER_GEV[unit.lower()]


def checked_edges(name: str, values: ArrayLike) -> Array:
    try:
        edges = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        edges = np.zeros(0)
    if edges.ndim != 1 or len(edges) < 2 or not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError(f"the {name} bin edges must be two or more finite numbers that rise")
    return edges


@dataclass(frozen=True, eq=False)
class MigrationMatrix:
    """P(class, reconstructed bin | true bin). Make one with ``from_counts``, or with ``Response.matrix``.

    Args:
        probabilities: As [class, reconstructed, true]. What a column lacks of 1 is lost, or lies off the axis.
        true_edges: The edges of the true bins, in GeV.
        reco_edges: The edges of the reconstructed bins, in GeV.
        covered: Which columns are known. At the other true energies, an experiment keeps its own response.
        classes: The names of the event classes.
        true_bins: ``events`` if events fill each true bin, as in a histogram, or ``centres`` if a formula was taken at
            the centre of each. An experiment with finer bins than the matrix needs to know.

    >>> matrix = MigrationMatrix.from_counts([[3, 1], [1, 3]], true_edges=[1, 2, 3], reco_edges=[1, 2, 3])
    >>> matrix.probabilities[0]
    array([[0.75, 0.25],
           [0.25, 0.75]])
    """

    probabilities: Array
    true_edges: Array
    reco_edges: Array
    covered: NDArray[np.bool_]
    classes: tuple[str, ...] = ALL
    true_bins: TrueBins | None = None

    @classmethod
    def from_probabilities(
        cls,
        values: Array,
        true_edges: Array,
        reco_edges: Array,
        covered: Any = True,
        classes: tuple[str, ...] = ALL,
        true_bins: TrueBins | None = None,
    ) -> Self:
        """Make a matrix from probabilities, which are used as they stand. What a column lacks of 1 is lost.

        Args:
            values: The probabilities, as [reconstructed, true] or [class, reconstructed, true].
            true_edges: The edges of the true bins, in GeV.
            reco_edges: The edges of the reconstructed bins, in GeV.
            covered: Which columns are known. By default all are.
            classes: The names of the event classes.
            true_bins: ``events`` or ``centres``, as for the class.

        >>> MigrationMatrix.from_probabilities(np.array([[0.6], [0.3]]), [1, 2], [1, 2, 3]).probabilities.tolist()
        [[[0.6], [0.3]]]
        """
        true, reco = np.asarray(true_edges, float), np.asarray(reco_edges, float)
        whole = np.broadcast_to(values * covered, (len(classes), len(reco) - 1, len(true) - 1))
        return cls(whole, true, reco, np.broadcast_to(covered, len(true) - 1), classes, true_bins)

    @classmethod
    def from_counts(
        cls,
        counts: ArrayLike,
        true_edges: ArrayLike,
        reco_edges: ArrayLike,
        classes: tuple[str, ...] = ALL,
        true_bins: TrueBins | None = None,
    ) -> Self:
        """Make a matrix from a histogram of events. Each column is normalised to 1.

        Args:
            counts: The events, as [reconstructed, true] or [class, reconstructed, true].
            true_edges: The edges of the true bins, in GeV.
            reco_edges: The edges of the reconstructed bins, in GeV.
            classes: The names of the event classes.
            true_bins: ``events`` or ``centres``, as for the class. Whole numbers that add up to different totals in
                the columns are known to be ``events``.

        >>> MigrationMatrix.from_counts([[30, 0], [10, 0]], [1, 2, 3], [1, 2, 3]).covered.tolist()
        [True, False]
        """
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
        if true_bins not in (None, "events", "centres"):
            raise unknown_name("kind of true bins", true_bins, ("events", "centres"))
        is_whole = (values % 1 == 0).all()
        values = without_negatives(values.reshape(shape), axis=(0, 1))
        totals = values.sum(axis=(0, 1))
        if not totals.any():
            raise InputError("the matrix is empty")
        usual = np.median(totals[totals > 0])
        if true_bins is None and is_whole and np.median(np.abs(totals[totals > 0] - usual)) > 0.2 * np.sqrt(usual):
            true_bins = "events"
        return cls.from_probabilities(
            values / np.where(totals > 0, totals, 1), true, reco, totals > 0, classes, true_bins
        )

    @property
    def class_events(self) -> None:
        """The events behind a given matrix are not known."""

    def replica(self, group: int) -> Self:
        """Give the matrix itself, since its Monte Carlo noise is not known. See ``Kernel.replica``.

        Args:
            group: The number of a group of events, which makes no difference here.

        >>> matrix = MigrationMatrix.from_counts([[1]], [1, 2], [1, 2])
        >>> matrix.replica(0) is matrix
        True
        """
        return self

    @property
    def _true_centers(self) -> Array:
        return (self.true_edges[1:] + self.true_edges[:-1]) / 2

    def _moment(self, power: int) -> Array:
        """A moment of E_reco / E_true at the bins' centres; NaN where the column is not covered."""
        columns = self.probabilities.sum(axis=0)
        ratios = (self.reco_edges[1:] + self.reco_edges[:-1])[:, None] / 2 / self._true_centers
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

    def medians(self, true_edges: Array) -> Array:
        """Give the median reconstructed energy at the centre of each true bin, or NaN where it is not known.

        Args:
            true_edges: The edges of the bins of true energy, in GeV.

        >>> matrix = MigrationMatrix.from_counts([[0], [1], [1], [0]], [1, 3], [0, 1, 2, 3, 4])
        >>> matrix.medians(np.array([1.0, 3.0])).tolist()
        [2.0]
        """
        own = column_quantiles(self.probabilities.sum(axis=0), self.reco_edges)
        own[self._is_cut_off(np.array([0, np.inf]))] = np.nan
        return np.interp((true_edges[1:] + true_edges[:-1]) / 2, self._true_centers, own, np.nan, np.nan)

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
        """Give the same migration on other bins.

        A bin that the new edges cut is unfolded, or taken to be flat if it is much finer than the new ones. A column
        whose tail is cut off would look sharper than it is, and so counts as not covered.

        Args:
            true_edges: The new edges of the true bins, in GeV.
            reco_edges: The new edges of the reconstructed bins, in GeV.
            at_centers: It matters only for formulas, and makes no difference here.

        >>> matrix = MigrationMatrix.from_counts([[3, 1], [1, 3]], [1, 2, 3], [1, 2, 3])
        >>> matrix.on_grid(np.array([1.0, 3.0]), np.array([1.0, 2.0, 3.0])).probabilities.tolist()
        [[[0.5], [0.5]]]
        """
        is_whole = self.covered & ~self._is_cut_off(reco_edges)
        true_shares = overlaps(self.true_edges, true_edges) * is_whole[:, None] / np.diff(true_edges)
        reco_shares = overlaps(reco_edges, self.reco_edges) / np.diff(self.reco_edges)
        is_sliced, covered = self._is_worth_slicing(true_shares, reco_shares), true_shares.sum(axis=0) > 1 - 1e-4
        if self.true_bins == "centres" and is_sliced.any():
            columns = self.probabilities[..., is_whole], self.reco_edges, self._true_centers[is_whole]
            values = between_centers(*columns, true_edges, reco_edges)
            return self.from_probabilities(values, true_edges, reco_edges, covered, self.classes, "events")
        values = reco_shares @ self.probabilities @ (true_shares * ~is_sliced[:, None])
        for index in np.flatnonzero(is_sliced):
            slices = np.linspace(self.true_edges[index], self.true_edges[index + 1], SLICES + 1)
            shares = overlaps(slices, true_edges) / np.diff(true_edges)
            for total, column in zip(values, self.probabilities[..., index], strict=True):
                total += sliced_column(column, self.reco_edges, slices, reco_edges).T @ shares
        return self.from_probabilities(values, true_edges, reco_edges, covered, self.classes, self.true_bins)
