"""The kernel that takes each problem of a batch from all of its starts to its lowest minimum."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import inline, lean_kernel
from nuosc_dnn.core.structs import copy
from nuosc_dnn.fit.descent import BESIDE_KINK, CONVERGED, FAILED, MARGIN, State, clipped, descend
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.statistic import Objectives
from nuosc_dnn.oscillation.table import NONE

_TIE = 1e-5  # within this, the earlier start wins, so that exact degeneracies resolve alike on every machine


class Search(NamedTuple):
    """Where the descents of each problem start, and where their results go."""

    starts: Array  # [problem, start, parameter]
    predictions: NDArray[np.int64]  # for each start, its row of ``Objectives.predictions``, or NONE
    out: Any  # the ``Minima``
    stuck: Array  # gets the lowest point at which a descent failed, if any did


@inline
def _prepare(dm31: int, lower: Array, upper: Array, start: Array, state: State) -> None:
    """Hold the descent in the mass ordering of its start, and size the steps for that start."""
    copy(lower, state.lower)
    copy(upper, state.upper)
    if lower[dm31] < 0.0 < upper[dm31]:
        (state.lower if start[dm31] > 0.0 else state.upper)[dm31] = 0.0
    for index in range(len(start)):
        proportional = 0.1 * state.space.is_logarithmic[index] * abs(start[index])
        state.inverse_scales[index] = 1.0 / clipped(proportional, state.space.steps[index], math.inf)


@lean_kernel
def fill_minima(layout: Layout, objectives: Objectives, search: Search, scratch: Scratch, state: State) -> None:
    """For each problem, find the lowest of the minima that its starts lead to."""
    out, known, depths, size = search.out, state.minima, state.depths, len(state.x)
    for problem in range(len(search.starts)):
        starts, lower, upper = search.starts[problem], objectives.lower[problem], objectives.upper[problem]
        lowest, converged, unresolved = math.inf, False, math.inf
        found = np.int64(0)  # for a plain 0, numba would compile ``descend`` a second time
        for attempt in range(len(starts) * (1 + size)):
            # Both sides of a kink can hold a minimum. So after the starts, each minimum that rivals the lowest one is
            # tried again on the other side of each kink.
            rival, kink = divmod(attempt - len(starts), size)
            if rival >= found:
                break
            if rival < 0:
                copy(starts[attempt], scratch.x)
            elif (
                state.space.has_kink[kink] and abs(known[rival, kink]) > BESIDE_KINK and depths[rival] < lowest + MARGIN
            ):
                copy(known[rival], scratch.x)
                scratch.x[kink] = clipped(-scratch.x[kink], lower[kink], upper[kink])
            else:
                continue
            _prepare(layout.dm31, lower, upper, scratch.x, state)
            prediction = search.predictions[attempt] if rival < 0 else NONE
            chi2, ending, evaluations = descend(layout, objectives, problem, prediction, scratch, state, lowest, found)
            out.evaluations[problem] += evaluations
            if ending == CONVERGED and (rival < 0 or chi2 < depths[rival]):
                place, found = (found, found + 1) if rival < 0 else (rival, found)
                copy(state.x, known[place])
                depths[place] = chi2
            if ending == FAILED and chi2 < unresolved:
                unresolved = chi2
                copy(state.x, search.stuck[problem])
            if chi2 < lowest - _TIE or attempt == 0 or (chi2 < lowest + _TIE and ending == CONVERGED and not converged):
                lowest, converged = chi2, ending == CONVERGED
                copy(state.x, out.parameters[problem])
        out.chi2[problem] = lowest
        # A start that failed close above the best one might have ended below it.
        out.converged[problem] = converged and not lowest + 1e-3 < unresolved < lowest + MARGIN
