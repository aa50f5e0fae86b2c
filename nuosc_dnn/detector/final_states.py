"""The true particles of many events, and how they are sorted by species for the detector simulation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array, Flags, Floats, positions_between
from nuosc_dnn.core.kernels import kernel, lean_kernel, routine
from nuosc_dnn.detector.directions import Vectors
from nuosc_dnn.detector.random import DiscPoints, Streams, branch, branches, isotropic, points_in_disc
from nuosc_dnn.detector.species import ELECTRON, INVISIBLE, MUON, NEUTRAL_PION, PHOTON, kind_and_mass
from nuosc_dnn.events.model import Events, flattened

_COMMON_CODES = 4096  # PDG codes below this are looked up in a table, and the rare others are searched for
# A particle's random stream is the branch number code × 2^20 + rank of its event's. The lower branches have other uses.
_RANK_BITS = 20
_RANKED_TOGETHER = 256  # particles
# By PDG code. The last entry stands for all higher codes.
_LEPTON_KINDS = np.array([{11: ELECTRON, 13: MUON}.get(code, INVISIBLE) for code in range(15)], np.int8)
_DECAY = 2  # the branch of a π0's stream for its decay; branches 0 and 1 are its photons


@lean_kernel
def _mark_codes(pdg: NDArray[np.int32], occurs: Flags) -> None:
    """Mark the codes that occur, without their signs. The last entry stands for all rare ones."""
    for index in range(len(pdg)):
        code = abs(np.int64(pdg[index]))
        occurs[np.uint64(code if code < _COMMON_CODES else _COMMON_CODES)] = True


class FinalStates(NamedTuple):
    """The particles of many events as flat columns. Event i has the entries from ``starts[i]`` to ``stops[i]``."""

    keys: NDArray[np.uint64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    pdg: NDArray[np.int32]
    px: Floats
    py: Floats
    pz: Floats
    codes: NDArray[np.int64]  # each PDG code that occurs, without its sign, in rising order

    @classmethod
    def of(cls, events: Events) -> "FinalStates":
        offsets, flat = flattened(events.particles)
        pdg = np.ascontiguousarray(flat["pdg"].to_backend_array(), np.int32)
        px, py, pz = (np.ascontiguousarray(flat[name].to_backend_array(), np.float32) for name in ("px", "py", "pz"))
        _mark_codes(pdg, occurs := np.zeros(_COMMON_CODES + 1, bool))
        rare = pdg[(pdg >= _COMMON_CODES) | (pdg <= -_COMMON_CODES)] if occurs[-1] else pdg[:0]
        codes = np.concatenate([np.flatnonzero(occurs[:-1]), np.unique(np.abs(rare, dtype=np.int64))])
        return cls(np.ascontiguousarray(events.key), offsets[:-1], offsets[1:], pdg, px, py, pz, codes)

    def of_events(self, events: slice) -> "FinalStates":
        return self._replace(keys=self.keys[events], starts=self.starts[events], stops=self.stops[events])

    def lepton_kinds(self) -> NDArray[np.int8]:
        """For each event, ``MUON`` or ``ELECTRON`` if its first particle is one of those, and ``INVISIBLE`` if not."""
        if not len(self.pdg):
            return np.full(len(self.starts), INVISIBLE, np.int8)
        first = np.abs(self.pdg.take(self.starts, mode="clip"))
        first[self.stops == self.starts] = 0
        return _LEPTON_KINDS.take(first, mode="clip")

    def particles(self) -> ak.Array:
        """The same particles as an awkward array, with a list for each event."""
        positions = positions_between(self.starts, self.stops)
        flat = ak.zip({name: getattr(self, name)[positions] for name in ("pdg", "px", "py", "pz")})
        return ak.unflatten(flat, self.stops - self.starts)


class Species(NamedTuple):
    """All the true particles of one species in some events, together with their antiparticles.

    ``kind`` is what they are to the detector, and ``mass`` is in GeV. The other fields have an entry for each particle:
    the position of its event, whether its PDG code is negative, its momentum in GeV, and its random stream.
    """

    kind: int
    mass: float
    event: NDArray[np.uint32]
    is_antiparticle: NDArray[np.bool_]
    momenta: Vectors
    streams: Streams


@lean_kernel
def _sort_by_species(
    states: FinalStates,
    species_of_code: NDArray[np.uint32],
    listed: NDArray[np.uint64],
    bounds: NDArray[np.uint64],
    positions: NDArray[np.uint64],
    events: NDArray[np.uint32],
) -> None:
    """Fill in each particle's position in the columns of ``states`` and its event, sorted by species and then by event.

    Species i of ``states.codes`` gets the entries from ``bounds[i]`` to ``bounds[i + 1]``. ``listed`` is scratch space.
    """
    # This is a counting sort. The indices are unsigned, which spares numba a test for negative ones at each access.
    one, filled = np.uint64(1), np.uint64(0)
    for event in range(len(states.starts)):
        for index in range(np.uint64(states.starts[event]), np.uint64(states.stops[event])):
            code = np.uint64(abs(np.int64(states.pdg[index])))
            species = np.uint64(species_of_code[code if code < _COMMON_CODES else np.uint64(_COMMON_CODES)])
            while code >= _COMMON_CODES and states.codes[species] != code:
                species += one
            listed[filled, 0], listed[filled, 1], listed[filled, 2] = index, event, species + one
            bounds[species + one + one] += one
            filled += one
    for slot in range(1, len(bounds)):
        bounds[slot] += bounds[slot - 1]
    for particle in range(len(listed)):
        place = bounds[listed[particle, 2]]
        bounds[listed[particle, 2]] = place + one
        positions[place], events[place] = listed[particle, 0], listed[particle, 1]


@lean_kernel
def _gather(states: FinalStates, positions: NDArray[np.uint64], is_antiparticle: Flags, momenta: Array) -> None:
    for particle in range(len(positions)):
        index = positions[particle]
        is_antiparticle[particle] = states.pdg[index] < 0
        momenta[0, particle], momenta[1, particle] = states.px[index], states.py[index]
        momenta[2, particle] = states.pz[index]


@routine
def _compare_at_distance(distance: int, event: NDArray[np.uint32], pz: Array, after: Streams, before: Streams) -> bool:
    """Within an event, the lower in pz of each two particles this far apart drops one rank. True if there were any."""
    other_event, other_pz, of_other, pairs = event[distance:], pz[distance:], before[distance:], 0
    for index in range(len(other_pz)):
        is_pair, is_behind = event[index] == other_event[index], pz[index] < other_pz[index]
        after[index] += np.uint64(is_pair & is_behind)
        of_other[index] += np.uint64(is_pair & ~is_behind)
        pairs += is_pair
    return pairs > 0


@kernel
def _particle_streams(code: int, event: NDArray[np.uint32], pz: Array, event_streams: Streams) -> Streams:
    """A random stream for each particle of one species, from its code and its rank in pz within its event.

    So a particle's random numbers depend neither on the order of the generator's list nor on what else is in it.
    """
    streams, ahead_after, ahead_before = (
        np.empty(len(event), np.uint64),
        np.empty(len(event), np.uint64),
        np.empty(len(event), np.uint64),
    )
    for index in range(len(event)):
        ahead_after[index] = ahead_before[index] = 0
    start = 0
    while start < len(event):
        # Short runs of whole events are ranked together, so that one crowded event does not slow down all others.
        stop, distance = min(start + _RANKED_TOGETHER, len(event)), 1
        while stop < len(event) and event[stop] == event[stop - 1]:
            stop += 1
        run = slice(start, stop)
        while _compare_at_distance(distance, event[run], pz[run], ahead_after[run], ahead_before[run]):
            distance += 1
        start = stop
    for index in range(len(event)):
        counter = np.uint64(code << _RANK_BITS) + ahead_after[index] + ahead_before[index]
        streams[index] = branch(event_streams[event[index]], counter)
    return streams


@kernel
def _first_photons(momenta: Vectors, mass: float, points: DiscPoints) -> Vectors:
    """One photon of each particle's isotropic decay into two, boosted to the laboratory."""
    px, py, pz = momenta
    kx, ky, kz = np.empty(len(px)), np.empty(len(px)), np.empty(len(px))
    for index in range(len(px)):
        (x, y, z), qx, qy, qz = isotropic(points[index]), px[index], py[index], pz[index]
        energy = np.sqrt(qx * qx + qy * qy + qz * qz + mass * mass)
        boost = 0.5 * (1 + (x * qx + y * qy + z * qz) / (energy + mass))
        kx[index], ky[index], kz[index] = (
            0.5 * mass * x + boost * qx,
            0.5 * mass * y + boost * qy,
            0.5 * mass * z + boost * qz,
        )
    return kx, ky, kz


