"""The detector simulation of a chunk of events, in one pass over its particles."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.detector import observables as o
from nuosc_dnn.detector.observables import Floats
from nuosc_dnn.detector.random import branch, isotropic, point_in_disc, two_normals

# What a particle is to the detector. Up to HYPERON these are rows of the performance table.
MUON, ELECTRON, PHOTON, PION, KAON, PROTON, NEUTRON, HYPERON, NEUTRAL_PION, INVISIBLE = range(10)
_SUM_OF_KIND = (o.PIONS, o.PHOTONS, o.PHOTONS, o.PIONS, o.KAONS, o.PROTONS, o.NEUTRONS, o.HYPERONS)

Vector = tuple[float, float, float]
Measured = tuple[float, float, float, float, float]  # kinetic energy, energy, px, py, pz


@inline
def _turned(x: float, y: float, z: float, angle: float, stream: np.uint64) -> Vector:
    """The unit vector (x, y, z), turned by ``angle`` towards a random side."""
    a, b, square = point_in_disc(stream)
    scale = np.sin(angle) / np.sqrt(square)
    a, b, c = a * scale, b * scale, np.cos(angle)
    # Two perpendiculars with no special case at the poles (Duff et al., JCGT 6, 2017).
    sign = 1.0 if z >= 0 else -1.0
    shared = (a * sign * x + b * y) / (sign + z)
    return (c - shared) * x + a, (c - shared) * y + b * sign, c * z - a * sign * x - b * y


@inline
def _measure(
    momentum: Vector, mass: float, is_neutron: bool, resolution: float, angle: float, stream: np.uint64
) -> Measured:
    x, y, z = momentum
    size = np.sqrt(x * x + y * y + z * z)
    in_size, in_angle = two_normals(branch(stream, 0))
    if is_neutron:
        kinetic = np.sqrt(size * size + mass * mass) - mass
        kinetic = max(kinetic + resolution * np.sqrt(kinetic) * in_size, 0.0)
        measured = np.sqrt(kinetic * (kinetic + 2 * mass))
    else:
        measured = max(size + resolution * np.sqrt(size) * in_size, 0.0)
        kinetic = np.sqrt(measured * measured + mass * mass) - mass
    if np.isnan(angle) or size == 0:
        return kinetic, kinetic + mass, 0.0, 0.0, 0.0
    x, y, z = _turned(x / size, y / size, z / size, angle * in_angle, branch(stream, 1))
    return kinetic, kinetic + mass, measured * x, measured * y, measured * z


@inline
def _first_photon(momentum: Vector, mass: float, stream: np.uint64) -> Vector:
    """One photon of an isotropic decay into two, boosted to the laboratory."""
    px, py, pz = momentum
    x, y, z = isotropic(stream)
    energy = np.sqrt(px * px + py * py + pz * pz + mass * mass)
    boost = 0.5 * (1 + (x * px + y * py + z * pz) / (energy + mass))
    return 0.5 * mass * x + boost * px, 0.5 * mass * y + boost * py, 0.5 * mass * z + boost * pz


@inline
def _put(table: Floats, event: int, group: int, particle: Measured, keep: float) -> None:
    """Add the particle to a group (keep=1), or make it the group's only member (keep=0)."""
    table[event, group, o.COUNT] = keep * table[event, group, o.COUNT] + 1
    for column in range(5):
        table[event, group, o.KINETIC + column] = keep * table[event, group, o.KINETIC + column] + particle[column]


@inline
def _leads(table: Floats, event: int, group: int, particle: Measured) -> bool:
    return particle[1] > table[event, group, o.ENERGY]


@inline
def _position(codes: NDArray[np.int32], code: int) -> int:
    """Among so few codes, counting is quicker than a search."""
    position = 0
    for index in range(len(codes)):
        position += codes[index] < code
    return position


