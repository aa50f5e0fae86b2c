"""Events as a detector sees them."""

from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector import kernel
from nuosc_dnn.detector.detector import PARTICLES, Detector
from nuosc_dnn.detector.observables import COLUMNS, GROUPS, Floats, Observables
from nuosc_dnn.detector.species import kind_and_mass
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


def _performance(detector: Detector) -> NDArray[np.float64]:
    # Hyperons take the proton's row.
    rows: list[Any] = [getattr(detector, name) for name in (*PARTICLES, "proton")]
    table = np.array([(row.threshold, row.resolution, row.angle) for row in rows])
    if detector.neutrons == "none":
        table[kernel.NEUTRON, 0] = np.inf
    elif detector.neutrons == "energy":
        table[kernel.NEUTRON, 2] = np.nan
    return table


def observe_final_states(states: FinalStates, detector: Detector, seed: int, atmospheric: bool) -> Observables:
    if not 0 <= seed < 2**63:
        raise InputError(f"a seed lies between 0 and 2^63, not {seed}")
    known = [kind_and_mass(code) for code in states.codes.tolist()]
    kinds, masses = np.array([kind for kind, _ in known], np.int64), np.array([mass for _, mass in known])
    table, is_muon = np.zeros((len(states.keys), GROUPS, COLUMNS), np.float32), np.zeros(len(states.keys), bool)
    kernel.see(*states, kinds, masses, _performance(detector), seed, table, is_muon)
    if atmospheric:
        kernel.rotate(table, kernel.rotations(states.keys, seed))
    return Observables(table, is_muon, detector, atmospheric)


def observe(events: Events, detector: Detector | None = None, seed: int = 0, atmospheric: bool = False) -> Observables:
    """Apply thresholds and smearing, and sum each species, as in Table 1 of arXiv:2405.15867 (the default detector).

    What an event looks like depends on the seed and on that event alone. With ``atmospheric``, each event is also
    turned by a uniformly random rotation; ``true_direction`` says where its neutrino then points.
    """
    return observe_final_states(FinalStates.of(events), detector or Detector(), seed, atmospheric)


def true_direction(events: Events, seed: int = 0) -> Floats:
    """The neutrinos' unit vectors, shape (events, 3), in ``observe(events, seed=seed, atmospheric=True)``."""
    return kernel.rotations(events.key, seed)[:, 2]
