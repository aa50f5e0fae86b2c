"""Global minima of a batch of problems, on threads or on a cluster."""

import warnings
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import NuoscWarning
from nuosc_dnn.core.parallel import Compute, fingerprint
from nuosc_dnn.experiment.dataset import Dataset, Sample
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.descent import State
from nuosc_dnn.fit.kernels import fill_minima
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.problems import Batch, pose
from nuosc_dnn.oscillation.cells import TrueCells
from nuosc_dnn.oscillation.parameters import DELTA_CP, wrap_phase

_STARTS_IN_A_PIECE = 64


class Minima(NamedTuple):
    chi2: Array
    parameters: Array
    converged: NDArray[np.bool_]
    evaluations: NDArray[np.int64]

    @classmethod
    def joined(cls, pieces: "list[Minima]") -> "Minima":
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def select(self, chosen: slice | NDArray[np.integer] | NDArray[np.bool_]) -> "Minima":
        return Minima._make(array[chosen] for array in self)

    def lower_of(self, other: "Minima") -> "Minima":
        """For each problem the lower minimum; it counts as converged only if both do."""
        count = len(self.chi2)
        lower = Minima.joined([self, other]).select(np.arange(count) + count * (other.chi2 < self.chi2))
        return lower._replace(
            converged=self.converged & other.converged, evaluations=self.evaluations + other.evaluations
        )


def solve(likelihood: Likelihood, batch: Batch) -> Minima:
    """On this thread. What the fast minimiser leaves unconverged goes to MIGRAD, as does a user's own χ²."""
    count, _, size = batch.starts.shape
    out = Minima(np.full(count, np.inf), batch.starts[:, 0].copy(), np.zeros(count, bool), np.zeros(count, np.int64))
    if not likelihood.custom:
        scratch, state = Scratch.sized_for(likelihood.layout), State.sized_for(size)
        fill_minima(likelihood.layout, batch, likelihood.space, scratch, state, out)
    for index in np.flatnonzero(~out.converged):
        from nuosc_dnn.fit.minuit import lowest_by_migrad

        starts = batch.starts[index] if likelihood.custom else np.vstack([out.parameters[index], batch.starts[index]])
        fit = lowest_by_migrad(likelihood, batch.objective(int(index)), starts)
        # Two minimisers that end at the same χ² have converged, even at a kink, where neither can tell by itself.
        out.converged[index] = abs(fit.fval - out.chi2[index]) < 1e-3 or (fit.valid and fit.fval < out.chi2[index])
        if not fit.fval >= out.chi2[index]:
            out.chi2[index], out.parameters[index] = fit.fval, fit.values
    out.parameters[:, DELTA_CP] = wrap_phase(out.parameters[:, DELTA_CP])
    return out


def warn_of_failures(converged: NDArray[np.bool_]) -> None:
    if failed := int((~converged).sum()):
        warnings.warn(
            f"{failed} of {converged.size} fits did not converge, even with MIGRAD. "
            "Their χ² is an upper bound, and `converged` marks them.",
            NuoscWarning,
            stacklevel=3,
        )


def minimise(likelihood: Likelihood, batch: Batch, compute: Compute | None = None) -> Minima:
    """Each problem is solved by itself from its own starts, so neither their order nor the workers can matter."""
    count, starts, _ = batch.starts.shape
    size = max(_STARTS_IN_A_PIECE // starts, count // 200, 1)
    pieces = [batch.select(slice(first, first + size)) for first in range(0, count, size)]
    identity = None if likelihood.custom else lambda: fingerprint(likelihood.layout, batch)
    found = Compute.of(compute).map(partial(solve, likelihood), pieces, "Fitting", identity)
    minima = Minima.joined([Minima(*arrays) for arrays in found])
    warn_of_failures(minima.converged)
    return minima


@cache
def load_kernels() -> None:
    """Compile the minimiser or read it from the cache, so that a clock started afterwards times the work alone."""
    edges = np.array([1.0, 2.0])
    dataset = Dataset(TrueCells(edges, ()), (Sample("none", {"energy": edges}, (0, 1), ()),), (1.0, 2.0))
    likelihood = Likelihood(Experiment.of("none", (dataset,)))
    solve(likelihood, pose(likelihood))
