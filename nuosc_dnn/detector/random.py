"""Counter-based random numbers: each is a hash of what it is for, so no chunking or order of work can change it."""

import numpy as np

from nuosc_dnn.core.kernels import inline

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def branch(stream: np.uint64, counter: int) -> np.uint64:
    """Element ``counter`` of a SplitMix64 sequence (Steele, Lea and Flood, 2014), itself usable as a stream."""
    bits = stream + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def point_in_disc(stream: np.uint64) -> tuple[float, float, float]:
    """x, y and x² + y², uniform in the unit disc. Angles drawn this way need no trigonometry."""
    attempt = 0
    while True:
        bits = branch(stream, attempt)
        x = (np.int64(bits >> np.uint64(32)) + 0.5) * 2.0**-31 - 1
        y = (np.int64(bits & np.uint64(0xFFFFFFFF)) + 0.5) * 2.0**-31 - 1
        if x * x + y * y < 1:
            return x, y, x * x + y * y
        attempt += 1


@inline
def two_normals(stream: np.uint64) -> tuple[float, float]:
    """Marsaglia's polar method."""
    x, y, square = point_in_disc(stream)
    scale = np.sqrt(-2 * np.log(square) / square)
    return x * scale, y * scale


@inline
def isotropic(stream: np.uint64) -> tuple[float, float, float]:
    """A unit vector, by Marsaglia's method."""
    x, y, square = point_in_disc(stream)
    scale = 2 * np.sqrt(1 - square)
    return x * scale, y * scale, 1 - 2 * square


@inline
def uniform(stream: np.uint64) -> float:
    """Between 0 and 1, and never either."""
    return (np.int64(stream >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def normal(stream: np.uint64) -> float:
    return two_normals(stream)[0]


@inline
def exponential(stream: np.uint64) -> float:
    """With a mean of 1."""
    return -np.log(uniform(stream))
