"""Where a rising function first reaches 1."""

import math
from collections.abc import Callable

_TOLERANCE = 1e-4
_MOST_STEPS = 60


def first_crossing(rising: Callable[[float], float], guess: float, limit: float, growth: float) -> float | None:
    """The x at which ``rising``, which is 0 at 0 and roughly a power of x, reaches 1; None if not up to ``limit``.

    Going outward x grows at most ``growth`` times in a step, so that no narrow peak is stepped over.
    """
    below, above = 0.0, math.inf
    x, previous = min(guess, limit), None
    for step in range(_MOST_STEPS):
        height = math.log(max(rising(x), 1e-300))
        power = 1.0 if previous is None else (height - previous[1]) / math.log(x / previous[0])
        if abs(height) < _TOLERANCE:
            # The last small step matters where the differences between nearly equal answers are wanted.
            return min(x * math.exp(-height / max(power, 0.1)), limit)
        if height < 0 and x == limit:
            return None
        below, above = (x, above) if height < 0 else (below, x)
        if above - below < _TOLERANCE * x:
            break  # a jump
        previous = x, height
        aim = x * math.exp(max(min(-height / max(power, 1e-9), math.log(growth)), -5.0))
        is_stuck = above < math.inf and step > 5 and step % 2 == 0
        x = min(aim, limit) if below < aim < above and not is_stuck else (below + above) / 2
    return x
