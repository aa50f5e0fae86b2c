"""NUISANCE flat trees, as GenericFlux_Vectors (GeV) and GenericFlux_Tester (MeV, no particles) write them."""

import numpy as np

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.record import MEV, NEUTRINOS, Column, Record, at

_PARTICLES = ("pdg", "px", "py", "pz")
_INITIAL = ("pdg_init", "px_init", "py_init", "pz_init")
_LAST_CHARGED_CURRENT_MODE = 30
# In MeV, both a beam's energy and a nucleon's mass are above this. In GeV the mass never is.
_MEV_ABOVE = 50


class FlatTree(TreeReader):
    format = "NUISANCE flat tree"
    signature = ("Enu_true",)
    particle_branches = _PARTICLES

    def __init__(self, head: Branches) -> None:
        super().__init__(head)
        self._unit = 1.0
        if not self.has_particles and "MLep" in head:
            self._unit = MEV
        elif self.has_particles and "E" in head and _is_in_mev(head):
            self._unit = MEV
            self.note = "the energies and masses are in MeV, where flat trees have GeV; they were converted"
        # Most beams are along +z, and then four more branches need not be read.
        self._is_tilted = all(name in head for name in _INITIAL) and _is_tilted(head)

    def weights(self, branches: Branches) -> Column:
        # Weight is the product of the other two. fScaleFactor only turns a file's sum into a cross section.
        if "Weight" in branches:
            return branches["Weight"]
        return branches.get("InputWeight", 1.0) * branches.get("RWWeight", 1.0)

    def read(self, branches: Branches) -> Record:
        return Record(
            energy=branches["Enu_true"],
            neutrino=_neutrino(branches),
            charged_current=_charged_current(branches),
            particles=self.particles(branches),
            weight=self.weights(branches),
            target=branches.get("tgt", 0),
            beam=_beam(branches) if self._is_tilted else None,
            unit=self._unit,
        )


def _charged_current(branches: Branches) -> Column:
    if "cc" in branches:
        return branches["cc"] != 0
    if "Mode" not in branches and "PDGLep" in branches:
        return branches["PDGLep"] % 2 == 1
    return np.abs(branches["Mode"]) <= _LAST_CHARGED_CURRENT_MODE


def _neutrino(branches: Branches) -> Column:
    if "PDGnu" in branches:
        return branches["PDGnu"]
    lepton = branches.get("PDGLep", 0)
    neutrino = lepton + np.sign(lepton) * (lepton % 2)
    return np.where(np.isin(neutrino, NEUTRINOS), neutrino, 0)


def _beam(branches: Branches) -> tuple[Column, ...]:
    initial = branches.particles(*_INITIAL)
    neutrino = initial.first(np.isin(initial.pdg, NEUTRINOS))
    return tuple(at(component, neutrino) for component in initial.columns[1:])


def _is_tilted(head: Branches) -> bool:
    x, y, z = _beam(head)
    return bool((np.hypot(x, y) > 1e-6 * z).any())


def _is_in_mev(head: Branches) -> bool:
    """A high energy may be real, but a proton's mass settles the unit."""
    if not np.median(head["Enu_true"]) > _MEV_ABOVE:
        return False
    pdg, *momentum = head.particles(*_PARTICLES).columns
    mass_squared = np.square(head.flat("E"), dtype=float) - np.square(momentum, dtype=float).sum(axis=0)
    of_nucleons = mass_squared[np.isin(pdg, (2112, 2212))]
    return len(of_nucleons) > 0 and bool(np.median(of_nucleons) > _MEV_ABOVE**2)
