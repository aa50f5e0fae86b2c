"""A deliberate change of the interaction model, for mock data."""

from dataclasses import replace

import awkward as ak
import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.species import kind_and_mass
from nuosc_dnn.events.model import Events

_PROTON, _NEUTRON = 2212, 2112


def move_proton_energy_to_neutrons(events: Events, fraction: float) -> Events:
    """Distort events by moving part of each proton's kinetic energy to a new neutron that flies the same way.

    A detector sees little of a neutron, so this imitates an interaction model that hides more energy. The total kinetic
    energy, the neutrino's energy and the events' keys stay as they are.

    Args:
        events: Events in memory, as ``read_events`` gives them.
        fraction: The share of each proton's kinetic energy that is moved, from 0 to 1.

    >>> import nuosc_dnn as nd
    >>> events = nd.read_events()[:1000]
    >>> moved = nd.move_proton_energy_to_neutrons(events, 0.2)
    >>> bool(nd.observe(moved).visible_energy.sum() < nd.observe(events).visible_energy.sum())
    True
    """
    if not 0 <= fraction <= 1:
        raise InputError(f"the fraction of the proton energy to move lies between 0 and 1, not {fraction:g}")
    particles = events.particles
    is_proton = (particles.pdg == _PROTON) & (particles.px**2 + particles.py**2 + particles.pz**2 > 0)
    protons = particles[is_proton]
    square = sum(ak.values_astype(protons[axis], np.float64) ** 2 for axis in ("px", "py", "pz"))
    proton_mass = kind_and_mass(_PROTON)[1]
    kinetic = square / (np.sqrt(square + proton_mass**2) + proton_mass)

    def nucleons(code: int, share: float) -> ak.Array:
        scale = np.sqrt(share * kinetic * (share * kinetic + 2 * kind_and_mass(code)[1]) / square)
        momenta = {axis: ak.values_astype(protons[axis] * scale, np.float32) for axis in ("px", "py", "pz")}
        return ak.zip({"pdg": ak.full_like(protons.pdg, code)} | momenta)

    moved = [particles[~is_proton], nucleons(_PROTON, 1 - fraction), nucleons(_NEUTRON, fraction)]
    provenance = events.provenance.including(proton_energy_moved=fraction)
    return replace(events, particles=ak.to_packed(ak.concatenate(moved, axis=1)), provenance=provenance)
