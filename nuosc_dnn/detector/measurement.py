"""The detector simulation of a chunk of events: from their true particles to the list of reconstructed ones."""

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.kernels import inline, kernel
from nuosc_dnn.detector import observables as o
from nuosc_dnn.detector.observables import Floats
from nuosc_dnn.detector.passage import (
    EffectValues,
    Vector,
    distance_to_wall,
    identify,
    is_found,
    pass_through,
    random_vertex,
)
from nuosc_dnn.detector.random import branch, exponential, isotropic, point_in_disc, two_normals
from nuosc_dnn.detector.species import EITHER_LEPTON, ELECTRON, INVISIBLE, MUON, NEUTRAL_PION, NEUTRON, PHOTON

# What the random numbers of an event are for. Counters below 2^20 are no particle's.
_ZENITH, _AZIMUTH, _VERTEX, _NOISE = range(4)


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
def _smeared_energy(size: float, mass: float, is_neutron: bool, error: float) -> float:
    """The kinetic energy that is measured of a momentum of this size. ``error`` is α times a normal random number."""
    if is_neutron:
        kinetic = np.sqrt(size * size + mass * mass) - mass
        return max(kinetic + error * np.sqrt(kinetic), 0.0)
    measured = max(size + error * np.sqrt(size), 0.0)
    return np.sqrt(measured * measured + mass * mass) - mass


@inline
def _first_photon(momentum: Vector, mass: float, stream: np.uint64) -> Vector:
    """One photon of an isotropic decay into two, boosted to the laboratory."""
    px, py, pz = momentum
    x, y, z = isotropic(stream)
    energy = np.sqrt(px * px + py * py + pz * pz + mass * mass)
    boost = 0.5 * (1 + (x * px + y * py + z * pz) / (energy + mass))
    return 0.5 * mass * x + boost * px, 0.5 * mass * y + boost * py, 0.5 * mass * z + boost * pz


@inline
def _position(codes: NDArray[np.int32], code: int) -> int:
    """Among so few codes, counting is quicker than a search."""
    position = 0
    for index in range(len(codes)):
        position += codes[index] < code
    return position


@inline
def _in_laboratory(x: float, y: float, z: float, images: Floats, event: int) -> Vector:
    """The vector after the event's rotation. Beam events have none."""
    if not len(images):
        return x, y, z
    return (
        x * images[event, 0, 0] + y * images[event, 1, 0] + z * images[event, 2, 0],
        x * images[event, 0, 1] + y * images[event, 1, 1] + z * images[event, 2, 1],
        x * images[event, 0, 2] + y * images[event, 1, 2] + z * images[event, 2, 2],
    )


@kernel
def measure(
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
    effects: EffectValues,
    has_effects: bool,
    knows_flavour: bool,
    images: Floats,
    seed: int,
    rows: Floats,
    offsets: NDArray[np.int64],
    stray_charge: Floats,
) -> None:
    """Fill ``rows`` with the reconstructed particles, ``offsets`` with where each event's end, and ``stray_charge``.

    ``kinds`` and ``masses`` go with the sorted ``codes``. A row of ``performance`` is threshold, resolution and angle,
    which is NaN where the direction is not measured. ``images`` are the events' rotations, and empty for the beam.
    """
    filled = 0
    for event in range(len(keys)):
        event_stream = branch(keys[event], seed)
        vertex, stray, lepton_kind = (0.0, 0.0, 0.0), 0.0, INVISIBLE
        if has_effects:
            vertex = random_vertex(effects, branch(event_stream, _VERTEX))
            stray = effects.stray_charge_noise * exponential(branch(event_stream, _NOISE))
            if not knows_flavour:
                lepton_kind = EITHER_LEPTON
            elif stops[event] > starts[event]:
                lepton_kind = kinds[_position(codes, pdg[starts[event]])]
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
                x, y, z = momentum
                square, threshold = x * x + y * y + z * z, performance[kind, 0]
                is_seen = square >= threshold * (threshold + 2 * mass)
                if not (is_seen or has_effects):
                    continue
                size, own_stream = np.sqrt(square), branch(stream, piece)
                in_size, in_angle = two_normals(branch(own_stream, 0))
                kinetic = _smeared_energy(size, mass, kind == NEUTRON, performance[kind, 1] * in_size)
                seen_kind, seen_mass, charge, is_contained, has_michel = kind, mass, kinetic, True, False
                if has_effects:
                    room = np.inf
                    if kind == MUON and size > 0:
                        heading = _in_laboratory(x / size, y / size, z / size, images, event)
                        room = distance_to_wall(effects, vertex, heading)
                    true_kinetic = np.sqrt(square + mass * mass) - mass
                    kinetic, charge, loose, is_contained, has_michel = pass_through(
                        effects, kind, pdg[index], mass, true_kinetic, kinetic, is_seen, room, branch(own_stream, 2)
                    )
                    if not (is_seen and (kind <= ELECTRON or is_found(effects, branch(own_stream, 3)))):
                        if effects.calorimetry or kind == NEUTRON:
                            stray += charge + loose
                        continue
                    stray += loose
                    seen_kind, seen_mass, kinetic = identify(
                        effects, kind, mass, kinetic, is_contained, lepton_kind, branch(own_stream, 4)
                    )
                if np.isnan(performance[kind, 2]) or size == 0 or kinetic == 0:
                    x = y = z = 0.0  # Turned, these could become −0, and that sign would tell of the rotation.
                else:
                    x, y, z = _turned(
                        x / size, y / size, z / size, performance[kind, 2] * in_angle, branch(own_stream, 1)
                    )
                    x, y, z = _in_laboratory(x, y, z, images, event)
                size = np.sqrt(kinetic * (kinetic + 2 * seen_mass))
                rows[filled, o.KIND] = seen_kind
                rows[filled, o.KINETIC], rows[filled, o.ENERGY] = kinetic, kinetic + seen_mass
                rows[filled, o.PX], rows[filled, o.PY], rows[filled, o.PZ] = size * x, size * y, size * z
                rows[filled, o.CHARGE] = charge
                rows[filled, o.IS_CONTAINED], rows[filled, o.HAS_MICHEL] = is_contained, has_michel
                filled += 1
        offsets[event + 1], stray_charge[event] = filled, stray


@kernel
def rotations(keys: NDArray[np.uint64], seed: int) -> Floats:
    """A uniformly random rotation for each event, shape (events, 3, 3). Row i is the image of axis i."""
    images = np.empty((len(keys), 3, 3), np.float32)
    for event in range(len(keys)):
        stream = branch(keys[event], seed)
        zx, zy, zz = isotropic(branch(stream, _ZENITH))
        xx, xy, xz = _turned(zx, zy, zz, np.pi / 2, branch(stream, _AZIMUTH))
        entries = (xx, xy, xz, zy * xz - zz * xy, zz * xx - zx * xz, zx * xy - zy * xx, zx, zy, zz)
        for entry in range(9):
            images[event, entry // 3, entry % 3] = entries[entry]
    return images
