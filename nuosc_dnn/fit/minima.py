"""Global minima of a batch of problems, on threads or on a cluster."""

import warnings
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import NuoscWarning
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.structs import Struct
from nuosc_dnn.experiment.dataset import Dataset, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.descent import State
from nuosc_dnn.fit.kernels import Search, fill_minima
from nuosc_dnn.fit.minuit import lowest_by_migrad
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import Batch, make_batch
from nuosc_dnn.fit.statistic import Objectives
from nuosc_dnn.oscillation.cells import TrueCells
from nuosc_dnn.oscillation.parameters import wrap_phase
from nuosc_dnn.oscillation.physics import STANDARD
from nuosc_dnn.oscillation.table import NONE

# A piece of work has more starts where the response has few entries, so that handing it out costs little beside it.
_STARTS_IN_A_PIECE, _ENTRIES_IN_A_PIECE = (64, 512), 1_000_000
_MOST_NUMBERS_KEPT = 1_000_000  # of the predictions at the starts. To copy more would take as long as to compute them.


class Minima(NamedTuple):
    """For each problem: its lowest χ², where that is, whether the fit converged, and how often χ² was evaluated."""

    chi2: Array
    parameters: Array
    converged: NDArray[np.bool_]
    evaluations: NDArray[np.int64]

    @classmethod
    def joined(cls, pieces: "list[Minima]") -> "Minima":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @classmethod
    def at(cls, point: Array, chi2: float) -> "Minima":
        """One minimum that is known without a fit."""
        return cls(np.array([chi2]), point[None].copy(), np.ones(1, bool), np.zeros(1, np.int64))

    def select(self, chosen: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Minima":
        return Minima._make(array[chosen] for array in self)

    def lower_of(self, other: "Minima") -> "Minima":
        """For each problem, the lower of the two minima. It counts as converged only if both have converged."""
        count = len(self.chi2)
        lower = Minima.joined([self, other]).select(np.arange(count) + count * (other.chi2 < self.chi2))
        return lower._replace(
            converged=self.converged & other.converged, evaluations=self.evaluations + other.evaluations
        )


def _shared_starts(starts: Array, prediction_size: int) -> tuple[NDArray[np.int64], Array]:
    """Number the starts that all problems share, with NONE for the others, and make room for their predictions."""
    is_shared = (starts == starts[:1]).all(axis=(0, 2)) & (len(starts) > 1)
    is_shared &= is_shared.cumsum() * prediction_size <= _MOST_NUMBERS_KEPT
    return np.where(is_shared, is_shared.cumsum() - 1, NONE), np.empty((is_shared.sum(), prediction_size))


def _descended(model: FitModel, batch: Batch) -> tuple[Minima, Array]:
    """The minima that the fast minimiser finds, and for each problem the point where it got stuck, or NaN.

    It cannot see a χ² function of the user's. If there is one, it leaves every problem unconverged.
    """
    count, starts, size = batch.starts.shape
    out = Minima(np.full(count, np.inf), batch.starts[:, 0].copy(), np.zeros(count, bool), np.zeros(count, np.int64))
    stuck = np.full((count, size), np.nan)
    if not model.custom:
        workspace = model.workspace(model.lanes((batch.lower < batch.upper).max(axis=0)))
        rows, predictions = _shared_starts(batch.starts, workspace.prediction_size)
        objectives = Struct(Objectives.of(batch)._replace(predictions=predictions))
        search = Struct(Search(np.ascontiguousarray(batch.starts, float), rows, out, stuck))
        state = Struct(State.sized_for(model.space, starts))
        fill_minima(workspace.layout, objectives, search, workspace.scratch, state)
        workspace.check()
    return out, stuck


def _best_along(model: FitModel, batch: Batch, start: Array, index: int, values: Array) -> Array:
    """Fit from ``start`` with one parameter at each of its ``values``, and give where it ends in the best fit."""
    starts = np.repeat(start[:, None], values.shape[1], axis=1)
    starts[..., index] = np.clip(values, batch.lower[:, index, None], batch.upper[:, index, None])
    if not model.custom:
        return _descended(model, batch._replace(starts=starts))[0].parameters[:, index]
    # MIGRAD is too slow to run from each, so the values are only tried.
    costs = (Cost(model, batch.objective(problem)) for problem in range(len(starts)))
    return np.array([min(points, key=cost)[index] for points, cost in zip(starts, costs, strict=True)])


def with_searched_starts(model: FitModel, batch: Batch) -> Batch:
    """Move the starts into the best valley of each parameter that has many: Δm²31 in each ordering, and Δm²41."""
    is_free, starts, dm31 = batch.lower[0] < batch.upper[0], batch.starts.copy(), model.layout.dm31
    if batch.is_global and is_free[dm31] and len(model.dm31_starts):
        is_as_first = np.sign(starts[0, :, dm31]) == np.sign(starts[0, 0, dm31])
        for chosen in filter(np.any, (is_as_first, ~is_as_first)):
            start = starts[:, chosen.argmax()]
            values = np.hstack([start[:, dm31, None], np.outer(np.sign(start[:, dm31]), model.dm31_starts)])
            starts[:, chosen, dm31] = _best_along(model, batch, start, dm31, values)[:, None]
    for index, parameter in enumerate(model.physics.parameters if batch.is_global else ()):
        if is_free[index] and parameter.is_logarithmic:
            values = np.hstack([starts[:, 0, index, None], np.tile(parameter.starts, (len(starts), 1))])
            starts[:, :, index] = _best_along(model, batch, starts[:, 0], index, values)[:, None]
    return batch._replace(starts=starts, is_global=False)


def solve(model: FitModel, batch: Batch) -> Minima:
    """Minimise a batch on this thread. MIGRAD takes over where the fast minimiser fails, and for a user's own χ²."""
    batch = with_searched_starts(model, batch)
    out, stuck = _descended(model, batch)
    for index in np.flatnonzero(~out.converged):
        is_stuck = not np.isnan(stuck[index]).any()
        starts = np.array([out.parameters[index], stuck[index]]) if is_stuck else batch.starts[index]
        fit = lowest_by_migrad(model, batch.objective(int(index)), starts)
        # Two minimisers that end at the same χ² have converged, even at a kink, where neither can tell by itself.
        out.converged[index] = abs(fit.fval - out.chi2[index]) < 1e-3 or (fit.valid and fit.fval < out.chi2[index])
        if not fit.fval >= out.chi2[index]:
            out.chi2[index], out.parameters[index] = fit.fval, fit.values
    phases = np.flatnonzero(model.space.periods * np.isinf(model.upper))
    out.parameters[:, phases] = wrap_phase(out.parameters[:, phases], model.space.periods[phases])
    return out


def warn_of_failures(converged: NDArray[np.bool_]) -> None:
    if failed := int((~converged).sum()):
        warnings.warn(
            f"{failed} of {converged.size} fits did not converge, even with MIGRAD. "
            "Their χ² is an upper bound, and `converged` marks them.",
            NuoscWarning,
            stacklevel=3,
        )


def minimise(model: FitModel, batch: Batch, compute: Compute | None = None) -> Minima:
    """Minimise a batch in pieces, on threads or on a cluster, and warn of fits that did not converge.

    Each problem is solved from its own starts, so its result depends neither on the others nor on the workers.
    """
    count, starts, _ = batch.starts.shape
    fewest, most = _STARTS_IN_A_PIECE
    in_a_piece = fewest
    if model.physics == STANDARD and model.is_repeatable:  # so no Python runs within a fit
        in_a_piece = min(max(_ENTRIES_IN_A_PIECE // (len(model.layout.strip_rows) + 1), fewest), most)
    size = max(in_a_piece // starts, count // 200, 1)
    pieces = [batch.select(slice(first, first + size)) for first in range(0, count, size)]
    identity = partial(model.identity, batch) if model.is_repeatable else None
    found = Compute.of(compute).map(partial(solve, model), pieces, "Fitting", identity)
    minima = Minima.joined([Minima(*arrays) for arrays in found])
    warn_of_failures(minima.converged)
    return minima


@cache
def load_kernels() -> None:
    """Compile the minimiser or read it from the cache, so that a clock started afterwards times the work alone."""
    edges = np.array([1.0, 2.0])
    dataset = Dataset(TrueCells(edges, ()), (Sample("none", {"energy": edges}, (0, 1), ()),), (1.0, 2.0))
    model = FitModel(Experiment.of("none", (dataset,)))
    solve(model, make_batch(model))