def _decayed(pions: Species) -> Iterator[Species]:
    """The first and the second photon of each π0."""
    (px, py, pz), points = pions.momenta, points_in_disc(pions.streams, _DECAY)
    kx, ky, kz = _first_photons(pions.momenta, pions.mass, points)
    for number, momenta in enumerate([(kx, ky, kz), (px - kx, py - ky, pz - kz)]):
        yield pions._replace(kind=PHOTON, mass=0.0, momenta=momenta, streams=branches(pions.streams, number))


def each_species(states: FinalStates, event_streams: Streams) -> Iterator[Species]:
    """Sort the particles by species, let each π0 decay, and drop those that no detector sees, such as neutrinos."""
    species_of_code = np.zeros(_COMMON_CODES + 1, np.uint32)
    common = states.codes[states.codes < _COMMON_CODES]
    species_of_code[common], species_of_code[-1] = np.arange(len(common)), len(common)
    total, bounds = (states.stops - states.starts).sum(), np.zeros(len(states.codes) + 2, np.uint64)
    positions, events = np.empty(total, np.uint64), np.empty(total, np.uint32)
    _sort_by_species(states, species_of_code, np.empty((total, 3), np.uint64), bounds, positions, events)
    for code, (start, stop) in zip(states.codes.tolist(), pairwise(bounds.tolist()), strict=False):
        kind, mass = kind_and_mass(code)
        if start == stop or kind == INVISIBLE:
            continue
        event, is_antiparticle, momenta = events[start:stop], np.empty(stop - start, bool), np.empty((3, stop - start))
        _gather(states, positions[start:stop], is_antiparticle, momenta)
        (px, py, pz), streams = momenta, _particle_streams(code, event, momenta[2], event_streams)
        if kind == NEUTRAL_PION:
            yield from _decayed(Species(kind, mass, event, is_antiparticle, (px, py, pz), streams))
        else:
            yield Species(kind, mass, event, is_antiparticle, (px, py, pz), branches(streams, 0))
