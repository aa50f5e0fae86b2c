"""The fast minimiser: damped Newton steps within bounds, from one start.

The curvature is Gauss–Newton's, which is exact at a perfect fit. A secant update (Dennis, Gay and Welsch) learns a
*correction* for the rest, which matters where a wrong hypothesis sits at an extreme of sin δCP or sin² 2θ23. The *fall*
of a step is how much lower χ² should be after it. A step is no longer than a *radius*, which shrinks whenever χ² falls
by much less than that.

Each point is tried in the ``Scratch`` of the evaluation, and is copied to the ``State`` once it is accepted.
"""

import math
from typing import NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.kernels import call_kernel, inline, routine
from nuosc_dnn.core.structs import clear, copy
from nuosc_dnn.fit.layout import Layout
from nuosc_dnn.fit.prediction import Scratch, add_outer, eight_zeros
from nuosc_dnn.fit.statistic import Objectives
from nuosc_dnn.oscillation.dual import LANES, aligned, lanewise, load, padded, store, sum_of_lanes, zero
from nuosc_dnn.oscillation.table import NONE

# How a descent ends. It is outrun when it is given up because another start has found a minimum at least as low.
CONVERGED, OUTRUN, FAILED = range(3)

TOLERANCE = 1e-6  # on the estimated distance to the minimum, in χ²
_TOLERANCE_AT_KINK = 1e-3
_MOST_STEPS = 150
_MEMORY = 15  # the number of steps after which the correction is learnt anew
_LEAST_DAMPING = 1e-6
_AIM = 0.98  # a step that has to be shortened aims at this fraction of the radius
BESIDE_KINK = 1e-10  # how near a parameter comes to its kink, where χ² has no derivative
# A start is given up when it would still lose after falling this many times as far as predicted, and a margin more.
_CAUTION, MARGIN = 3.0, 1.0
# It is also given up when its step ends this near a known minimum: in each parameter, and as a share of the fall.
_NEAR, _SAME_VALLEY = 0.15, 0.05


class Space(NamedTuple):
    """What the minimiser must know about each parameter."""

    steps: Array  # how far each can move before χ² stops being a parabola
    has_kink: Array  # at zero, where GLoBES's energy scale turns from one neighbouring bin to the other
    periods: Array  # 0 for all but phases
    is_logarithmic: Array  # if so, its step grows with its value


class State(NamedTuple):
    """One thread's memory for descents. Vectors, and the rows of matrices, are padded to whole SIMD vectors."""

    space: Space
    x: Array  # the lowest point so far
    gradient: Array
    step: Array
    change: Array  # of the gradient over the last step
    residual: Array  # what the curvature does not explain of that change; and room for other sums in between
    is_free: Array  # 1 for each parameter that this step may move
    inverse_pivots: Array  # of the last solve
    inverse_scales: Array  # a step times these is in the units that the radius has
    lower: Array  # the bounds of this descent
    upper: Array
    curvature: Array
    correction: Array
    reduced: Array  # the equations for a step, as they are being solved
    shares: Array  # the same, with each row divided by its pivot
    tile: Array  # room for eight vectors
    minima: Array  # that earlier starts of this problem have reached
    depths: Array  # the χ² of each

    @classmethod
    def sized_for(cls, space: Space, starts: int) -> "State":
        size = len(space.steps)
        memory = padded(10 + 4 * size, size)
        x, *vectors = memory[:10]
        matrices = memory[10:].reshape(4, size, -1)
        known = np.zeros((starts, size)), np.zeros(starts)
        return cls._make([space, x[:size], *vectors, *matrices, aligned(LANES), *known])


@inline
def clipped(number: float, lower: float, upper: float) -> float:
    return lower if number < lower else upper if number > upper else number


