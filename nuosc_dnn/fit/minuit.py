"""MIGRAD, the slower and more general minimiser, from iminuit."""

from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.fit.model import Cost, FitModel
from nuosc_dnn.fit.statistic import Objective


def prepared(model: FitModel, objective: Objective, start: Array) -> Any:
    """A Minuit at ``start``, held within that start's mass ordering."""
    from iminuit import Minuit  # it is slow to import, and most runs never need it

    cost = Cost(model, objective)
    minuit = Minuit(cost, start, grad=False if model.custom else cost.gradient, name=model.names)
    lower, upper = objective.lower.copy(), objective.upper.copy()
    dm31 = model.layout.dm31
    if lower[dm31] < 0 < upper[dm31]:
        (lower if start[dm31] > 0 else upper)[dm31] = 0.0
    is_fixed = lower == upper
    minuit.limits = [None if held else (low, high) for low, high, held in zip(lower, upper, is_fixed, strict=True)]
    minuit.fixed = is_fixed
    curvature = np.diag(cost.expansion(start)[2]) + 2 / (0.1 * model.space.steps) ** 2
    minuit.errors = np.sqrt(2 / curvature)
    minuit.tol = 0.01
    return minuit


def lowest_by_migrad(model: FitModel, objective: Objective, starts: Array) -> Any:
    """Run MIGRAD from each start, and give the lowest fit. Of those that are about as low, a valid one wins."""
    fits = [prepared(model, objective, start).migrad() for start in starts]
    return min(fits, key=lambda fit: (np.inf if fit.fval is None else fit.fval) + 1e-3 * (not fit.valid))
