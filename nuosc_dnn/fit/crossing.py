"""Where a rising function first reaches 1."""

import math
from collections.abc import Callable

_TOLERANCE = 1e-4
_NEARLY = 5e-3  # from this close, the last step is taken without looking where it ends, if its error is small enough
_MOST_STEPS = 60


def first_crossing(
    rising: Callable[[float], float],
    guess: float,
    limit: float,
    growth: float,
    power: float | None = None,
    known: tuple[float, float] | None = None,
) -> float | None:
    """The x at which ``rising``, which is 0 at 0 and roughly a power of x, reaches 1; None if not up to ``limit``.

    This is the secant method in the logarithms of both. Going outward, x grows at most ``growth`` times in a step, so
    that no narrow peak is stepped over. Two things save steps if they are given: the ``power`` near the answer, to
    within a few per cent, or a ``known`` x with the function's value there.
    """
    below, above = 0.0, math.inf
    x = min(guess, limit)
    previous = (known[0], math.log(known[1])) if known and known[0] != x else None
    for step in range(_MOST_STEPS):
        height = math.log(max(rising(x), 1e-300))
        if previous:
            span = math.log(x / previous[0])
            slope, slope_error = (height - previous[1]) / span, abs(span) / 2
        else:
            slope, slope_error = (power, 0.03) if power else (1.0, 1.0)
        is_near = abs(height) < _NEARLY and abs(height) * slope_error < _TOLERANCE * slope / 2 and x < limit
        if is_near or abs(height) < _TOLERANCE:
            return min(x * math.exp(-height / max(slope, 0.1)), limit)
        if height < 0 and x == limit:
            return None
        below, above = (x, above) if height < 0 else (below, x)
        if above - below < _TOLERANCE * x:
            break  # the function jumps across 1 here
        previous = x, height
        aim = x * math.exp(max(min(-height / max(slope, 1e-9), math.log(growth)), -5.0))
        is_stuck = above < math.inf and step > 5 and step % 2 == 0
        x = min(aim, limit) if below < aim < above and not is_stuck else (below + above) / 2
    return x
