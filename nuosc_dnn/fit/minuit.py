"""iminuit over the likelihood."""

import numpy as np
from iminuit import Minuit

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.fit.likelihood import Cost, Likelihood
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.parameters import DM31


def prepared(likelihood: Likelihood, objective: Objective, start: Array) -> Minuit:
    """A Minuit at ``start``, held within that start's mass ordering."""
    cost = Cost(likelihood, objective)
    minuit = Minuit(cost, start, grad=False if likelihood.custom else cost.gradient, name=likelihood.names)
    lower, upper = objective.lower.copy(), objective.upper.copy()
    if lower[DM31] < upper[DM31]:
        lower[DM31], upper[DM31] = (0.0, 1.0) if start[DM31] > 0 else (-1.0, 0.0)
    # Minuit's transformation for a one-sided limit suits numbers near 1, and not splittings in eV².
    upper[:DM31] = np.where(np.isfinite(lower[:DM31]) & np.isinf(upper[:DM31]), 1.0, upper[:DM31])
    is_fixed = lower == upper
    minuit.limits = [None if held else (low, high) for low, high, held in zip(lower, upper, is_fixed, strict=True)]
    minuit.fixed = is_fixed
    curvature = np.diag(cost.expansion(start)[2]) + 2 / (0.1 * likelihood.space.steps) ** 2
    minuit.errors = np.sqrt(2 / curvature)
    minuit.tol = 0.01
    return minuit


def lowest_by_migrad(likelihood: Likelihood, objective: Objective, starts: Array) -> Minuit:
    """MIGRAD from each start. Of minima that agree to MIGRAD's precision, a valid one is preferred."""
    fits = [prepared(likelihood, objective, start).migrad() for start in starts]
    return min(fits, key=lambda fit: (np.inf if fit.fval is None else fit.fval) + 1e-3 * (not fit.valid))
