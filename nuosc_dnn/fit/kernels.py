"""The compiled entry points of the fit."""

import math
from typing import Any

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.fit.descent import CONVERGED, FAILED, Space, State, descend
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch, fill_table, predict
from nuosc_dnn.fit.statistic import Objective, evaluate
from nuosc_dnn.oscillation.parameters import DM31

_TIE = 1e-5  # within this, the earlier start wins, so that exact degeneracies resolve alike on every machine


@kernel
def fill_expected(layout: Layout, points: Array, scratch: Scratch, out: Array) -> None:
    for point in range(len(points)):
        fill_table(layout, points[point], scratch)
        for sample in layout.samples:
            predict(layout, sample, points[point], scratch)
            for index in range(sample.bins):
                out[point, sample.first_datum + index] = max(scratch.expected[index], 0.0)


@kernel
def chi2_at(
    layout: Layout, objective: Objective, x: Array, scratch: Scratch, gradient: Array, curvature: Array
) -> float:
    return evaluate(layout, objective, x, scratch, gradient, curvature)


@inline
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def fill_minima(layout: Layout, batch: Any, space: Space, scratch: Scratch, state: State, out: Any) -> None:
    """For each problem of the batch, the lowest of the minima reached from its starts."""
    for problem in range(len(batch.data)):
        lower, upper = batch.lower[problem].copy(), batch.upper[problem].copy()
        objective = Objective(
            batch.data[problem], batch.exposure[problem], batch.centers[problem], batch.inverse_widths, lower, upper
        )
        starts, best = batch.starts[problem], out.parameters[problem]
        lowest, converged, unresolved = math.inf, False, math.inf
        for attempt in range(len(starts) + len(best)):
            # After the starts, the best fit is tried on the other side of each kink: both sides can hold a minimum.
            kink = attempt - len(starts)
            if kink >= 0 and not (space.has_kink[kink] and lower[kink] < upper[kink]):
                continue
            _copy(starts[attempt] if kink < 0 else best, state.trial)
            if kink >= 0:
                state.trial[kink] = -best[kink]
            if batch.lower[problem, DM31] < batch.upper[problem, DM31]:
                lower[DM31], upper[DM31] = (0.0, math.inf) if state.trial[DM31] > 0.0 else (-math.inf, 0.0)
            chi2, ending, evaluations = descend(layout, objective, space, scratch, state, lowest)
            out.evaluations[problem] += evaluations
            if ending == FAILED:
                unresolved = min(unresolved, chi2)
            if chi2 < lowest - _TIE or attempt == 0 or (chi2 < lowest + _TIE and ending == CONVERGED and not converged):
                lowest, converged = chi2, ending == CONVERGED
                _copy(state.x, best)
        out.chi2[problem] = lowest
        # A start that failed close above the best one might have ended below it.
        out.converged[problem] = converged and not lowest + 1e-3 < unresolved < lowest + 1.0
