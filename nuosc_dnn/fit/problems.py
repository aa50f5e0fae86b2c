"""A batch is many minimisations, or *problems*: the data that each fits, what it holds fixed, and where it starts."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.statistic import Objective

Side = Literal["both", "true", "wrong"]

MAXIMAL = np.pi / 4
MOST_STARTS = 256  # where the parameters' starts have too many combinations, this many of them are sampled

# νμ disappearance has no slope in θ23 where it is greatest, so fits start at least this far from there, in radians.
_LEAST_OCTANT_OFFSET = 0.04


class Batch(NamedTuple):
    """Problems that are minimised in one call. Each array but ``inverse_widths`` has a row for each problem.

    The first six fields are those of an ``Objective``, and ``starts`` is [problem, start, parameter]. If the batch
    ``is_global``, then each parameter along which χ² has many valleys is first searched for the deepest one.
    """

    data: Array
    exposure: Array
    centers: Array
    inverse_widths: Array
    lower: Array
    upper: Array
    starts: Array
    is_global: bool = True

    def objective(self, index: int) -> Objective:
        rows = self.centers[index], self.inverse_widths, self.lower[index], self.upper[index]
        return Objective(self.data[index], float(self.exposure[index]), *rows)

    def select(self, chosen: slice | ArrayLike) -> "Batch":
        names = "data", "exposure", "centers", "lower", "upper", "starts"
        return self._replace(**{name: getattr(self, name)[chosen] for name in names})

    def starting_at(self, points: Array, shared: int) -> "Batch":
        """The same problems with one start each, for when their minima are known to lie near these points.

        If the points come from a model with other nuisances, only their first ``shared`` parameters are taken.
        """
        starts = self.starts[:, 0].copy()
        known = starts.shape[1] if points.shape[1] == starts.shape[1] else shared
        starts[:, :known] = points[:, :known]
        return self._replace(starts=np.clip(starts, self.lower, self.upper)[:, None].copy(), is_global=False)


def _theta23_starts(theta23: Array, theta13: Array) -> tuple[Array, Array]:
    """Two values of θ23 that give the same νμ disappearance, of which the first is on the side of the true one."""
    middle = np.arcsin(np.sqrt(np.minimum(0.5 / np.cos(theta13) ** 2, 1)))
    offset = np.copysign(np.maximum(np.abs(theta23 - middle), _LEAST_OCTANT_OFFSET), theta23 - middle)
    return middle + offset, middle - offset


def _combinations(counts: Sequence[int], is_phase: Sequence[bool]) -> NDArray[np.int64]:
    """Which of its ``counts`` starts each parameter takes, as [combination, parameter]. Row 0 takes the first of each.

    Where several phases vary, their starts form a checkerboard, and its black squares are enough.
    """
    if math.prod(counts) <= 2 * MOST_STARTS:
        every = np.indices(counts).reshape(len(counts), math.prod(counts)).T
        is_white = (every[:, np.flatnonzero(is_phase)] // 2).sum(axis=1) % 2 * (sum(is_phase) > 1)
        return every[is_white == 0]
    sample = np.random.default_rng(0).integers(counts, size=(MOST_STARTS, len(counts)))
    sample[0] = 0
    return sample


def _held(model: FitModel, centers: Array, truths: Array) -> dict[int, Array]:
    """The values of the parameters whose prior has no width."""
    held = {}
    for index in np.flatnonzero(model.widths == 0).tolist():
        quantity, value = model.quantities[index], centers[:, index]
        if quantity.parameter.name == "dm31":
            value = value + truths[:, model.layout.dm21] * ((quantity.form == "dm32") - model.by_dm32)
        elif quantity.form == "sin2_2":
            value = np.where(truths[:, index] > MAXIMAL, 2 * MAXIMAL - quantity.angle(value), quantity.angle(value))
        elif quantity.form == "sin2_":
            value = quantity.angle(value)
        held[index] = value
    return held


def make_batch(
    model: FitModel,
    truths: Array | None = None,
    *,
    fixed: Mapping[str, ArrayLike] | None = None,
    freed: Collection[str] = (),
    keeps_priors: bool = False,
    data: Array | None = None,
    centers: Array | None = None,
    exposure: ArrayLike = 1.0,
    octant: Side = "both",
    ordering: Side = "both",
) -> Batch:
    """Make problems whose starts cover both octants, both orderings and the circle of each phase, within the bounds.

    ``truths`` are whole parameter vectors, and by default the data are theirs. ``fixed`` gives values by the
    parameters' names. All of these broadcast, to one row for each problem. Parameters that are fixed lose their
    priors, unless the batch ``keeps_priors``. Those that are ``freed`` float without their priors. An ``octant`` or an
    ``ordering`` other than "both" holds the fit on the true or on the wrong side, whatever the user's bounds are.
    """
    index = {name: place for place, name in enumerate(model.names)}
    values = {index[name]: value for name, value in (fixed or {}).items()}
    if data is None:
        data = model.asimov_at(truths)
    truths, data = np.atleast_2d(model.nominal if truths is None else truths, data)
    (count,) = np.broadcast_shapes(*map(np.shape, (exposure, *values.values())), len(truths), len(data))

    def rows(array: Array) -> Array:
        return np.array(np.broadcast_to(array, (count, array.shape[-1])), dtype=float, order="C")

    centers = rows(model.centers_for(truths) if centers is None else centers)
    truths, lower, upper = rows(truths), rows(model.lower), rows(model.upper)
    true, theta23, dm31 = dict(zip(model.physics.names, truths.T, strict=False)), index["theta23"], index["dm31"]
    if octant != "both":
        is_upper = (true["theta23"] > MAXIMAL) == (octant == "true")
        lower[:, theta23], upper[:, theta23] = MAXIMAL * is_upper, MAXIMAL * (1 + is_upper)
    # In the other ordering, this value gives the same νμ disappearance.
    mirrored = np.copysign(2 * true["dm21"] * np.cos(true["theta12"]) ** 2 - true["dm31"], -true["dm31"])
    orderings: Sequence[Array] = {"both": (true["dm31"], mirrored), "true": (true["dm31"],), "wrong": (mirrored,)}[
        ordering
    ]
    if ordering != "both":
        lower[:, dm31], upper[:, dm31] = model.parameters[dm31].bounds
    elif model.lower[dm31] * model.upper[dm31] >= 0:
        orderings = (np.where((true["dm31"] > 0) == (model.upper[dm31] > 0), *orderings),)
    held = {place: value for place, value in _held(model, centers, truths).items() if model.names[place] not in freed}
    if dm31 in held and len(orderings) == 1:
        held[dm31] = np.where(held[dm31] * orderings[0] > 0, held[dm31], mirrored + true["dm31"] - held[dm31])
    for place, parameter in enumerate(model.physics.parameters):
        # The phase of a coupling that is held at zero changes nothing, so it is held too.
        if parameter.phase and place in held and place not in values and not held[place].any():
            held.setdefault(index[parameter.phase], truths[:, index[parameter.phase]])
    for place, value in (held | values).items():
        lower[:, place] = upper[:, place] = value

    choices: dict[int, Sequence[ArrayLike]] = {
        dm31: orderings,
        theta23: _theta23_starts(true["theta23"], true["theta13"]),
    }
    for place, parameter in enumerate(model.physics.parameters):
        if parameter.period:
            choices[place] = [truths[:, place] + turn * parameter.period for turn in (0, 0.5, 0.25, -0.25)]
        elif parameter.starts and not parameter.is_logarithmic:
            choices[place] = [*parameter.starts, truths[:, place]]
    varied = {place: each for place, each in choices.items() if place not in held and place not in values}
    combinations = _combinations(list(map(len, varied.values())), [model.space.periods[each] > 0 for each in varied])
    starts = np.repeat(truths[:, None], len(combinations), axis=1)
    for (place, each), chosen in zip(varied.items(), combinations.T, strict=True):
        starts[:, :, place] = np.transpose(np.broadcast_arrays(*each, truths[:, place]))[:, chosen]
    inverse_widths = model.inverse_widths.copy()
    inverse_widths[[*(() if keeps_priors else values), *(index[name] for name in freed)]] = 0
    exposures = np.array(np.broadcast_to(exposure, count), dtype=float)
    starts = np.clip(starts, lower[:, None], upper[:, None])
    return Batch(rows(data), exposures, centers, inverse_widths, lower, upper, starts)
