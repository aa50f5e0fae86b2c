"""The fast minimiser: damped Newton steps within bounds, from one start.

The curvature is Gauss–Newton's, which is exact at a perfect fit. A secant update (Dennis, Gay and Welsch) learns the
rest, which matters where a wrong hypothesis sits at an extreme of sin δCP or sin² 2θ23.
"""

import math
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call_kernel, inline, routine
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch
from nuosc_dnn.fit.statistic import Objective
from nuosc_dnn.oscillation.dual import LANES, aligned, load, store

CONVERGED, OUTRUN, FAILED = range(3)

TOLERANCE = 1e-6  # on the estimated distance to the minimum, in χ²
_TOLERANCE_AT_KINK = 1e-3
_MOST_STEPS = 150
_MEMORY = 15  # steps, after which the correction is learnt anew
_LEAST_DAMPING = 1e-6
BESIDE_KINK = 1e-10
# A start is given up when it would still lose after falling this many times as far as predicted, and a margin more.
_CAUTION, MARGIN = 3.0, 1.0
# It is also given up when its step ends this near a known minimum: in each parameter, and as a share of the fall.
_NEAR, _SAME_VALLEY = 0.15, 0.05


class Space(NamedTuple):
    """The parameters' geometry."""

    steps: Array  # how far each can move before χ² stops being a parabola
    has_kink: Array  # at zero: GLoBES's energy scale interpolates towards one neighbour or the other
    periods: Array  # 0 for all but phases
    is_logarithmic: Array  # so that its step grows with its value


