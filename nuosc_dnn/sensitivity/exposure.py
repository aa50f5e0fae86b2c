"""Figures against the exposure, and the exposure that reaches a goal."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.exposure import Stage, known_exposure, staged
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.crossing import first_crossing
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.sensitivity.figures import MOST_EXPOSURE, STANDARD_FIGURES, Exclusion, figure
from nuosc_dnn.sensitivity.scan import check_count

_DEFAULT_SCALES = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.25, 1.5, 2])


class ExposureScan(Result):
    """Figures of merit against exposure, as ``against_exposure`` gives them.

    Attributes:
        experiment: The name of the experiment.
        exposure_scale: Each exposure as a multiple of the experiment's own.
        exposure: Each exposure, or None if the experiment's own is not known.
        exposure_unit: The unit of ``exposure``.
        years: The time at which each is reached, if there is a run plan.
        values: Each figure at each exposure. It is a Δχ², a half-width in radians or eV², or a fraction.
        converged: Whether the fits behind each of those values converged.
        notes: What a reader should know about how the result came about.
    """

    experiment: str
    exposure_scale: StoredArray
    exposure: StoredArray | None
    exposure_unit: str = "kt·MW·yr"
    years: StoredArray | None
    values: dict[str, StoredArray]
    converged: dict[str, list[bool]]
    notes: list[str]

    def tables(self) -> list[Table]:
        axes = {"years": self.years, self.exposure_unit: self.exposure, "× nominal": self.exposure_scale}
        columns = {name: [f"{x:.4g}" for x in values] for name, values in axes.items() if values is not None}
        for name, values in self.values.items():
            marked = zip(figure(name).displayed(values), self.converged[name], strict=True)
            columns[figure(name).title] = [f"{x:#.3g}" + ("" if good else " (not converged)") for x, good in marked]
        return [
            Table(
                f"Against exposure: {self.experiment}",
                list(columns),
                list(zip(*columns.values(), strict=True)),
                self.notes,
            )
        ]


def _read_all(names: Sequence[str], experiment: Experiment) -> tuple[Array, Array]:
    model = FitModel(experiment)
    readings = [figure(name).read(model) for name in names]
    return np.array([each.value for each in readings]), np.array([each.converged for each in readings])


def against_exposure(
    experiment: Experiment,
    figures: Sequence[str] = STANDARD_FIGURES,
    exposures: ArrayLike | None = None,
    *,
    scales: ArrayLike | None = None,
    plan: Sequence[Stage] = (),
    years: ArrayLike | None = None,
    compute: Compute | None = None,
) -> ExposureScan:
    """Compute how figures of merit improve as the experiment gathers more data.

    Give at most one of ``exposures``, ``scales`` and ``plan``. By default there are ten exposures, from 0.05 to 2 times
    the experiment's own. For a profile, a contour or a whole curve at another exposure, use ``Experiment.scaled`` or
    ``staged``.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        figures: The names of the figures of merit, such as ``cp_violation``, ``cp_violation_50%`` or ``dm31``.
        exposures: The exposures, in kt·MW·yr for a beam and in kt·yr for atmospheric neutrinos.
        scales: The exposures as multiples of the experiment's own.
        plan: The stages of a run plan, in their order.
        years: The times since the start of the plan. By default there is about one for each year, and at most 30.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> scan = nd.against_exposure(nd.load_experiment("dune"), ["cp_violation"], scales=[0.5, 1])
    >>> scan.values["cp_violation"].round().tolist()
    [23.0, 39.0]
    """
    names = [figure(name).name for name in ([figures] if isinstance(figures, str) else figures)]
    if (exposures is not None) + (scales is not None) + bool(plan) > 1 or (years is not None and not plan):
        raise InputError("give one of: exposures, scales, or a run plan with its years")
    if plan:
        length = sum(stage.years for stage in plan)
        years = np.linspace(0, length, np.clip(round(length), 2, 30) + 1)[1:] if years is None else np.ravel(years)
        check_count("exposures", len(years), most=1000)
        stages = [staged(experiment, plan, float(each)) for each in years]
        scales = [known_exposure(each) / known_exposure(experiment) for each in stages]
    else:
        if exposures is not None:
            scales = np.divide(exposures, known_exposure(experiment))
        scales = np.ravel(_DEFAULT_SCALES if scales is None else scales)
        check_count("exposures", len(scales), most=1000)
        stages = [experiment.scaled(float(scale)) for scale in scales]
    found = Compute.of(compute).map(partial(_read_all, names), stages, "Exposures")
    values, converged = (np.transpose(each) for each in zip(*found, strict=True))
    return ExposureScan(
        experiment=experiment.name,
        exposure_scale=scales,
        exposure=None if experiment.exposure is None else np.multiply(scales, experiment.exposure),
        exposure_unit=experiment.exposure_unit,
        years=years,
        values=dict(zip(names, values, strict=True)),
        converged=dict(zip(names, converged.tolist(), strict=True)),
        notes=list(experiment.notes),
        provenance=experiment.record(run_plan=[stage.model_dump() for stage in plan]),
    )


class Reach(Result):
    """The exposure that a significance takes, as ``exposure_to_reach`` gives it.

    If no exposure, or no year of the plan, is enough, then ``exposure_scale``, ``exposure`` and ``years`` are None.

    Attributes:
        experiment: The name of the experiment.
        figure: The name of the figure of merit.
        sigma: The significance that was asked for.
        exposure_scale: The exposure as a multiple of the experiment's own.
        exposure: The exposure, if the experiment's own is known.
        exposure_unit: The unit of ``exposure``.
        years: The time that it takes, if there is a run plan.
        reason: Why the significance is not reached, or None if it is.
    """

    experiment: str
    figure: str
    sigma: float
    exposure_scale: float | None = None
    exposure: float | None = None
    exposure_unit: str = "kt·MW·yr"
    years: float | None = None
    reason: str | None = None

    def tables(self) -> list[Table]:
        found = {"years": self.years, self.exposure_unit: self.exposure, "× nominal": self.exposure_scale}
        cells = {name: f"{value:.4g}" for name, value in found.items() if value is not None}
        title = f"{figure(self.figure).title.removesuffix(' [σ]')} at {self.sigma:g}σ: {self.experiment}"
        return [
            Table(title, list(cells), [list(cells.values())] if cells else [], [self.reason] if self.reason else [])
        ]


def exposure_to_reach(experiment: Experiment, name: str, sigma: float, *, plan: Sequence[Stage] = ()) -> Reach:
    """Find the exposure, and with a run plan the year, at which a hypothesis is excluded at a given significance.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        name: A figure of merit that is a Δχ², such as ``cp_violation`` or ``mass_ordering_100%``.
        sigma: The significance to reach, in σ. It is reached where Δχ² equals its square.
        plan: The stages of a run plan. Without one, up to 1000 times the experiment's exposure is tried.

    >>> import nuosc_dnn as nd
    >>> round(nd.exposure_to_reach(nd.load_experiment("dune"), "cp_violation", 5).exposure_scale, 1)
    0.5
    """
    goal = figure(name)
    if not isinstance(goal, Exclusion):
        raise InputError(f"{name} is not a significance. Try cp_violation, cp_violation_50% or mass_ordering_100%")
    if not 0 < sigma < np.inf:
        raise InputError(f"the significance must be positive, not {sigma}")
    years = None
    if plan:
        length = sum(stage.years for stage in plan)

        def progress(time: float) -> float:
            return goal.read(FitModel(staged(experiment, plan, time))).value / sigma**2

        years = first_crossing(progress, plan[0].years, length, growth=2.0)
        scale = years and known_exposure(staged(experiment, plan, years)) / known_exposure(experiment)
        reason = f"Not reached in the {length:g} years of the plan."
    else:
        scale = goal.exposure_for(FitModel(experiment), sigma**2)
        reason = f"Not reached with {MOST_EXPOSURE:g} times the exposure."
    return Reach(
        experiment=experiment.name,
        figure=goal.name,
        sigma=sigma,
        exposure_scale=scale,
        exposure=scale and experiment.exposure and scale * experiment.exposure,
        exposure_unit=experiment.exposure_unit,
        years=years,
        reason=None if scale else reason,
        provenance=experiment.record(run_plan=[stage.model_dump() for stage in plan]),
    )
