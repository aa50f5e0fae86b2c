"""How strongly a hypothesis is excluded, against the true δCP or θ23."""

from collections.abc import Sequence

import numpy as np

from nuosc_dnn.core.arrays import Array, StoredArray
from nuosc_dnn.core.parallel import Compute
from nuosc_dnn.core.result import Table
from nuosc_dnn.experiment.model import Experiment
from nuosc_dnn.fit.model import FitModel
from nuosc_dnn.oscillation.parameters import Quantity, label, shown
from nuosc_dnn.sensitivity.hypotheses import HYPOTHESES, hypothesis
from nuosc_dnn.sensitivity.scan import Run, Scan, check_count, parameter_values

_RANGES = {"delta_cp": (-np.pi, np.pi), "theta23": (np.radians(39), np.radians(51))}
_FEWEST_POINTS_FOR_FRACTIONS = 19
_SHOWN = ("theta23", "delta_cp", "dm31")

Values = Sequence[float | str] | Array


class Significance(Scan):
    """How well a hypothesis is excluded at each true value of δCP or θ23.

    This is the ``Scan`` that ``cp_violation``, ``mass_ordering``, ``octant`` and ``non_maximal`` give. Its ``chi2``
    holds the Δχ², and ``significance`` the square root of that.

    Attributes:
        hypothesis: Which of those four tests was made.
        true_delta_cp: The true values of δCP in radians, if that is what varies.
        true_theta23: The true values of θ23 in radians, if that is what varies.
        fraction_above: The fractions of δCP above 3σ and 5σ, under the keys 3 and 5, if the scan is fine enough to
            tell.
    """

    hypothesis: str
    true_delta_cp: StoredArray | None = None
    true_theta23: StoredArray | None = None
    fraction_above: dict[int, float] = {}

    @property
    def parameter(self) -> str:
        """The name of the parameter whose true value varies."""
        return HYPOTHESES[self.hypothesis].against

    @property
    def true_values(self) -> Array:
        """The true value of that parameter at each point, in radians."""
        return getattr(self, f"true_{self.parameter}")

    def tables(self) -> list[Table]:
        header = (f"true {label(self.parameter)}", "Δχ²", "σ", *(f"fit {label(name)}" for name in _SHOWN), "converged")
        rows = [
            (shown(self.parameter, value), f"{chi2:.3f}", f"{chi2**0.5:.2f}", *self.best_fit_cells(point, _SHOWN))
            for point, (value, chi2) in enumerate(zip(self.true_values, self.chi2, strict=True))
        ]
        fractions = [f"Above {sigma}σ for {fraction:.1%} of δCP." for sigma, fraction in self.fraction_above.items()]
        return [Table(f"{HYPOTHESES[self.hypothesis].title}: {self.experiment}", header, rows, fractions + self.notes)]


def fraction_above(chi2: Array, sigma: float) -> float:
    """The fraction of a curve that lies above ``sigma``, if √Δχ² is straight between its evenly spaced points."""
    roots = np.sqrt(np.maximum(chi2, 0))
    low, high = np.minimum(roots[1:], roots[:-1]), np.maximum(roots[1:], roots[:-1])
    return float(np.clip((high - sigma) / np.maximum(high - low, 1e-300), 0, 1).mean())


def truths_along(model: FitModel, parameter: str, values: Array) -> Array:
    truths = np.tile(model.nominal, (len(values), 1))
    truths[:, model.index(parameter)] = values
    return truths


def significance(
    experiment: Experiment, name: str, points: int = 37, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Compute the curve of ``cp_violation``, ``mass_ordering``, ``octant`` or ``non_maximal``, by its name."""
    tested = hypothesis(name)
    if values is None:
        true_values = np.linspace(*_RANGES[tested.against], check_count("points", points, 2))
    else:
        true_values = parameter_values(Quantity.named(tested.against, experiment.truth.physics), values)
    run = Run(experiment)
    minima = tested.exclusion(run.model, truths_along(run.model, tested.against, true_values), compute=compute)
    has_fractions = tested.against == "delta_cp" and values is None and points >= _FEWEST_POINTS_FOR_FRACTIONS
    return Significance(
        **run.fields(minima),
        **{f"true_{tested.against}": true_values},
        hypothesis=name,
        fraction_above={sigma: fraction_above(minima.chi2, sigma) for sigma in (3, 5) if has_fractions},
    )


def cp_violation(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Compute how well the experiment can show that CP is violated, for each true value of δCP.

    Δχ² is the lower of χ²(δCP = 0) and χ²(δCP = π), fitted to the events expected at the true value. The expected
    significance, in σ, is √Δχ².

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        points: The number of true values of δCP, evenly spaced from −π to π.
        values: The true values to use instead, in radians or as text such as ``"-90deg"``.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.cp_violation(nd.load_experiment("dune"), values=["-90deg", 0]).significance.round().tolist()
    [6.0, 0.0]
    """
    return significance(experiment, "cp_violation", points, values, compute)


def mass_ordering(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Compute how well the experiment can exclude the wrong mass ordering, for each true value of δCP.

    Δχ² is that of the best fit in the wrong ordering to the events expected in the true one.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        points: The number of true values of δCP, evenly spaced from −π to π.
        values: The true values to use instead, in radians or as text such as ``"-90deg"``.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.mass_ordering(nd.load_experiment("dune"), values=["90deg"]).significance.round().tolist()
    [14.0]
    """
    return significance(experiment, "mass_ordering", points, values, compute)


def octant(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Compute how well the experiment can tell on which side of 45° θ23 lies, for each true value of it.

    Δχ² is that of the best fit on the wrong side, which includes 45° itself.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        points: The number of true values of θ23, evenly spaced from 39° to 51°.
        values: The true values to use instead, in radians or as text such as ``"42deg"``.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.octant(nd.load_experiment("dune"), values=["42deg"]).significance.round().tolist()
    [5.0]
    """
    return significance(experiment, "octant", points, values, compute)


def non_maximal(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Compute how well the experiment can exclude maximal mixing, θ23 = 45°, for each true value of θ23.

    Args:
        experiment: The experiment, as ``load_experiment`` gives it.
        points: The number of true values of θ23, evenly spaced from 39° to 51°.
        values: The true values to use instead, in radians or as text such as ``"42deg"``.
        compute: Where the work runs: a ``Compute``, a number of threads or a dask client. By default it uses all cores.

    >>> import nuosc_dnn as nd
    >>> nd.non_maximal(nd.load_experiment("dune"), values=["42deg", "45deg"]).significance.round().tolist()
    [7.0, 0.0]
    """
    return significance(experiment, "non_maximal", points, values, compute)
