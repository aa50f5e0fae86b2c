"""The four hypotheses that an experiment sets out to exclude."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import MAXIMAL, make_batch


@dataclass(frozen=True)
class Hypothesis:
    """Something that may be true of nature, such as that CP is conserved, as limits on the parameters of a fit."""

    title: str
    against: str  # the true parameter that its curve runs along
    cases: tuple[dict[str, Any], ...]  # keywords of ``make_batch``; the best fitting case counts
    rival: dict[str, Any] = field(default_factory=dict)  # the same for the fit that it is measured against

    def exclusion(
        self,
        model: FitModel,
        truths: Array | None = None,
        exposure: ArrayLike = 1.0,
        compute: Compute | None = None,
        start: Array | None = None,
    ) -> Minima:
        """Δχ² against the hypothesis, for Asimov data at each of ``truths``. A ``start`` replaces the search."""
        data = model.asimov_at(truths)
        batches = (make_batch(model, truths, data=data, exposure=exposure, **case) for case in self.cases)
        if start is not None:
            batches = (batch.starting_at(start, model.first_density) for batch in batches)
        minima = reduce(Minima.lower_of, (minimise(model, batch, compute) for batch in batches))
        if model.is_best_at_truth:
            return minima
        best = minimise(model, make_batch(model, truths, data=data, exposure=exposure, **self.rival), compute)
        return minima._replace(chi2=minima.chi2 - best.chi2, converged=minima.converged & best.converged)


HYPOTHESES = {
    "cp_violation": Hypothesis(
        "CP violation", "delta_cp", ({"fixed": {"delta_cp": 0.0}}, {"fixed": {"delta_cp": np.pi}})
    ),
    "mass_ordering": Hypothesis("Mass ordering", "delta_cp", ({"ordering": "wrong"},), {"ordering": "true"}),
    "octant": Hypothesis("θ23 octant", "theta23", ({"octant": "wrong"},), {"octant": "true"}),
    "non_maximal": Hypothesis("Non-maximal θ23", "theta23", ({"fixed": {"theta23": MAXIMAL}},)),
}


def hypothesis(name: str) -> Hypothesis:
    if name not in HYPOTHESES:
        raise unknown_name("hypothesis", name, HYPOTHESES)
    return HYPOTHESES[name]
