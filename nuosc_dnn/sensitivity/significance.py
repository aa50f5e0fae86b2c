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
    """``fraction_above`` holds the fractions of δCP above 3σ and 5σ, where the scan is fine enough to tell."""

    hypothesis: str
    true_delta_cp: StoredArray | None = None
    true_theta23: StoredArray | None = None
    fraction_above: dict[int, float] = {}

    @property
    def parameter(self) -> str:
        return HYPOTHESES[self.hypothesis].against

    @property
    def true_values(self) -> Array:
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
    """The share of an even grid's range where √Δχ², joined by straight lines, exceeds ``sigma``."""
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
    """The curve of ``cp_violation``, ``mass_ordering``, ``octant`` or ``non_maximal``, for Asimov data."""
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
    """Δχ² against the better of δCP = 0 and π, for true δCP from −π to π or at ``values``."""
    return significance(experiment, "cp_violation", points, values, compute)


def mass_ordering(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Δχ² against the wrong mass ordering, for true δCP from −π to π or at ``values``."""
    return significance(experiment, "mass_ordering", points, values, compute)


def octant(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Δχ² against the wrong octant, 45° included, for true θ23 from 39° to 51° or at ``values``."""
    return significance(experiment, "octant", points, values, compute)


def non_maximal(
    experiment: Experiment, points: int = 37, *, values: Values | None = None, compute: Compute | None = None
) -> Significance:
    """Δχ² against θ23 = 45°, for true θ23 from 39° to 51° or at ``values``."""
    return significance(experiment, "non_maximal", points, values, compute)
