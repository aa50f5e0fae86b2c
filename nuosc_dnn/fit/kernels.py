"""The compiled entry points of the fit."""

import math
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call_kernel, inline, kernel
from nuosc_dnn.fit.descent import BESIDE_KINK, CONVERGED, FAILED, MARGIN, Space, State, descend
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.statistic import Objective

_TIE = 1e-5  # within this, the earlier start wins, so that exact degeneracies resolve alike on every machine


@kernel
def fill_expected(layout: Layout, objective: Objective, points: Array, scratch: Scratch, out: Array) -> None:
    gradient, curvature = np.empty(0), np.empty((0, 0))
    for point in range(len(points)):
        call_kernel(scratch.evaluate, layout, objective, points[point], scratch, gradient, curvature)
        _copy(scratch.expected, out[point])


@inline
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inline
def _prepare(
    dm31: int, batch: Any, problem: int, given: Space, start: Array, objective: Objective, space: Space
) -> None:
    """Hold the fit in its start's mass ordering, and size the steps for that start."""
    lower, upper = batch.lower[problem, dm31], batch.upper[problem, dm31]
    if lower < 0.0 < upper:
        objective.lower[dm31], objective.upper[dm31] = (0.0, upper) if start[dm31] > 0.0 else (lower, 0.0)
    for index in range(len(start)):
        space.steps[index] = max(given.steps[index], 0.1 * given.is_logarithmic[index] * abs(start[index]))


@kernel
def fill_minima(
    layout: Layout, batch: Any, given: Space, scratch: Scratch, state: State, out: Any, stuck: Array
) -> None:
    """For each problem of the batch, the lowest of the minima reached from its starts.

    ``stuck`` gets the lowest point at which a descent failed, if any did.
    """
    _, count, size = batch.starts.shape
    known, depths = np.empty((count, size)), np.empty(count)
    space = Space(given.steps.copy(), given.has_kink, given.periods, given.is_logarithmic)
    for problem in range(len(batch.data)):
        lower, upper = batch.lower[problem].copy(), batch.upper[problem].copy()
        objective = Objective(
            batch.data[problem], batch.exposure[problem], batch.centers[problem], batch.inverse_widths, lower, upper
        )
        lowest, converged, unresolved, found = math.inf, False, math.inf, 0
        for attempt in range(count + count * size):
            # After the starts, each close rival is tried on the other side of each kink: both sides can hold a minimum.
            rival, kink = divmod(attempt - count, size)
            if rival >= found:
                break
            if rival < 0:
                _copy(batch.starts[problem, attempt], state.trial)
            elif space.has_kink[kink] and abs(known[rival, kink]) > BESIDE_KINK and depths[rival] < lowest + MARGIN:
                _copy(known[rival], state.trial)
                state.trial[kink] = min(max(-state.trial[kink], lower[kink]), upper[kink])
            else:
                continue
            _prepare(layout.dm31, batch, problem, given, state.trial, objective, space)
            chi2, ending, evaluations = descend(layout, objective, space, scratch, state, lowest, known[:found])
            out.evaluations[problem] += evaluations
            if ending == CONVERGED and (rival < 0 or chi2 < depths[rival]):
                place, found = (found, found + 1) if rival < 0 else (rival, found)
                _copy(state.x, known[place])
                depths[place] = chi2
            if ending == FAILED and chi2 < unresolved:
                unresolved = chi2
                _copy(state.x, stuck[problem])
            if chi2 < lowest - _TIE or attempt == 0 or (chi2 < lowest + _TIE and ending == CONVERGED and not converged):
                lowest, converged = chi2, ending == CONVERGED
                _copy(state.x, out.parameters[problem])
        out.chi2[problem] = lowest
        # A start that failed close above the best one might have ended below it.
        out.converged[problem] = converged and not lowest + 1e-3 < unresolved < lowest + MARGIN
