"""The four hypotheses that an experiment sets out to exclude."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import unknown_name
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.problems import MAXIMAL, pose
from nuosc_dnn.oscillation.parameters import DELTA_CP, THETA23


@dataclass(frozen=True)
class Hypothesis:
    title: str
    against: str  # the true parameter that its curve runs along
    cases: tuple[dict[str, Any], ...]  # keywords of ``pose``; the best fitting case counts

    def exclusion(
        self,
        likelihood: Likelihood,
        truths: Array | None = None,
        exposure: ArrayLike = 1.0,
        compute: Compute | None = None,
        start: Array | None = None,
    ) -> Minima:
        """Δχ² against the hypothesis, for Asimov data at each of ``truths``. A ``start`` replaces the search."""
        data = likelihood.expected(likelihood.nominal if truths is None else truths)
        batches = (pose(likelihood, truths, data=data, exposure=exposure, **case) for case in self.cases)
        if start is not None:
            batches = (batch.starting_at(start) for batch in batches)
        return reduce(Minima.lower_of, (minimise(likelihood, batch, compute) for batch in batches))


HYPOTHESES = {
    "cp_violation": Hypothesis("CP violation", "delta_cp", ({"fixed": {DELTA_CP: 0.0}}, {"fixed": {DELTA_CP: np.pi}})),
    "mass_ordering": Hypothesis("Mass ordering", "delta_cp", ({"ordering": "wrong"},)),
    "octant": Hypothesis("θ23 octant", "theta23", ({"octant": "wrong"},)),
    "non_maximal": Hypothesis("Non-maximal θ23", "theta23", ({"fixed": {THETA23: MAXIMAL}},)),
}


def hypothesis(name: str) -> Hypothesis:
    if name not in HYPOTHESES:
        raise unknown_name("hypothesis", name, HYPOTHESES)
    return HYPOTHESES[name]
