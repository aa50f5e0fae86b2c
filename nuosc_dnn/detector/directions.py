"""Directions in the detector: their smearing, and the random rotation that makes an event an atmospheric one."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, Floats
from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.core.vector_math import sin_and_cos
from nuosc_dnn.detector.random import DiscPoints, branches, coordinates, isotropic, points_in_disc, two_normals

Vectors = tuple[Array, Array, Array]
"""The x, y and z components of one vector for each particle."""

_ZENITH, _AZIMUTH = 0, 1  # branches of an event's random stream


@inline
def _turned(x: float, y: float, z: float, angle: float, side: np.uint64) -> tuple[float, float, float]:
    """The unit vector (x, y, z), turned by ``angle`` towards the side that a random point in the disc gives."""
    a, b, square = coordinates(side)
    sine, cosine = sin_and_cos(angle)
    a, b = a * sine / np.sqrt(square), b * sine / np.sqrt(square)
    # Two perpendicular axes are built with no special case at the poles (Duff et al., JCGT 6, 2017).
    sign = 1.0 if z >= 0 else -1.0
    shared = (a * sign * x + b * y) / (sign + z)
    return (cosine - shared) * x + a, (cosine - shared) * y + b * sign, cosine * z - a * sign * x - b * y


@kernel
def smeared_directions(momenta: Vectors, width: float, errors: DiscPoints, sides: DiscPoints) -> Vectors:
    """The measured direction of each particle, as a unit vector. It is 0 for a particle at rest.

    The angle to the true direction is ``width`` times the second normal number of the particle's point in ``errors``.
    The first one smears its energy.
    """
    px, py, pz = momenta
    ux, uy, uz = np.empty(len(px)), np.empty(len(px)), np.empty(len(px))
    for index in range(len(px)):
        x, y, z = px[index], py[index], pz[index]
        size = np.sqrt(x * x + y * y + z * z)
        x, y, z = _turned(x / size, y / size, z / size, width * two_normals(errors[index])[1], sides[index])
        ux[index], uy[index], uz[index] = (x, y, z) if size > 0 else (0.0, 0.0, 0.0)
    return ux, uy, uz


@kernel
def _rotations(zeniths: DiscPoints, azimuths: DiscPoints) -> Floats:
    matrices = np.empty((len(zeniths), 3, 3), np.float32)
    for event in range(len(zeniths)):
        zx, zy, zz = isotropic(zeniths[event])
        xx, xy, xz = _turned(zx, zy, zz, np.pi / 2, azimuths[event])
        entries = (xx, xy, xz, zy * xz - zz * xy, zz * xx - zx * xz, zx * xy - zy * xx, zx, zy, zz)
        for entry in range(9):
            matrices[event, entry // 3, entry % 3] = entries[entry]
    return matrices


def random_rotations(keys: NDArray[np.uint64], seed: int) -> Floats:
    """A uniformly random rotation for each event, in the shape (events, 3, 3). Row i is where axis i goes."""
    streams = branches(keys, seed)
    return _rotations(points_in_disc(streams, _ZENITH), points_in_disc(streams, _AZIMUTH))


@kernel
def _rotated(vectors: Vectors, event: NDArray[np.uint32], rotations: Floats) -> Array:
    x, y, z = vectors
    found = np.empty((3, len(event)))
    for index in range(len(event)):
        own = event[index]
        for axis in range(3):
            found[axis, index] = (
                x[index] * rotations[own, 0, axis]
                + y[index] * rotations[own, 1, axis]
                + z[index] * rotations[own, 2, axis]
            )
    return found


def in_laboratory(vectors: Vectors, event: NDArray[np.uint32], rotations: Floats | None) -> Vectors:
    """Each particle's vector after the rotation of its ``event``. Beam events have no rotations."""
    if rotations is None:
        return vectors
    x, y, z = _rotated(vectors, event, rotations)
    return x, y, z
