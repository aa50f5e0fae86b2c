"""Single fits, with iminuit."""

import math
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PrivateAttr

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.likelihood import Cost, Likelihood
from nuosc_dnn.fit.minima import minimise
from nuosc_dnn.fit.problems import pose
from nuosc_dnn.oscillation.parameters import NAMES, Parameters, Settings, display_factor, label, wrap_phase

if TYPE_CHECKING:
    from iminuit import Minuit


class Fit(Result):
    """``errors`` are HESSE's; None where the parameter is fixed or the data do not depend on it."""

    best: dict[str, float]
    errors: dict[str, float | None]
    minos: dict[str, tuple[float, float]]  # the distances down and up to Δχ² = 1
    chi2: float
    degrees_of_freedom: int
    valid: bool
    notes: list[str]
    _minuit: "Minuit | None" = PrivateAttr(None)

    @property
    def minuit(self) -> "Minuit":
        """For contours, the covariance and further fits."""
        if self._minuit is None:
            raise InputError("a fit that was loaded from a file has no Minuit object: fit again")
        return self._minuit

    def tables(self) -> list[Table]:
        rows = []
        for name, best in self.best.items():
            title, factor = (label(name), display_factor(name)) if name in NAMES else (name, 1.0)
            error = "–" if (hesse := self.errors[name]) is None else f"{hesse * factor:.3g}"
            minos = " ".join(f"{side * factor:+.3g}" for side in self.minos.get(name, ()))
            rows.append([title, f"{round(best * factor, 7) + 0:.5g}", error, minos][: 3 + bool(self.minos)])
        title = f"Best fit: χ² = {self.chi2:.3f} for {self.degrees_of_freedom} degrees of freedom"
        header = ("parameter", "best", "HESSE", "MINOS")[: 3 + bool(self.minos)]
        return [Table(title + ("" if self.valid else ". NOT VALID"), header, rows, self.notes)]


def fit(experiment: Experiment, *, minos: bool = False, fixed: Settings | None = None) -> Fit:
    """The global best fit to the experiment's data, or to Asimov data where it has none; see ``with_data``.

    The search covers both octants, both orderings and the circle of δCP. MIGRAD and HESSE then run from its best point.
    """
    from nuosc_dnn.fit.minuit import prepared

    likelihood = Likelihood(experiment)
    held = experiment.truth.updated(fixed or {}).as_array()
    batch = pose(
        likelihood, fixed={index: held[index] for index in Parameters.indices(fixed or {})}, data=likelihood.observed()
    )
    start, objective = minimise(likelihood, batch).parameters[0], batch.objective(0)
    minuit = prepared(likelihood, objective, start)
    # HESSE fails on a parameter that changes nothing, such as δCP at a reactor.
    cost, steps = Cost(likelihood, objective), np.diag(likelihood.space.steps)
    lowest = cost(start)
    for index in np.flatnonzero(~np.array(minuit.fixed)):
        beside = np.clip([start + steps[index], start - steps[index]], objective.lower, objective.upper)
        minuit.fixed[int(index)] = max(abs(cost(point) - lowest) for point in beside) < 1e-9
    minuit.migrad().hesse()
    free = [name for name in likelihood.names if not minuit.fixed[name]]
    if minos and minuit.valid:
        minuit.minos(*(name for name in free if name in NAMES))
    bins = likelihood.fitted_bins
    best = minuit.values.to_dict()
    data_note = "Fitted to the given data." if experiment.has_data else "Fitted to Asimov data."
    result = Fit(
        best=best | {"delta_cp": wrap_phase(best["delta_cp"])},
        errors={name: minuit.errors[name] if name in free else None for name in likelihood.names},
        minos={name: (found.lower, found.upper) for name, found in minuit.merrors.items() if found.is_valid},
        chi2=minuit.fval,
        degrees_of_freedom=bins - sum(likelihood.widths[likelihood.names.index(name)] == math.inf for name in free),
        valid=minuit.valid,
        notes=[data_note, *experiment.notes],
        provenance=experiment.record(fixed=dict(fixed or {})),
    )
    result._minuit = minuit
    return result