@kernel
def see(
    keys: NDArray[np.uint64],
    starts: NDArray[np.int64],
    stops: NDArray[np.int64],
    pdg: NDArray[np.int32],
    px: Floats,
    py: Floats,
    pz: Floats,
    codes: NDArray[np.int32],
    kinds: NDArray[np.int64],
    masses: NDArray[np.float64],
    performance: NDArray[np.float64],
    seed: int,
    table: Floats,
    is_muon: NDArray[np.bool_],
) -> None:
    """Fill ``table`` and ``is_muon``, which start as zeros.

    ``kinds`` and ``masses`` go with the sorted ``codes``. A row of ``performance`` is threshold, resolution and angle,
    which is NaN where the direction is not measured.
    """
    for event in range(len(keys)):
        event_stream = branch(keys[event], seed)
        lepton, lepton_kind = (0.0, 0.0, 0.0, 0.0, 0.0), INVISIBLE
        for index in range(starts[event], stops[event]):
            entry = _position(codes, pdg[index])
            kind, mass = kinds[entry], masses[entry]
            if kind == INVISIBLE:
                continue
            # Code and rank in pz name a particle whatever the order of the list, and whatever else is in it.
            rank = 0
            for other in range(starts[event], stops[event]):
                ahead = (pz[other] > pz[index]) | ((pz[other] == pz[index]) & (other < index))
                rank += (abs(pdg[other]) == abs(pdg[index])) & ahead
            stream = branch(event_stream, (abs(np.int64(pdg[index])) << 20) + rank)
            whole: Vector = (np.float64(px[index]), np.float64(py[index]), np.float64(pz[index]))
            momentum, pieces = whole, 1
            if kind == NEUTRAL_PION:
                momentum, kind, mass, pieces = _first_photon(whole, mass, branch(stream, 2)), PHOTON, 0.0, 2
            for piece in range(pieces):
                if piece:
                    momentum = (whole[0] - momentum[0], whole[1] - momentum[1], whole[2] - momentum[2])
                threshold = performance[kind, 0]
                if momentum[0] ** 2 + momentum[1] ** 2 + momentum[2] ** 2 < threshold * (threshold + 2 * mass):
                    continue
                resolution, angle = performance[kind, 1], performance[kind, 2]
                particle = _measure(momentum, mass, kind == NEUTRON, resolution, angle, branch(stream, piece))
                role = kind
                if kind <= ELECTRON and particle[1] > lepton[1]:
                    lepton, lepton_kind, particle, role = particle, kind, lepton, lepton_kind
                    if role == INVISIBLE:
                        continue
                group = _SUM_OF_KIND[role]
                _put(table, event, group, particle, 1.0)
                if group == o.PROTONS:
                    if _leads(table, event, o.LEADING_PROTON, particle):
                        for column in range(o.COLUMNS):
                            table[event, o.SECOND_PROTON, column] = table[event, o.LEADING_PROTON, column]
                        _put(table, event, o.LEADING_PROTON, particle, 0.0)
                    elif _leads(table, event, o.SECOND_PROTON, particle):
                        _put(table, event, o.SECOND_PROTON, particle, 0.0)
                elif group == o.PIONS and _leads(table, event, o.LEADING_PION, particle):
                    _put(table, event, o.LEADING_PION, particle, 0.0)
                elif group == o.NEUTRONS and _leads(table, event, o.LEADING_NEUTRON, particle):
                    _put(table, event, o.LEADING_NEUTRON, particle, 0.0)
        if lepton_kind != INVISIBLE:
            _put(table, event, o.LEPTON, lepton, 0.0)
            is_muon[event] = lepton_kind == MUON


@kernel
def rotations(keys: NDArray[np.uint64], seed: int) -> Floats:
    """A uniformly random rotation for each event, shape (events, 3, 3). Row i is the image of axis i."""
    images = np.empty((len(keys), 3, 3), np.float32)
    for event in range(len(keys)):
        # Counters below 2^20 are no particle's.
        stream = branch(keys[event], seed)
        zx, zy, zz = isotropic(branch(stream, 0))
        xx, xy, xz = _turned(zx, zy, zz, np.pi / 2, branch(stream, 1))
        entries = (xx, xy, xz, zy * xz - zz * xy, zz * xx - zx * xz, zx * xy - zy * xx, zx, zy, zz)
        for entry in range(9):
            images[event, entry // 3, entry % 3] = entries[entry]
    return images


@kernel
def rotate(table: Floats, images: Floats) -> None:
    for event in range(len(table)):
        for group in range(o.GROUPS):
            x, y, z = table[event, group, o.PX], table[event, group, o.PY], table[event, group, o.PZ]
            if x == y == z == 0:
                continue  # Turned, these could become −0, and that sign would tell of the rotation.
            for axis in range(3):
                turned = x * images[event, 0, axis] + y * images[event, 1, axis] + z * images[event, 2, axis]
                table[event, group, o.PX + axis] = turned
