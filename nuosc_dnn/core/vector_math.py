"""The logarithm, exponential, sine and cosine, for loops that work on several numbers at once (SIMD).

numba takes these functions from the C library, and a loop that calls that library runs one number at a time. The
series here are plain arithmetic, and agree with the library to about 1e-14.
"""

import numpy as np

from nuosc_dnn.core.kernels import inline

_LN_2 = float(np.log(2))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROOT_OF_HALF = int(np.float64(np.sqrt(0.5)).view(np.int64))
_LARGEST_EXPONENT = 700.0


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive, finite number."""
    # Write x = m 2^k with m near 1. Then ln m = 2 artanh((m − 1) / (m + 1)), whose series converges quickly.
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_OF_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (power << _MANTISSA_BITS)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for term in range(9):
        series = series * (ratio * ratio) + 1 / (17 - 2 * term)
    return power * _LN_2 + 2 * ratio * series


@inline
def exp(x: float) -> float:
    """The exponential, which levels off beyond ±700 instead of overflowing."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    power = np.floor(x / _LN_2 + 0.5)
    rest, series = x - power * _LN_2, 1.0
    for term in range(11):
        series = 1 + series * (rest * (1 / (11 - term)))
    return series * np.int64((np.int64(power) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)


@inline
def sin_and_cos(angle: float) -> tuple[float, float]:
    """The sine and the cosine of an angle of at most 10 radians."""
    # The series are summed for an eighth of the angle, which is then doubled three times.
    eighth, sine, cosine = angle / 8, 1.0, 1.0
    for term in range(9):
        order = 18 - 2 * term
        sine = 1 - sine * (eighth * eighth * (1 / (order * (order + 1))))
        cosine = 1 - cosine * (eighth * eighth * (1 / (order * (order - 1))))
    sine *= eighth
    for _ in range(3):
        sine, cosine = 2 * sine * cosine, cosine * cosine - sine * sine
    return sine, cosine
