"""χ² at given oscillation parameters."""

from collections.abc import Iterable

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.likelihood import Likelihood
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.problems import pose
from nuosc_dnn.oscillation.parameters import Parameters, Settings


class Chi2(Result):
    chi2: float
    at: Parameters
    nuisances: dict[str, float]
    converged: bool

    def tables(self) -> list[Table]:
        rows = [(name, f"{value:+.4g}") for name, value in self.nuisances.items()]
        title = f"χ² = {self.chi2:.4f}" + ("" if self.converged else " (not converged: an upper bound)")
        return [Table(title, ("nuisance", "value") if rows else (), rows)]


def _profiled(likelihood: Likelihood, points: list[Parameters], compute: Compute | None = None) -> Minima:
    fixed = np.transpose([likelihood.point(each)[: likelihood.first_nuisance] for each in points])
    return minimise(likelihood, pose(likelihood, fixed=dict(enumerate(fixed)), data=likelihood.observed()), compute)


def chi2(experiment: Experiment, at: Settings | Parameters | None = None, *, systematics: bool = True) -> Chi2:
    """χ² at fixed oscillation parameters and nominal density, with the systematics profiled: GLoBES's ``glbChiSys``."""
    likelihood = Likelihood(experiment, systematics)
    parameters, first = experiment.truth.updated(at or {}), likelihood.first_nuisance
    minima = _profiled(likelihood, [parameters])
    return Chi2(
        chi2=minima.chi2[0],
        at=parameters,
        nuisances=dict(zip(likelihood.names[first:], minima.parameters[0, first:], strict=True)),
        converged=minima.converged[0],
        provenance=experiment.record(with_systematics=systematics),
    )


def chi2_values(
    experiment: Experiment,
    points: Iterable[Settings | Parameters],
    *,
    systematics: bool = True,
    compute: Compute | None = None,
) -> Array:
    """``chi2`` at each point. The experiment is prepared once, which is most of the time of a single call."""
    parameters = [experiment.truth.updated(each) for each in points]
    return _profiled(Likelihood(experiment, systematics), parameters, compute).chi2 if parameters else np.empty(0)
