"""χ² at given oscillation parameters."""

from collections.abc import Iterable

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import pose
from nuosc_dnn.oscillation.parameters import Parameters, Settings


class Chi2(Result):
    chi2: float
    at: Parameters
    nuisances: dict[str, float]
    converged: bool
    notes: list[str] = []

    def tables(self) -> list[Table]:
        rows = [(name, f"{value:+.4g}") for name, value in self.nuisances.items()]
        title = f"χ² = {self.chi2:.4f}" + ("" if self.converged else " (not converged: an upper bound)")
        return [Table(title, ("nuisance", "value") if rows else (), rows, self.notes)]


def _profiled(model: FitModel, points: list[Parameters], compute: Compute | None = None) -> Minima:
    fixed = np.transpose([model.point(each)[: model.first_nuisance] for each in points])
    return minimise(
        model, pose(model, fixed=dict(zip(model.names, fixed, strict=False)), data=model.observed()), compute
    )


def chi2(experiment: Experiment, at: Settings | Parameters | None = None, *, systematics: bool = True) -> Chi2:
    """χ² at fixed oscillation parameters and nominal density, with the systematics profiled: GLoBES's ``glbChiSys``."""
    model = FitModel(experiment, systematics)
    parameters, first = experiment.truth.updated(at or {}), model.first_nuisance
    minima = _profiled(model, [parameters])
    return Chi2(
        chi2=minima.chi2[0],
        at=parameters,
        nuisances=dict(zip(model.names[first:], minima.parameters[0, first:], strict=True)),
        converged=minima.converged[0],
        notes=model.notes_on_data(minima.parameters[0]),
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
    return _profiled(FitModel(experiment, systematics), parameters, compute).chi2 if parameters else np.empty(0)
