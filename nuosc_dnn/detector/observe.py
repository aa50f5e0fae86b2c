"""Events as a detector sees them."""

from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector import observables as o
from nuosc_dnn.detector.detector import PARTICLES, Detector, as_detector
from nuosc_dnn.detector.measurement import measure, rotations
from nuosc_dnn.detector.observables import Floats, Observables, positions_between
from nuosc_dnn.detector.passage import effect_values
from nuosc_dnn.detector.species import NEUTRON, kind_and_mass
from nuosc_dnn.detector.summation import sort_and_sum
from nuosc_dnn.detector.user_function import measure_with_function
from nuosc_dnn.events.model import Events


class FinalStates(NamedTuple):
    """Flat particle columns, of which event i has the entries from ``starts[i]`` to ``stops[i]``."""

    keys: NDArray[np.uint64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    pdg: NDArray[np.int32]
    px: Floats
    py: Floats
    pz: Floats
    codes: NDArray[np.int32]  # every value of pdg, sorted

    @classmethod
    def of(cls, events: Events) -> "FinalStates":
        counts = ak.num(events.particles).to_numpy()
        stops, flat = np.cumsum(counts), ak.flatten(events.particles)
        pdg = np.ascontiguousarray(flat["pdg"].to_numpy(), np.int32)
        px, py, pz = (np.ascontiguousarray(flat[name].to_numpy(), np.float32) for name in ("px", "py", "pz"))
        codes = np.unique(pdg, return_counts=True)[0]  # with counts, numpy sorts, which is quicker than its hashing
        return cls(events.key, stops - counts, stops, pdg, px, py, pz, codes)

    def particles(self) -> ak.Array:
        positions = positions_between(self.starts, self.stops)
        flat = ak.zip({name: getattr(self, name)[positions] for name in ("pdg", "px", "py", "pz")})
        return ak.unflatten(flat, self.stops - self.starts)


def _performance(detector: Detector) -> NDArray[np.float64]:
    # Hyperons take the proton's row.
    rows: list[Any] = [getattr(detector, name) for name in (*PARTICLES, "proton")]
    table = np.array([(row.threshold, row.resolution, row.angle) for row in rows])
    if detector.neutrons == "none":
        table[NEUTRON, 0] = np.inf
    elif detector.neutrons == "energy":
        table[NEUTRON, 2] = np.nan
    return table


def _measure(
    states: FinalStates, detector: Detector, seed: int, images: Floats, knows_flavour: bool
) -> tuple[Floats, NDArray[np.int64], Floats]:
    known = [kind_and_mass(code) for code in states.codes.tolist()]
    kinds, masses = np.array([kind for kind, _ in known], np.int64), np.array([mass for _, mass in known])
    # A π0 gives two photons, and nothing gives more.
    rows = np.empty((2 * (states.stops - states.starts).sum(), o.PARTICLE_COLUMNS), np.float32)
    offsets, stray_charge = np.zeros(len(states.keys) + 1, np.int64), np.empty(len(states.keys), np.float32)
    settings = _performance(detector), effect_values(detector), bool(detector.effects), knows_flavour
    measure(*states, kinds, masses, *settings, images, seed, rows, offsets, stray_charge)
    return rows[: offsets[-1]], offsets, stray_charge


def observe_final_states(
    states: FinalStates, detector: Detector, seed: int, atmospheric: bool, knows_flavour: bool = True
) -> Observables:
    if not 0 <= seed < 2**63:
        raise InputError(f"a seed lies between 0 and 2^63, not {seed}")
    images = rotations(states.keys, seed) if atmospheric else np.empty((0, 3, 3), np.float32)
    if function := detector.function:
        rows, offsets, stray_charge = measure_with_function(function, states.particles(), states.keys, seed, images)
    else:
        rows, offsets, stray_charge = _measure(states, detector, seed, images, knows_flavour)
    table = np.zeros((len(states.keys), o.GROUPS, o.COLUMNS), np.float32)
    per_event = np.zeros((len(states.keys), o.EVENT_COLUMNS), np.float32)
    per_event[:, o.STRAY_CHARGE] = stray_charge
    sort_and_sum(rows, offsets, table, per_event)
    return Observables(table, per_event, rows, offsets[:-1], offsets[1:], detector, atmospheric)


def observe(
    events: Events, detector: Detector | str | Path | None = None, seed: int = 0, atmospheric: bool = False
) -> Observables:
    """Simulate what a detector sees of some events.

    What one event looks like depends only on the seed and on that event, and not on the others.

    Args:
        events: Events in memory, as ``read_events`` gives them.
        detector: A ``Detector``, its file, or "paper". By default it is the realistic one.
        seed: The seed of the random numbers.
        atmospheric: Turn each event by a uniformly random rotation. ``true_direction`` says where its neutrino points.

    >>> import nuosc_dnn as nd
    >>> seen = nd.observe(nd.read_events()[:1000])
    >>> seen.visible_energy.shape
    (1000,)
    """
    return observe_final_states(FinalStates.of(events), as_detector(detector), seed, atmospheric)


def true_direction(events: Events, seed: int = 0) -> Floats:
    """Give the true direction of each neutrino after ``observe(events, seed=seed, atmospheric=True)`` has turned it.

    Args:
        events: Events in memory, as ``read_events`` gives them.
        seed: The same seed that ``observe`` was given.

    Returns:
        Unit vectors, in an array of shape (events, 3).

    >>> import nuosc_dnn as nd
    >>> nd.true_direction(nd.read_events()[:5]).shape
    (5, 3)
    """
    return rotations(events.key, seed)[:, 2]
