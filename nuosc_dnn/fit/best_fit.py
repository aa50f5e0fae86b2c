"""The global best fit, with its errors, its priors and its rivals."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr
from scipy.special import chdtri

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.core.result import Record, Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.intervals import Valley
from nuosc_dnn.fit.minima import Minima, minimise, with_searched_starts
from nuosc_dnn.fit.minuit import prepared
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.problems import Batch, make_batch
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import Quantity, Settings, display_factor, label, shown, wrap_phase

COMPETING = 25.0  # the Δχ² up to which other minima are listed

_AGREEMENT = 0.25  # the fraction by which each side of the profile may differ from the parabolic error
_MOST_PROFILED = 40  # with more free parameters than this, the nuisances are profiled only on request
_SAME_MINIMUM = 0.1  # minima are the same if each oscillation parameter agrees to this fraction of its step


class Prior(Record):
    """A Gaussian prior that entered a fit."""

    quantity: str
    center: float
    width: float
    is_centered_on_truth: bool


class LocalMinimum(Record):
    """One minimum of χ², with its height above the best one."""

    delta_chi2: float
    ordering: str
    octant: str
    best: dict[str, float]  # the values of the oscillation parameters that are free


class Fit(Result):
    """The best fit that ``fit`` found, and what a reader needs to judge it.

    Attributes:
        best: The value of each parameter at the best fit.
        errors: The parabolic error of each parameter, from the Hessian. It is None where the parameter is fixed or the
            data do not depend on it.
        minos: The same as ``intervals``, if they were asked for by this name.
        intervals: The distances down and up to where the profile reaches Δχ² = 1, or where the parameter's range ends.
        not_parabolic: The parameters whose profile contradicts the Hessian. Their error is half the width of the
            interval.
        chi2: χ² at the best fit.
        degrees_of_freedom: The number of degrees of freedom against which to judge that χ².
        valid: Whether the fit converged at the best minimum.
        priors: The priors that the fit used.
        minima: The local minima, beginning with the best one.
        notes: What a reader should know about how the result came about.
    """

    best: dict[str, float]
    errors: dict[str, float | None]
    minos: dict[str, tuple[float, float]]  # the intervals, if they were asked for by this name
    intervals: dict[str, tuple[float, float]] = {}
    not_parabolic: list[str] = []
    chi2: float
    degrees_of_freedom: int
    valid: bool
    priors: list[Prior] = []
    minima: list[LocalMinimum] = []
    notes: list[str]
    _prepare_minuit: Callable[[], Any] | None = PrivateAttr(None)
    _minuit: Any = PrivateAttr(None)

    @property
    def minuit(self) -> Any:
        """An ``iminuit.Minuit`` after MIGRAD and HESSE, for contours, the covariance and further fits.

        >>> import nuosc_dnn as nd
        >>> nd.fit(nd.load_experiment("dune")).minuit.valid
        True
        """
        if self._prepare_minuit is None:
            raise InputError("a fit that was loaded from a file has no Minuit object: fit again")
        if self._minuit is None:
            self._minuit = self._prepare_minuit()
        return self._minuit

    def tables(self) -> list[Table]:
        rows, intervals = [], self.intervals or self.minos
        for name, best in self.best.items():
            factor, error = display_factor(name), self.errors[name]
            parabolic = "–" if error is None or name in self.not_parabolic else f"{error * factor:.3g}"
            profile = " ".join(f"{side * factor:+.3g}" for side in intervals.get(name, ()))
            rows.append([label(name), f"{round(best * factor, 7) + 0:.5g}", parabolic, profile])
        title = f"Best fit: χ² = {self.chi2:.3f} for {self.degrees_of_freedom} degrees of freedom"
        header = ("parameter", "best", "HESSE", "MINOS (Δχ² = 1)")
        tables = [Table(title + ("" if self.valid else ". NOT VALID"), header, rows, self.notes)]
        if self.priors:
            rows = [
                [
                    label(each.quantity),
                    *(f"{number * display_factor(each.quantity):.5g}" for number in (each.center, each.width)),
                    "the assumed truth" if each.is_centered_on_truth else "as given",
                ]
                for each in self.priors
            ]
            tables.append(Table("Gaussian priors", ("quantity", "center", "width", "the center is"), rows))
        if len(self.minima) > 1:
            names = [name for name in self.minima[0].best if name not in ("theta12", "dm21")]
            rows = [
                [
                    each.ordering,
                    each.octant,
                    f"{each.delta_chi2:.2f}",
                    *(shown(name, each.best[name]) for name in names),
                ]
                for each in self.minima
            ]
            tables.append(Table("Competing minima", ("ordering", "octant", "Δχ²", *map(label, names)), rows))
        return tables


def _local_minima(model: FitModel, batch: Batch) -> Minima:
    """Where each start leads, with the lowest first. Of equally low ones, that of the earliest start comes first."""
    starts, dm31 = with_searched_starts(model, batch).starts[0], model.layout.dm31
    if batch.lower[0, dm31] < batch.upper[0, dm31] and not model.custom:
        aliases = np.outer(np.unique(np.sign(starts[:, dm31])), model.dm31_starts).ravel()
        starts = np.vstack([starts, np.tile(starts[0], (len(aliases), 1))])
        starts[len(starts) - len(aliases) :, dm31] = aliases
    each = batch.select(np.zeros(len(starts), int)).starting_at(starts, model.first_density)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NuoscWarning)  # only the best one has to converge
        found = minimise(model, each)
    is_best = found.converged & (found.chi2 < found.chi2.min() + 1e-5)
    return found.select(np.argsort(np.where(is_best, -math.inf, found.chi2), kind="stable"))


def _competing(model: FitModel, found: Minima, indices: NDArray[np.intp]) -> Iterator[LocalMinimum]:
    """The distinct minima that come close, and in any case the best one of each ordering and octant."""
    kept: list[Array] = []
    quadrants = set()
    periods = model.space.periods[indices]
    for chi2, point, converged in zip(found.chi2, found.parameters, found.converged, strict=True):
        values = model.values_at(point)
        ordering, rise = "normal" if values["dm31"] > 0 else "inverted", max(chi2 - found.chi2[0], 0)
        octant = "upper" if values["theta23"] > math.pi / 4 else "lower"
        offsets = np.reshape([(point - other)[indices] for other in kept], (len(kept), len(indices)))
        offsets = np.where(periods > 0, wrap_phase(offsets, periods + (periods == 0)), offsets)
        is_known = (np.abs(offsets) < _SAME_MINIMUM * model.space.steps[indices]).all(axis=1).any()
        if not kept or (converged and not is_known and (rise < COMPETING or (ordering, octant) not in quadrants)):
            kept.append(point)
            quadrants.add((ordering, octant))
            best = {model.names[index]: values[model.names[index]] for index in indices}
            yield LocalMinimum(delta_chi2=rise, ordering=ordering, octant=octant, best=best)


def _with_flat_ones_held(model: FitModel, objective: Objective, best: Array) -> Objective:
    """Hold each parameter that changes nothing, such as δCP at a reactor."""
    cost, lower, upper = Cost(model, objective), objective.lower.copy(), objective.upper.copy()
    lowest, is_curved = cost(best), np.diag(cost.expansion(best)[2]) * model.space.steps**2 > 1e-6
    for index in np.flatnonzero((lower < upper) & ~is_curved):
        step = np.eye(len(best))[index] * model.space.steps[index]
        if max(abs(cost(np.clip(point, lower, upper)) - lowest) for point in (best + step, best - step)) < 1e-7:
            lower[index] = upper[index] = best[index]
    return objective._replace(lower=lower, upper=upper)


def _parabolic_errors(model: FitModel, objective: Objective, best: Array) -> Array:
    """The errors from the Hessian, which is found by differences of the gradient. They are NaN if it has no minimum."""
    cost, free = Cost(model, objective), np.flatnonzero(objective.lower < objective.upper)
    steps, slopes = model.space.steps[free], cost.gradient(best)[free]
    hessian = np.empty((len(free), len(free)))
    for row, index in enumerate(free):
        # The difference is taken away from a kink at zero, and from a bound.
        moved, change = best.copy(), math.copysign(1e-5 * steps[row], best[index])
        change *= 1 if objective.lower[index] <= best[index] + change <= objective.upper[index] else -1
        moved[index] += change
        hessian[row] = (cost.gradient(moved)[free] - slopes) / change * steps * steps[row]
    sizes, directions = np.linalg.eigh((hessian + hessian.T) / 4)
    errors = np.full(len(best), np.nan)
    if (sizes > 0).all():
        errors[free] = steps * np.sqrt(directions**2 @ (1 / sizes))
    return errors


def _priors(model: FitModel, objective: Objective) -> Iterator[Prior]:
    for index in np.flatnonzero(objective.inverse_widths[: model.first_nuisance]):
        stated, center = model.quantities[index].name, objective.centers[index]
        name = stated if index < model.first_density else model.names[index]
        is_assumed = stated not in model.experiment.constraints.centers
        yield Prior(quantity=name, center=center, width=model.widths[index], is_centered_on_truth=is_assumed)


def _minuit_at(model: FitModel, objective: Objective, best: Array) -> Any:
    return prepared(model, objective, best).migrad().hesse()


def rejected_above(degrees_of_freedom: int) -> float:
    """The χ² beyond which a model is rejected at 3σ."""
    return float(chdtri(max(degrees_of_freedom, 1), 0.0027))


def _notes(model: FitModel, priors: list[Prior], contradicted: list[str]) -> Iterator[str]:
    experiment = model.experiment
    yield "Fitted to the given data." if experiment.has_data else "Fitted to Asimov data."
    assumed = [
        each.quantity for each in priors if each.is_centered_on_truth and not each.quantity.startswith("density")
    ]
    if experiment.has_data and assumed:
        yield (
            f"The priors on {', '.join(assumed)} are centred on the assumed truth, which by default is the DUNE TDR's. "
            "To centre one on a measurement, give it as in --prior sin2_2theta13=0.0851+-0.0024."
        )
    for pair in experiment.constraints.external:
        sources = " and ".join(dict.fromkeys(each.source for each in pair))
        yield f"χ² includes a prior on {', '.join(pair[0].quantities)} from {sources}."
    if contradicted:
        yield f"χ² is no parabola in {', '.join(contradicted)}. Quote the interval of the profile."


def fit(experiment: Experiment, *, minos: bool = False, fixed: Settings | None = None) -> Fit:
    """Find the global best fit to the experiment's data, or to Asimov data if it has none.

    The search covers both octants, both orderings, the circle of each phase and a range of Δm²31. Each parabolic error
    is checked against the profile of χ².

    Args:
        experiment: With the data of ``with_data``, the priors of ``with_priors`` and the limits of ``with_bounds``.
        minos: Profile every nuisance parameter, however many there are and however slow χ² is.
        fixed: Values at which to hold parameters, by name.

    >>> import nuosc_dnn as nd
    >>> dune = nd.load_experiment("dune")
    >>> result = nd.fit(dune.with_data(dune.with_truth(dm31=-2.4e-3)))
    >>> round(result.best["dm31"], 6), result.minima[0].ordering
    (-0.0024, 'inverted')
    """
    model, values = FitModel(experiment), experiment.truth.updated(fixed or {}).as_dict()
    held = (Quantity.named(name, model.physics).parameter.name for name in fixed or {})
    problem: dict[str, Any] = {"fixed": {name: values[name] for name in held}, "data": model.observed()}
    for name, value in problem["fixed"].items():
        experiment.constraints.check(name, value)
    batch = make_batch(model, **problem)
    found = _local_minima(model, batch)
    best, chi2 = found.parameters[0], float(found.chi2[0])
    objective = _with_flat_ones_held(model, batch.objective(0), best)
    is_free, parabolic = objective.lower < objective.upper, _parabolic_errors(model, objective, best)
    if model.custom:  # MIGRAD fails on a parameter that changes nothing
        problem["fixed"] = {model.names[index]: best[index] for index in np.flatnonzero(~is_free)}
    valley = Valley(model, best, chi2, problem | {"freed": list(problem["fixed"]), "keeps_priors": True})

    profiles_all = minos or (is_free.sum() <= _MOST_PROFILED and not model.custom)
    errors: dict[str, float | None] = dict.fromkeys(model.names)
    intervals, contradicted = {}, []
    for index in np.flatnonzero(is_free):
        name, error = model.names[index], float(parabolic[index])
        if profiles_all or index < model.first_density:
            ends = valley.ends(name, is_local=bool(index >= model.first_density or model.custom))
            intervals[name] = -ends[0].distance, ends[1].distance
            if any(end.is_open or not abs(end.distance - error) < _AGREEMENT * end.distance for end in ends):
                contradicted.append(name)
                error = (ends[0].distance + ends[1].distance) / 2
        errors[name] = None if math.isnan(error) else error

    priors = list(_priors(model, objective))
    notes = [*_notes(model, priors, contradicted), *model.notes_on_data(best), *experiment.notes]
    degrees_of_freedom = model.fitted_bins - int((is_free & ~model.has_prior).sum())
    if chi2 > rejected_above(degrees_of_freedom):
        notes.insert(0, "THE MODEL DOES NOT DESCRIBE THESE DATA: χ² rejects it at over 3σ, so the errors mean little.")
    result = Fit(
        best=model.values_at(best),
        errors=errors,
        minos={name: ends for name, ends in intervals.items() if minos and name in model.physics.names},
        intervals=intervals,
        not_parabolic=contradicted,
        chi2=chi2,
        degrees_of_freedom=degrees_of_freedom,
        valid=bool(found.converged[0]),
        priors=priors,
        minima=list(_competing(model, found, np.flatnonzero(is_free[: model.first_density]))),
        notes=notes,
        provenance=experiment.record(fixed=dict(fixed or {})),
    )
    result._prepare_minuit = partial(_minuit_at, model, objective, best)
    return result