@routine
def _solve(state: State, damping: float) -> float:
    """Put Newton's step in the free parameters into the state. Returns its fall, or −1 if there is no minimum.

    This is Gaussian elimination in the lower triangle, from the last row to the first. The rows are taken in panels of
    eight, and all that the rows below a panel do to it is summed at once. What lands above the diagonal is never used.
    """
    reduced, shares, step, slopes, size = state.reduced, state.shares, state.step, state.residual, len(state.x)
    blocks, fall = len(step) // LANES, 0.0
    copy(state.gradient, slopes)
    for panel in range(blocks - 1, -1, -1):
        top = panel * LANES
        end = size if panel == blocks - 1 else top + LANES
        for block in range(panel + 1):
            sums = eight_zeros()
            for below in range(end, size):
                sums = add_outer(sums, shares, below * blocks + panel, load(reduced, below * blocks + block))
            store(state.tile, 0, sums)
            for row in range(top, end):
                at = row * blocks + block
                store(reduced, at, load(state.curvature, at) + load(state.correction, at) - load(state.tile, row - top))
        for last in range(end - 1, top - 1, -1):
            inverse, scale, slope = 0.0, state.inverse_scales[last], slopes[last]
            if state.is_free[last]:  # a parameter that is held has no share in the others, and does not move
                pivot = reduced[last, last] + (damping * scale * scale + 1e-13 * state.curvature[last, last])
                if not pivot > 0.0:
                    return -1.0
                inverse = 1.0 / pivot
            step[last], state.inverse_pivots[last] = -slope * inverse, inverse
            fall += 0.5 * slope * slope * inverse
            for block in range(panel, -1, -1):  # in this order the next pivot is ready soonest
                share = inverse * load(reduced, last * blocks + block)
                store(shares, last * blocks + block, share)
                store(slopes, block, load(slopes, block) - slope * share)
                for row in range(last - 1, top - 1, -1):
                    at = row * blocks + block
                    store(reduced, at, load(reduced, at) - reduced[last, row] * share)
    for row in range(size):
        top, products = row & -LANES, zero()
        for block in range(top // LANES):
            products = products + lanewise(load(shares, row * blocks + block), load(step, block))
        move = step[row] - sum_of_lanes(products)
        for column in range(top, row):
            move -= shares[row, column] * step[column]
        step[row] = move
    return fall


@routine
def _length(state: State) -> tuple[float, int]:
    """The step's length, which is the largest move of a parameter in its own scale, and that parameter."""
    longest, mover = 0.0, 0
    for index in range(len(state.x)):
        move = abs(state.step[index]) * state.inverse_scales[index]
        if move > longest:
            longest, mover = move, index
    return longest, mover


@inline
def _stiffness(state: State, index: int) -> float:
    """The curvature along one parameter, in its own scale, if the other free ones follow it.

    It comes from the last solve. To damp that parameter by this much more would halve its move.
    """
    pulls, compliance = state.residual, 0.0
    clear(pulls)
    pulls[index] = state.inverse_scales[index]
    for last in range(index, -1, -1):
        compliance += pulls[last] * pulls[last] * state.inverse_pivots[last]
        for row in range(last):
            pulls[row] -= pulls[last] * state.shares[last, row]
    return 1.0 / compliance


@inline
def _learn(state: State, trial: Scratch) -> None:
    """Correct the curvature so that it explains how the gradient changed over the last step."""
    size, step, change, residual = len(state.x), state.step, state.change, state.residual
    blocks = len(step) // LANES
    for block in range(blocks):
        rest = load(trial.gradient, block) - load(state.gradient, block)
        store(change, block, rest)
        for row in range(size):
            at = row * blocks + block
            known = 0.5 * (load(state.curvature, at) + load(trial.curvature, at)) + load(state.correction, at)
            rest = rest - step[row] * known
        store(residual, block, rest)
    along = unexplained = 0.0
    for row in range(size):
        along += change[row] * step[row]
        unexplained += residual[row] * step[row]
    if along > 0.0:
        for row in range(size):
            of_residual, entries = change[row] / along, state.correction[row]
            of_change = (residual[row] - unexplained * of_residual) / along
            for block in range(blocks):
                added = of_change * load(change, block) + of_residual * load(residual, block)
                store(entries, block, load(entries, block) + added)


@inline
def _bounds(state: State, index: int) -> tuple[float, float]:
    """How far a parameter may go in one step, which also ends at a kink."""
    lower, upper = state.lower[index], state.upper[index]
    if state.space.has_kink[index] and lower < upper:
        return (BESIDE_KINK, upper) if state.x[index] >= 0.0 else (lower, -BESIDE_KINK)
    return lower, upper


@inline
def _choose_free(state: State, trial: Array, may_cross: bool) -> bool:
    """Hold each parameter that presses against a bound. Returns whether ``trial`` is instead just across a kink."""
    crosses = False
    for index in range(len(state.x)):
        lower, upper = _bounds(state, index)
        at, slope = state.x[index], state.gradient[index]
        is_pressing = (at <= lower and slope > 0.0) or (at >= upper and slope < 0.0)
        state.is_free[index] = lower < upper and not is_pressing
        trial[index] = at
        if is_pressing and may_cross and state.space.has_kink[index] and lower < upper:
            trial[index], crosses = (-BESIDE_KINK if at >= 0.0 else BESIDE_KINK), True
    return crosses


@inline
def _hold_blocked(state: State) -> bool:
    """Hold each parameter that the step would take across the bound that it is at. Returns whether there is any."""
    is_blocked = False
    for index in range(len(state.x)):
        lower, upper = _bounds(state, index)
        at, step = state.x[index], state.step[index]
        if state.is_free[index] and ((at <= lower and step < 0.0) or (at >= upper and step > 0.0)):
            state.is_free[index], is_blocked = 0.0, True
    return is_blocked


@inline
def _propose(state: State, trial: Array, fall: float, radius: float) -> float:
    """Shorten Newton's step to the radius, and put its end into ``trial``. Returns the fall that it should bring."""
    damping = _LEAST_DAMPING
    while True:
        if not (fall > TOLERANCE and _hold_blocked(state)):
            length, mover = _length(state)
            if not length > radius:
                break
            damping = clipped(
                damping + _stiffness(state, mover) * (length / (_AIM * radius) - 1.0), 1.5 * damping, math.inf
            )
        fall = _solve(state, damping)
    # Cutting short only the parameter that meets a bound would leave the valley that the step follows.
    part = 1.0
    for index in range(len(state.x)):
        move = state.step[index]
        if move != 0.0:
            room = (state.upper[index] if move > 0.0 else state.lower[index]) - state.x[index]
            part = clipped(part, -math.inf, room / move * (1.0 + 1e-9))
    for index in range(len(state.x)):
        lower, upper = _bounds(state, index)
        trial[index] = clipped(state.x[index] + part * state.step[index], lower, upper)
        state.step[index] = trial[index] - state.x[index]
    return part * fall


@inline
def _leads_to(minimum: Array, state: State, fall: float) -> bool:
    """Whether Newton's step ends at a minimum that is known, as the curvature measures distances."""
    miss, size = state.residual, len(state.x)
    for index in range(size):
        offset, period = state.x[index] - minimum[index], state.space.periods[index]
        if period > 0.0:
            offset -= period * math.floor(offset / period + 0.5)
        miss[index] = offset + state.step[index]
        if abs(miss[index]) * state.inverse_scales[index] > _NEAR:
            return False
    rise = 0.0
    for row in range(size):
        for column in range(size):
            rise += 0.5 * miss[row] * state.curvature[row, column] * miss[column]
    return rise < _SAME_VALLEY * (fall if fall < 10.0 else 10.0)


@inline
def descend(
    layout: Layout,
    objectives: Objectives,
    problem: int,
    prediction: int,
    trial: Scratch,
    state: State,
    to_beat: float,
    known: int,
) -> tuple[float, int, int]:
    """Go from ``trial.x`` to a minimum, which is left in ``state.x``.

    ``to_beat`` is the lowest χ² that other starts have reached, and the first ``known`` of ``state.minima`` are theirs.
    ``problem`` and the start's ``prediction`` are as for ``evaluate``.
    Returns the χ², how the descent ended, and the number of evaluations.
    """
    clear(state.correction)
    chi2, radius, promised = math.inf, 1.0, 0.0
    is_step = is_confirmed = has_crossed = False
    for evaluations in range(1, _MOST_STEPS + 1):
        trial_chi2 = call_kernel(
            trial.evaluate, layout, objectives, problem, prediction if evaluations == 1 else NONE, trial
        )
        is_accepted = trial_chi2 < chi2 + 1e-10 or not is_step
        if is_step:
            length = _length(state)[0]
            if length < 0.5 and trial_chi2 < chi2 + 1.0 + 10.0 * promised:
                _learn(state, trial)
            else:
                clear(state.correction)
            if is_accepted:
                is_as_promised = chi2 - trial_chi2 > 0.25 * promised - 1e-10
                radius, has_crossed = clipped(2.0 * radius, 0.0, 1.0) if is_as_promised else 0.5 * length, False
            else:
                radius = 0.3 * length
        if is_accepted:
            chi2 = trial_chi2
            copy(trial.x, state.x)
            copy(trial.gradient, state.gradient)
            copy(trial.curvature, state.curvature)
        if _choose_free(state, trial.x, not has_crossed):
            is_step, has_crossed = False, True
            continue
        tolerance = TOLERANCE + 1e-9 * chi2
        fall = _solve(state, _LEAST_DAMPING)
        # A correction that is wrong can fake a minimum, so the first one that it finds is checked without it.
        is_doubted = 0.0 <= fall < tolerance and not is_confirmed
        if fall < 0.0 or is_doubted or evaluations % _MEMORY == 0:
            clear(state.correction)
            fall = _solve(state, _LEAST_DAMPING)
            if is_doubted:
                tolerance, is_confirmed = 100.0 * tolerance, True
        if not (fall >= 0.0 and chi2 < math.inf):
            return chi2, FAILED, evaluations
        if fall < tolerance:
            return chi2, CONVERGED, evaluations
        if radius < 1e-7:
            return chi2, CONVERGED if fall < _TOLERANCE_AT_KINK else FAILED, evaluations
        if evaluations > 1 and chi2 - _CAUTION * fall - MARGIN > to_beat:
            return chi2, OUTRUN, evaluations
        for number in range(known):
            if chi2 > to_beat and _leads_to(state.minima[number], state, fall):
                return chi2, OUTRUN, evaluations
        promised, is_step = _propose(state, trial.x, fall, radius), True
    return chi2, FAILED, _MOST_STEPS
