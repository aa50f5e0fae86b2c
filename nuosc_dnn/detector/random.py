"""Random numbers that do not depend on the order in which they are drawn.

A *stream* is a 64-bit number. ``branch`` hashes it with a counter into a new stream, so that each event, each of its
particles, and each thing that happens to a particle has a stream of its own. No way of dividing the events among
chunks or workers can then change a number.
"""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.core.vector_math import log

Streams = NDArray[np.uint64]
DiscPoints = NDArray[np.uint64]
"""Random points in the unit disc, each with its x in the upper 32 bits and its y in the lower ones."""

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@inline
def branch(stream: np.uint64, counter: int) -> np.uint64:
    """A new stream: element ``counter`` of the SplitMix64 sequence (Steele, Lea and Flood, 2014) that starts here."""
    bits = stream + (np.uint64(counter) + np.uint64(1)) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def branches(streams: Streams, counter: int) -> Streams:
    """``branch`` for each of many streams."""
    found = np.empty(len(streams), np.uint64)
    for index in range(len(streams)):
        found[index] = branch(streams[index], counter)
    return found


@inline
def coordinates(point: np.uint64) -> tuple[float, float, float]:
    """A point's x, y and x² + y²."""
    x = (np.int64(point >> np.uint64(32)) + 0.5) * 2.0**-31 - 1
    y = (np.int64(point & np.uint64(0xFFFFFFFF)) + 0.5) * 2.0**-31 - 1
    return x, y, x * x + y * y


@kernel
def points_in_disc(streams: Streams, counter: int) -> DiscPoints:
    """For the branch ``counter`` of each stream, the first of its random points in a square that lies in the disc.

    Normal numbers and directions are made from such points. They are drawn beforehand, because a loop that may have
    to try again cannot work on several particles at once.
    """
    points = np.empty(len(streams), np.uint64)
    # Two tries are enough for 95% of the streams, and are made for all of them at once.
    for index in range(len(streams)):
        stream = branch(streams[index], counter)
        first, second = branch(stream, 0), branch(stream, 1)
        points[index] = first if coordinates(first)[2] < 1 else second
    is_outside = np.empty(len(streams), np.bool_)
    for index in range(len(streams)):
        is_outside[index] = coordinates(points[index])[2] >= 1
    outside, count = np.empty(len(streams), np.uint32), 0
    for index in range(len(streams)):
        outside[count] = index
        count += is_outside[index]
    attempt = 2
    while count:
        tried, count = count, 0
        for place in range(tried):
            index = outside[count] = outside[place]
            points[index] = branch(branch(streams[index], counter), attempt)
            count += coordinates(points[index])[2] >= 1
        attempt += 1
    return points


@inline
def two_normals(point: np.uint64) -> tuple[float, float]:
    """Two independent standard normal numbers from a point in the disc, by Marsaglia's polar method."""
    x, y, square = coordinates(point)
    scale = np.sqrt(-2 * log(square) / square)
    return x * scale, y * scale


@inline
def normal(point: np.uint64) -> float:
    return two_normals(point)[0]


@inline
def isotropic(point: np.uint64) -> tuple[float, float, float]:
    """A unit vector in a random direction from a point in the disc, by Marsaglia's method."""
    x, y, square = coordinates(point)
    scale = 2 * np.sqrt(1 - square)
    return x * scale, y * scale, 1 - 2 * square


@inline
def uniform(stream: np.uint64) -> float:
    """A number between 0 and 1, which is never exactly either of them."""
    return (np.int64(stream >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def exponential(stream: np.uint64) -> float:
    """An exponentially distributed number with a mean of 1."""
    return -log(uniform(stream))
