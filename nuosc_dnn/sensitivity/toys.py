"""Pseudo-experiments, and Feldman–Cousins critical values."""

from collections.abc import Sequence
from functools import partial
from statistics import NormalDist

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Arrays, Compute
from nuosc_dnn.core.result import Result, Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.minima import Minima, solve, warn_of_failures, with_searched_starts
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.fit.problems import make_batch
from nuosc_dnn.oscillation.parameters import NAMES, Quantity, described, label, shown, wrap_phase
from nuosc_dnn.sensitivity.scan import Run, Scan, check_count, parameter_values
from nuosc_dnn.sensitivity.significance import Values, truths_along

MOST_TOYS = 10_000_000

_TOYS_IN_A_PIECE = 25
_FEWEST_IN_THE_TAIL = 10  # a critical value with fewer pseudo-experiments above it is too uncertain to give


def _fit_piece(model: FitModel, tested: str, seed: int, piece: tuple[Array, int, int, int]) -> Arrays:
    """Draw some pseudo-experiments, and fit each twice: with the ``tested`` parameter at its truth, and with it free.

    Each piece has its own random stream, so that toy k is the same whatever the number of toys or of workers.
    """
    truth, point, first, count = piece
    random = np.random.default_rng([seed, point, first])
    # A bin with a saturation counts for less in χ², so it fluctuates as a count that is smaller by that weight would.
    weights = 1 / (1 + model.saturation)
    data = random.poisson(weights * model.expected(truth), (_TOYS_IN_A_PIECE, len(weights)))[:count] / weights
    # A prior stands for another measurement, which fluctuates too.
    widths = np.where(np.isfinite(model.widths), model.widths, 0)
    centers = np.where(widths > 0, model.centers_for(truth, is_stated=False), model.centers_for(truth))
    centers = centers + widths * random.standard_normal((count, len(truth)))
    free = make_batch(model, truth, data=data, centers=centers)
    held = {tested: truth[model.index(tested)]}
    at_truth = solve(model, make_batch(model, truth, data=data, centers=centers, fixed=held, keeps_priors=True))
    free = with_searched_starts(model, free)
    best = solve(model, free._replace(starts=np.concatenate([at_truth.parameters[:, None], free.starts], axis=1)))
    return *best._replace(converged=best.converged & at_truth.converged), np.maximum(at_truth.chi2 - best.chi2, 0)


def _fit_toys(
    model: FitModel, tested: str, truths: Array, toys: int, seed: int, compute: Compute | None
) -> tuple[Minima, Array]:
    check_count("pseudo-experiments", toys * len(truths), most=MOST_TOYS)
    pieces = [
        (truth, point, first, min(_TOYS_IN_A_PIECE, toys - first))
        for point, truth in enumerate(truths)
        for first in range(0, toys, _TOYS_IN_A_PIECE)
    ]
    identity = partial(model.identity, tested, truths, toys, seed) if model.is_repeatable else None
    found = Compute.of(compute).map(partial(_fit_piece, model, tested, seed), pieces, "Pseudo-experiments", identity)
    *minima, delta_chi2 = map(np.concatenate, zip(*found, strict=True))
    warn_of_failures(Minima(*minima).converged)
    return Minima(*minima), delta_chi2


class PseudoExperiments(Scan):
    """The fits that ``pseudo_experiments`` made. It is a ``Scan``, whose ``chi2`` holds the lowest χ² of each.

    Attributes:
        delta_chi2: For each pseudo-experiment, how much higher χ² is at the true δCP than at the best fit.
    """

    delta_chi2: StoredArray

    def tables(self) -> list[Table]:
        truth = self.provenance.settings["truth"]
        rows = []
        for name in (name for name in truth if name in NAMES or np.ptp(self.best_fit[name]) > 0):
            offsets = self.best_fit[name] - truth[name]
            spread = truth[name] + np.percentile(
                wrap_phase(offsets) if described(name).period else offsets, (16, 50, 84)
            )
            rows.append((label(name), *(shown(name, value) for value in (truth[name], *spread))))
        summary = f"Mean χ² {self.chi2.mean():.1f}; {sum(self.converged)} of {len(self.chi2)} converged."
        title = f"Best fits of {len(self.chi2)} pseudo-experiments: {self.experiment}"
        return [Table(title, ("parameter", "truth", "16%", "median", "84%"), rows, [summary, *self.notes])]


def pseudo_experiments(
    experiment: Experiment, toys: int = 1000, *, seed: int = 0, compute: Compute | None = None
) -> PseudoExperiments:
    """Simulate the experiment many times at its true parameters, and fit each simulated set of data.

    The count in each bin is drawn from a Poisson distribution, and the centre of each prior fluctuates by its width.
    The spread of the best fits shows what a real measurement might give.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        toys: The number of pseudo-experiments.
        seed: The seed of the random numbers. The same seed gives the same result.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.pseudo_experiments(nd.load_experiment("dune"), toys=5).best_fit["delta_cp"].shape
    (5,)
    """
    run = Run(experiment.noting(seed=seed))
    minima, delta_chi2 = _fit_toys(run.model, "delta_cp", run.model.nominal[None], toys, seed, compute)
    return PseudoExperiments(**run.fields(minima), delta_chi2=delta_chi2)


