"""Making a migration matrix from a table of numbers. Whatever the table leaves open, the user has to state."""

import re
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.events.selection import HIGH_ENERGY
from nuosc_dnn.response.matrix import WIDEST_FACTOR, MigrationMatrix, TrueBins, checked_edges, per_gev

TrueAxis = Literal["x", "y", "rows", "columns"]
Contents = Literal["counts", "density"]

_TRUE = re.compile(r"tru(e|th)|(?<![a-z])(gen|mc)(?![a-z])|generat", re.IGNORECASE)
_RECO = re.compile(r"rec|meas|vis|obs|smear", re.IGNORECASE)


def _true_side(labels: tuple[str, str]) -> int | None:
    """Which axis, 0 or 1, is the true energy according to the axes' titles. It is None if they do not say."""
    first, second = (bool(_TRUE.search(label)) - bool(_RECO.search(label)) for label in labels)
    return None if first == second else int(second > first)


def _sums_to_one(values: Array, axis: int) -> bool:
    """Whether most filled lines along the axis add up to 1 or to 100. Those at the edges lose their tails."""
    sums = values.sum(axis=axis)
    return sums.any() and any(np.isclose(sums[sums != 0], total, rtol=2e-3).mean() > 0.6 for total in (1, 100))


@dataclass(frozen=True)
class MatrixLayout:
    """What the user has stated about a matrix. A histogram's x axis is an array's rows, as in numpy."""

    true_axis: TrueAxis | None = None
    unit: str | None = None
    contents: Contents | None = None
    true_edges: ArrayLike | None = None
    reco_edges: ArrayLike | None = None
    true_bins: TrueBins | None = None

    def true_side(self, evident: int | None) -> int:
        """The axis of the true energy, 0 or 1. ``evident`` is the one that the file suggests, if any."""
        if self.true_axis is None and evident is None:
            raise InputError(
                "nothing says which axis is the true energy. Give true_axis: x or y for a histogram, "
                "rows or columns for an array (numpy.histogram2d(true, reco) makes rows)"
            )
        declared = evident if self.true_axis is None else self.true_axis in ("y", "columns")
        if evident is not None and declared != evident:
            warnings.warn(f"true_axis: {self.true_axis} goes against the matrix's own axes", NuoscWarning, stacklevel=2)
        return int(declared or 0)

    def of_histogram(self, values: Array, edges: tuple[Array, Array], labels: tuple[str, str]) -> MigrationMatrix:
        """Make the matrix from a histogram, whose ``values`` are indexed as [x, y]."""
        side = self.true_side(_true_side(labels))
        units = [self.unit or ("MeV" if "mev" in label.lower() else "GeV") for label in labels]
        if not self.unit and "MeV" in units and not any("gev" in label.lower() for label in labels):
            units = ["MeV", "MeV"]
        in_gev = [each / per_gev(unit) for each, unit in zip(edges, units, strict=True)]
        return self._matrix(values if side else values.T, in_gev[side], in_gev[1 - side])

    def of_array(self, values: Array, true_edges: ArrayLike, reco_edges: ArrayLike) -> MigrationMatrix:
        scale = per_gev(self.unit or "GeV")
        true, reco = checked_edges("true", true_edges) / scale, checked_edges("reconstructed", reco_edges) / scale
        shape = len(reco) - 1, len(true) - 1
        if values.shape not in (shape, shape[::-1]):
            raise InputError(
                f"the matrix has shape {values.shape}, and the edges make {shape[1]} true and {shape[0]} "
                "reconstructed bins. Edges are one more than bins"
            )
        side = self.true_side(None if shape[0] == shape[1] else int(values.shape == shape))
        return self._matrix(values if side else values.T, true, reco)

    def _matrix(self, values: Array, true: Array, reco: Array) -> MigrationMatrix:
        """Make the matrix from ``values`` that are indexed as [reconstructed, true]."""
        MigrationMatrix.from_counts(values, true, reco)  # this refuses NaN and an empty matrix first
        widths = np.diff(reco)[:, None]
        is_normalised = _sums_to_one(values, 0)
        is_density = any(_sums_to_one(values * widths * scale, 0) for scale in (1, 1000))
        if _sums_to_one(values, 1) and not (is_normalised or is_density or self.contents):
            raise InputError(
                "each reconstructed bin adds up to 1, so that this is P(true | reconstructed), or true_axis is the "
                "wrong way round. Give event counts, or P(reconstructed | true)"
            )
        is_evident = is_normalised or is_density or np.allclose(widths, widths[0]) or (values % 1 == 0).all()
        if not (self.contents or is_evident):
            raise InputError(
                "the reconstructed bins differ in width, and the entries may or may not be divided by it. "
                "Give contents: counts (also for probabilities) or density"
            )
        is_divided = self.contents == "density" if self.contents else is_density and not is_normalised
        matrix = MigrationMatrix.from_counts(
            values * widths if is_divided else values, true, reco, true_bins=self.true_bins
        )
        _check_units(matrix)
        return matrix


def _check_units(matrix: MigrationMatrix) -> None:
    filled = matrix.true_edges[1:][matrix.covered]
    if filled.max() > 2 * HIGH_ENERGY and np.median(filled) > HIGH_ENERGY:
        raise InputError(f"the true energies reach {filled.max():g} GeV. If they are in MeV, give unit: MeV")
    if not 1 / WIDEST_FACTOR < (ratio := np.nanmedian(matrix.bias + 1)) < WIDEST_FACTOR:
        raise InputError(f"the reconstructed energy is {ratio:.3g} times the true one. Both axes need the same unit")
