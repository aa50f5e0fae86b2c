"""The logarithm, exponential, sine and cosine, for loops that work on several numbers at once (SIMD).

numba takes these functions from the C library, and a loop that calls that library runs one number at a time. The
series here are plain arithmetic, and agree with the library to about 1e-14.
"""

import math

import numpy as np

from nuosc_dnn.core.kernels import inline

_LN_2 = float(np.log(2))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROOT_OF_HALF = int(np.float64(np.sqrt(0.5)).view(np.int64))
_LARGEST_EXPONENT = 700.0
_SINE, _COSINE = (tuple((-1) ** n / math.factorial(2 * n + odd) for n in range(10, -1, -1)) for odd in (1, 0))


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
    """The sine and the cosine, by their Taylor series about the nearest multiple of π."""
    half_turns = np.rint(angle * (1.0 / math.pi))
    x = angle - half_turns * math.pi
    sine = cosine = 0.0
    for term in range(len(_SINE)):
        sine, cosine = sine * (x * x) + _SINE[term], cosine * (x * x) + _COSINE[term]
    sign = 1.0 - 2.0 * (half_turns - 2.0 * np.floor(0.5 * half_turns))
    return sign * x * sine, sign * cosine