class FeldmanCousins(Result):
    """The critical values of Δχ² that ``feldman_cousins`` found.

    Attributes:
        experiment: The name of the experiment.
        parameter: The parameter whose true value varies.
        true_delta_cp: The true values, if that parameter is δCP.
        true_others: The true values, if it is another one.
        levels: The confidence levels.
        critical: As [point, level], the Δχ² below which that share of the pseudo-experiments lies. It is NaN where they
            are too few to tell.
        critical_error: The statistical error of each critical value.
        toys: The number of pseudo-experiments at each true value.
        failed: How many of all pseudo-experiments did not converge.
        seconds: How long the calculation took.
        notes: What a reader should know about how the result came about.
    """

    experiment: str
    parameter: str = "delta_cp"
    true_delta_cp: StoredArray | None = None
    true_others: StoredArray | None = None  # where the parameter is another one
    levels: StoredArray
    critical: StoredArray
    critical_error: StoredArray
    toys: int
    failed: int
    seconds: float
    notes: list[str]

    @property
    def true_values(self) -> Array:
        """The true values of ``parameter``, whichever that is."""
        return getattr(self, "true_delta_cp" if self.parameter == "delta_cp" else "true_others")

    @property
    def wilks(self) -> Array:
        """The critical values of a χ² distribution with one degree of freedom."""
        return np.array([NormalDist().inv_cdf((1 + level) / 2) ** 2 for level in self.levels])

    def tables(self) -> list[Table]:
        rows = [
            [
                shown(self.parameter, value),
                *(f"{x:.2f} ± {e:.2f}" if x == x else "too few toys" for x, e in zip(*row, strict=True)),
            ]
            for value, *row in zip(self.true_values, self.critical, self.critical_error, strict=True)
        ]
        rows.append(["Wilks", *(f"{value:.2f}" for value in self.wilks)])
        header = (f"true {label(self.parameter)}", *(f"{level:.2%}" for level in self.levels))
        summary = f"{self.toys} toys at each point; {self.failed} in all did not converge."
        return [
            Table(
                f"Critical Δχ² for {described(self.parameter).symbol or self.parameter}: {self.experiment}",
                header,
                rows,
                [summary, *self.notes],
            )
        ]


def feldman_cousins(
    experiment: Experiment,
    toys: int = 1000,
    *,
    parameter: str = "delta_cp",
    points: int = 9,
    values: Values | None = None,
    levels: Sequence[float] = (0.6827, 0.9, 0.9545),
    seed: int = 0,
    compute: Compute | None = None,
) -> FeldmanCousins:
    """Find the critical values of Δχ² from pseudo-experiments (Feldman and Cousins, 1998).

    At each true value, they are the quantiles of χ²(true value) − χ²(best value). Use them where Δχ² does not follow a
    χ² distribution, as for δCP. A level that has too few pseudo-experiments above it gives NaN.

    Args:
        experiment: The experiment. The other parameters keep its true values.
        toys: The number of pseudo-experiments at each true value.
        parameter: The parameter whose true value is varied. If it belongs to new physics, it is set free.
        points: The number of true values of a phase, evenly spaced around the circle.
        values: The true values to use instead. They are required for a parameter that is not a phase.
        levels: The confidence levels, between 0 and 1.
        seed: The seed of the random numbers. The same seed gives the same result.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.feldman_cousins(nd.load_experiment("dune"), toys=40, values=[0], levels=[0.68]).critical.shape
    (1, 1)
    """
    quantity = Quantity.named(parameter, experiment.truth.physics)
    if quantity.form != "plain" or (values is None and not quantity.parameter.period):
        raise InputError(f"give the true values of {quantity.parameter.name} at which to make pseudo-experiments")
    circle = np.linspace(-0.5, 0.5, check_count("points", points)) * quantity.parameter.period
    tested, true_values = quantity.name, circle if values is None else parameter_values(quantity, values)
    shares = np.array(levels, dtype=float)
    if not ((shares > 0) & (shares < 1)).all():
        raise InputError(f"confidence levels lie between 0 and 1, such as 0.9, not {list(levels)}")
    run = Run(experiment.with_free(tested).noting(seed=seed))
    minima, delta_chi2 = _fit_toys(run.model, tested, truths_along(run.model, tested, true_values), toys, seed, compute)
    binomial = np.sqrt(shares * (1 - shares) / toys)
    bands = np.clip([shares - binomial, shares, shares + binomial], 0, 1)
    low, middle, high = np.quantile(delta_chi2.reshape(len(true_values), toys), bands, axis=1).transpose(0, 2, 1)
    known = np.where((1 - shares) * toys >= _FEWEST_IN_THE_TAIL - 1e-9, 1, np.nan)
    fields = run.fields(minima)
    return FeldmanCousins(
        **{name: fields[name] for name in ("experiment", "seconds", "notes", "provenance")},
        **{"true_delta_cp" if tested == "delta_cp" else "true_others": true_values},
        parameter=tested,
        levels=shares,
        critical=known * middle,
        critical_error=known * (high - low) / 2,
        toys=toys,
        failed=int((~minima.converged).sum()),
    )
