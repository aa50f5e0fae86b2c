"""Many minimisations side by side: what each one fits, what it holds fixed, and where it starts."""

from collections.abc import Mapping
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import DELTA_CP, DM21, DM31, NAMES, THETA12, THETA13, THETA23

Side = Literal["both", "true", "wrong"]

MAXIMAL = np.pi / 4
_LEAST_OCTANT_OFFSET = 0.04  # from the disappearance's symmetry point, where its gradient vanishes


class Batch(NamedTuple):
    """Each array but ``inverse_widths`` has one entry for each problem. ``starts`` is [problem, start, parameter]."""

    data: Array
    exposure: Array
    centers: Array
    inverse_widths: Array
    lower: Array
    upper: Array
    starts: Array

    def objective(self, index: int) -> Objective:
        rows = self.centers[index], self.inverse_widths, self.lower[index], self.upper[index]
        return Objective(self.data[index], float(self.exposure[index]), *rows)

    def select(self, chosen: slice | ArrayLike) -> "Batch":
        return Batch(*(array if array is self.inverse_widths else array[chosen] for array in self))  # type: ignore[index]

    def starting_at(self, points: Array) -> "Batch":
        """With one start for each problem, for a fit that is known to lie near by."""
        starts = self.starts[:, 0].copy()
        known = starts.shape[1] if points.shape[1] == starts.shape[1] else len(NAMES)  # or the nuisances are others
        starts[:, :known] = points[:, :known]
        return self._replace(starts=np.clip(starts, self.lower, self.upper)[:, None].copy())


def _theta23_starts(truths: Array) -> tuple[Array, Array]:
    """The true side of the point about which νμ disappearance is symmetric, and its mirror image."""
    middle = np.arcsin(np.sqrt(np.minimum(0.5 / np.cos(truths[:, THETA13]) ** 2, 1)))
    offset = truths[:, THETA23] - middle
    offset = np.copysign(np.maximum(np.abs(offset), _LEAST_OCTANT_OFFSET), offset)
    return middle + offset, middle - offset


def _dm31_starts(truths: Array) -> tuple[Array, Array]:
    """The truth, and the value in the other ordering with the same νμ disappearance."""
    solar = truths[:, DM21] * np.cos(truths[:, THETA12]) ** 2
    return truths[:, DM31], np.copysign(2 * solar - truths[:, DM31], -truths[:, DM31])


def pose(
    likelihood: Likelihood,
    truths: Array | None = None,
    *,
    fixed: Mapping[int, ArrayLike] | None = None,
    data: Array | None = None,
    centers: Array | None = None,
    exposure: ArrayLike = 1.0,
    octant: Side = "both",
    ordering: Side = "both",
) -> Batch:
    """Problems that cover both octants, both orderings and the circle of δCP, unless told otherwise.

    ``truths`` are whole parameter vectors; by default the data are theirs, and the priors are centred on them.
    ``fixed`` maps a parameter's index to its value. All of these broadcast, to one row for each problem.
    """
    fixed = fixed or {}
    truths = np.atleast_2d(likelihood.nominal if truths is None else truths)
    data = likelihood.expected(truths) if data is None else np.atleast_2d(data)
    if centers is None:
        centers = truths + (likelihood.centers - likelihood.nominal)
    (count,) = np.broadcast_shapes(*map(np.shape, (exposure, *fixed.values())), len(truths), len(data))

    def rows(array: Array) -> Array:
        return np.array(np.broadcast_to(array, (count, array.shape[-1])), dtype=float, order="C")

    truths, centers, lower, upper = rows(truths), rows(centers), rows(likelihood.lower), rows(likelihood.upper)
    if octant != "both":
        is_upper = (truths[:, THETA23] > MAXIMAL) == (octant == "true")
        lower[is_upper, THETA23] = upper[~is_upper, THETA23] = MAXIMAL
    held = {int(index): centers[:, index] for index in np.flatnonzero(likelihood.widths == 0)}
    right, wrong = _dm31_starts(truths)
    orderings = {"both": (right, wrong), "true": (right,), "wrong": (wrong,)}[ordering]
    if DM31 in held and ordering == "wrong":
        held[DM31] = wrong
    for index, values in (held | dict(fixed)).items():
        lower[:, index] = upper[:, index] = values
    choices: dict[int, tuple[Array, ...]] = {
        DM31: orderings,
        THETA23: _theta23_starts(truths),
        DELTA_CP: tuple(truths[:, DELTA_CP] + turn * np.pi for turn in (0, 1, 0.5, -0.5)),
    }
    varied = {index: values for index, values in choices.items() if index not in held and index not in fixed}
    combinations = list(product(*varied.values()))
    starts = np.repeat(truths[:, None], len(combinations), axis=1)
    for number, values in enumerate(combinations):
        for index, column in zip(varied, values, strict=True):
            starts[:, number, index] = column
    exposures = np.array(np.broadcast_to(exposure, count), dtype=float)
    starts = np.clip(starts, lower[:, None], upper[:, None])
    return Batch(rows(data), exposures, centers, likelihood.inverse_widths, lower, upper, starts)