class State(NamedTuple):
    """One thread's working memory. Gradients, curvatures and steps are in units of ``Space.steps``."""

    x: Array
    trial: Array
    gradient: Array
    trial_gradient: Array
    step: Array
    is_free: Array
    residual: Array
    curvature: Array
    trial_curvature: Array
    correction: Array
    factor: Array  # whose rows are padded to whole vectors

    @classmethod
    def sized_for(cls, parameters: int) -> "State":
        factor = aligned(parameters * -(-parameters // LANES)).reshape(parameters, -1)
        return cls._make([*np.zeros((7, parameters)), *np.zeros((3, parameters, parameters)), factor])


@inline
def _evaluate_trial(layout: Layout, objective: Objective, space: Space, scratch: Scratch, state: State) -> float:
    chi2 = call_kernel(
        scratch.evaluate, layout, objective, state.trial, scratch, state.trial_gradient, state.trial_curvature
    )
    for row in range(len(state.x)):
        state.trial_gradient[row] *= space.steps[row]
        for column in range(len(state.x)):
            state.trial_curvature[row, column] *= space.steps[row] * space.steps[column]
    return chi2


@routine
def _accept(state: State) -> None:
    for row in range(len(state.x)):
        state.x[row], state.gradient[row] = state.trial[row], state.trial_gradient[row]
        for column in range(len(state.x)):
            state.curvature[row, column] = state.trial_curvature[row, column]


@routine
def _forget(state: State) -> None:
    for row in range(len(state.x)):
        for column in range(len(state.x)):
            state.correction[row, column] = 0.0


@routine
def _solve(state: State, damping: float) -> float:
    """Newton's step over the free parameters. Returns the predicted fall, or −1 if there is no minimum.

    Elimination begins with the nuisances, most of which do not touch each other.
    """
    factor, step, size = state.factor, state.step, len(state.x)
    for row in range(size):
        for column in range(row + 1):
            entry = state.curvature[row, column] + state.correction[row, column]
            factor[row, column] = entry * state.is_free[row] * state.is_free[column]
        for column in range(row + 1, LANES * (row // LANES + 1)):
            factor[row, column] = 0.0
        factor[row, row] += damping + 1e-13 * state.curvature[row, row] if state.is_free[row] else 1.0
        step[row] = -state.gradient[row] * state.is_free[row]
    fall, blocks = 0.0, factor.shape[1] // LANES
    for last in range(size - 1, -1, -1):
        if not factor[last, last] > 0.0:
            return -1.0
        inverse = factor[last, last] = 1.0 / factor[last, last]
        fall += 0.5 * step[last] ** 2 * inverse
        for row in range(last):
            share = factor[last, row] * inverse
            if share != 0.0:
                step[row] -= share * step[last]
                for block in range(row // LANES + 1):  # what this writes above the diagonal is never read
                    entries = load(factor, row * blocks + block) - share * load(factor, last * blocks + block)
                    store(factor, row * blocks + block, entries)
    for row in range(size):
        for column in range(row):
            step[row] -= factor[row, column] * step[column]
        step[row] *= factor[row, row]
    return fall


@inline
def _longest(step: Array) -> float:
    longest = 0.0
    for each in step:
        longest = max(longest, abs(each))
    return longest


@routine
def _learn(state: State) -> None:
    """Correct the curvature so that it explains how the gradient changed over the last step."""
    size, step, residual = len(state.x), state.step, state.residual
    along = unexplained = 0.0
    for row in range(size):
        change = state.trial_gradient[row] - state.gradient[row]
        residual[row] = change
        for column in range(size):
            known = 0.5 * (state.curvature[row, column] + state.trial_curvature[row, column])
            residual[row] -= (known + state.correction[row, column]) * step[column]
        along += change * step[row]
        unexplained += residual[row] * step[row]
    if along > 0.0:
        for row in range(size):
            y = (state.trial_gradient[row] - state.gradient[row]) / along
            for column in range(size):
                z = (state.trial_gradient[column] - state.gradient[column]) / along
                state.correction[row, column] += residual[row] * z + y * residual[column] - unexplained * y * z


@inline
def _bounds(objective: Objective, space: Space, x: Array, index: int) -> tuple[float, float]:
    """A step ends at a kink."""
    lower, upper = objective.lower[index], objective.upper[index]
    if space.has_kink[index] and lower < upper:
        return (BESIDE_KINK, upper) if x[index] >= 0.0 else (lower, -BESIDE_KINK)
    return lower, upper


@routine
def _choose_free(objective: Objective, space: Space, state: State, may_cross: bool) -> bool:
    """Hold what presses against a bound. Returns whether ``state.trial`` is instead just across a kink."""
    crosses = False
    for index in range(len(state.x)):
        lower, upper = _bounds(objective, space, state.x, index)
        at, slope = state.x[index], state.gradient[index]
        state.is_free[index] = lower < upper and not (at <= lower and slope > 0.0) and not (at >= upper and slope < 0.0)
        state.trial[index] = at
        if may_cross and space.has_kink[index] and lower < upper and not state.is_free[index]:
            state.trial[index], crosses = (-BESIDE_KINK if at >= 0.0 else BESIDE_KINK), True
    return crosses


@routine
def _hold_blocked(objective: Objective, space: Space, state: State) -> bool:
    """Hold what the step would take across the bound that it is at. Returns whether there is any."""
    is_blocked = False
    for index in range(len(state.x)):
        lower, upper = _bounds(objective, space, state.x, index)
        at, step = state.x[index], state.step[index]
        if state.is_free[index] and ((at <= lower and step < 0.0) or (at >= upper and step > 0.0)):
            state.is_free[index], is_blocked = 0.0, True
    return is_blocked


@routine
def _propose(objective: Objective, space: Space, state: State, fall: float, radius: float) -> float:
    """Shorten Newton's step to the radius, and put it into ``state.trial``. Returns the fall that it should bring."""
    damping = _LEAST_DAMPING
    while True:
        if not (fall > TOLERANCE and _hold_blocked(objective, space, state)):
            if not _longest(state.step) > radius:
                break
            damping = max(3.0 * damping, 0.1 * fall / _longest(state.step) ** 2)
        fall = _solve(state, damping)
    # Cutting short only the parameter that meets a bound would leave the valley that the step follows.
    part = 1.0
    for index in range(len(state.x)):
        move = state.step[index] * space.steps[index]
        if move != 0.0:
            room = (objective.upper[index] if move > 0.0 else objective.lower[index]) - state.x[index]
            part = min(part, room / move * (1.0 + 1e-9))
    for index in range(len(state.x)):
        lower, upper = _bounds(objective, space, state.x, index)
        state.trial[index] = min(max(state.x[index] + part * state.step[index] * space.steps[index], lower), upper)
        state.step[index] = (state.trial[index] - state.x[index]) / space.steps[index]
    return part * fall


@routine
def _leads_to(minimum: Array, space: Space, state: State, fall: float) -> bool:
    """Whether Newton's step ends at a minimum that is known, as the curvature measures distances."""
    miss, size = state.residual, len(state.x)
    for index in range(size):
        offset, period = state.x[index] - minimum[index], space.periods[index]
        if period > 0.0:
            offset = (offset + 0.5 * period) % period - 0.5 * period
        miss[index] = offset / space.steps[index] + state.step[index]
        if abs(miss[index]) > _NEAR:
            return False
    rise = 0.0
    for row in range(size):
        for column in range(size):
            rise += 0.5 * miss[row] * state.curvature[row, column] * miss[column]
    return rise < _SAME_VALLEY * min(fall, 10.0)


@routine
def descend(
    layout: Layout, objective: Objective, space: Space, scratch: Scratch, state: State, to_beat: float, known: Array
) -> tuple[float, int, int]:
    """From ``state.trial`` to a minimum in ``state.x``. Returns its χ², how the descent ended, and the evaluations."""
    _forget(state)
    chi2, radius, promised = math.inf, 1.0, 0.0
    is_step, may_cross, is_confirmed = False, True, False
    for evaluations in range(1, _MOST_STEPS + 1):
        trial_chi2 = _evaluate_trial(layout, objective, space, scratch, state)
        length = _longest(state.step)
        if is_step and length < 0.5 and trial_chi2 < chi2 + 1.0 + 10.0 * promised:
            _learn(state)
        elif is_step:
            _forget(state)
        if trial_chi2 < chi2 + 1e-10 or not is_step:
            if is_step:
                radius = min(2.0 * radius, 1.0) if chi2 - trial_chi2 > 0.25 * promised - 1e-10 else 0.5 * length
                may_cross = True
            chi2 = trial_chi2
            _accept(state)
        else:
            radius = 0.3 * length
        if _choose_free(objective, space, state, may_cross):
            is_step = may_cross = False
            continue
        tolerance = TOLERANCE + 1e-9 * chi2
        fall = _solve(state, _LEAST_DAMPING)
        # A correction that is wrong can fake a minimum, so the first one that it finds is checked without it.
        is_doubted = 0.0 <= fall < tolerance and not is_confirmed
        if fall < 0.0 or is_doubted or evaluations % _MEMORY == 0:
            _forget(state)
            fall = _solve(state, _LEAST_DAMPING)
            tolerance, is_confirmed = (100.0 * tolerance, True) if is_doubted else (tolerance, is_confirmed)
        if not (fall >= 0.0 and chi2 < math.inf):
            return chi2, FAILED, evaluations
        if fall < tolerance:
            return chi2, CONVERGED, evaluations
        if radius < 1e-7:
            return chi2, CONVERGED if fall < _TOLERANCE_AT_KINK else FAILED, evaluations
        if evaluations > 1 and chi2 - _CAUTION * fall - MARGIN > to_beat:
            return chi2, OUTRUN, evaluations
        for minimum in known:
            if chi2 > to_beat and _leads_to(minimum, space, state, fall):
                return chi2, OUTRUN, evaluations
        promised, is_step = _propose(objective, space, state, fall, radius), True
    return chi2, FAILED, _MOST_STEPS
