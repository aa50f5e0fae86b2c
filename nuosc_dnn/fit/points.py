"""χ² at given oscillation parameters."""

from collections.abc import Iterable

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.minima import Minima, minimise
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.oscillation.parameters import Parameters, Settings


class Chi2(Result):
    """χ² at one point in the oscillation parameters, as ``chi2`` gives it.

    Attributes:
        chi2: The value of χ².
        at: The oscillation parameters.
        nuisances: The fitted value of each nuisance parameter.
        converged: Whether the fit of the nuisance parameters converged.
        notes: What a reader should know about how the result came about.
    """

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
        model, make_batch(model, fixed=dict(zip(model.names, fixed, strict=False)), data=model.observed()), compute
    )


def chi2(experiment: Experiment, at: Settings | Parameters | None = None, *, systematics: bool = True) -> Chi2:
    """Compute χ² at one point in the oscillation parameters, as GLoBES's ``glbChiSys`` does.

    Only the nuisance parameters of the systematics are fitted. The oscillation parameters stay fixed, and the matter
    density keeps its nominal value. An experiment without data uses Asimov data, which are the events expected at the
    truth, with no fluctuations.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        at: Oscillation parameters that differ from the truth, such as ``{"delta_cp": 0}``.
        systematics: Whether the systematic uncertainties are on. If False, each rule uses the χ² that its definition
            gives for systematics off.

    >>> import nuosc_dnn as nd
    >>> round(nd.chi2(nd.load_experiment("dune"), {"delta_cp": 0}).chi2)
    89
    """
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
    """Compute ``chi2`` at many points. This is faster than a loop, because the experiment is prepared only once.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        points: For each point, the oscillation parameters that differ from the truth.
        systematics: Whether the systematic uncertainties are on. If False, each rule uses the χ² that its definition
            gives for systematics off.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    Returns:
        An array with the χ² of each point.

    >>> import nuosc_dnn as nd
    >>> nd.chi2_values(nd.load_experiment("dune"), [{"delta_cp": 0}, {"delta_cp": "-45deg"}]).round().tolist()
    [89.0, 17.0]
    """
    parameters = [experiment.truth.updated(each) for each in points]
    return _profiled(FitModel(experiment, systematics), parameters, compute).chi2 if parameters else np.empty(0)
