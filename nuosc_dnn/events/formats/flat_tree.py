"""NUISANCE flat trees, as GenericFlux_Vectors (GeV) and GenericFlux_Tester (MeV, no particles) write them."""

import numpy as np

from nuosc_dnn.core.arrays import AnyArray
from nuosc_dnn.events.formats.reader import Branches, TreeReader, varying_mean
from nuosc_dnn.events.particles import (
    NEUTRINOS,
    NEUTRON,
    PROTON,
    ParticleList,
    at,
)
from nuosc_dnn.events.record import MEV, RawEvents, has_charged_lepton

_PARTICLES = ("pdg", "px", "py", "pz")
_INITIAL = ("pdg_init", "px_init", "py_init", "pz_init")
_LAST_CHARGED_CURRENT_MODE, _LAST_NEUT_MODE = 30, 99
# A beam's energy and a nucleon's mass are both above this number if they are in MeV. In GeV, the mass never is.
_MEV_ABOVE = 50


class FlatTree(TreeReader):
    format = "NUISANCE flat tree"
    signature = ("Enu_true",)
    particle_branches = _PARTICLES
    energy_branch = "E"

    def __init__(self, head: Branches) -> None:
        if not all(name in head for name in _PARTICLES):
            self.unit = MEV if "MLep" in head else 1.0
        elif "E" in head and _is_in_mev(head):
            self.unit = MEV
            self.note = "the energies and masses are in MeV, where flat trees have GeV; they were converted"
        super().__init__(head)
        # Most beams are along +z, and then four more branches need not be read.
        self._is_tilted = all(name in head for name in _INITIAL) and _is_tilted(head)
        self._mean_scale = varying_mean(head.of_whole_tree("fScaleFactor")) if "fScaleFactor" in head else None

    def weights(self, branches: Branches) -> AnyArray:
        # The branch Weight is the product of InputWeight and RWWeight.
        if "Weight" in branches:
            weights = branches["Weight"]
        else:
            weights = branches.get("InputWeight", 1.0) * branches.get("RWWeight", 1.0)
        # fScaleFactor turns the weights of one run into cross sections, so it matters only where runs were merged.
        return weights * (branches["fScaleFactor"].astype(float) / self._mean_scale) if self._mean_scale else weights

    def read(self, branches: Branches) -> RawEvents:
        neutrino, particles = _neutrino(branches), self.particles(branches)
        return RawEvents(
            energy=branches["Enu_true"],
            neutrino=neutrino,
            charged_current=self._charged_current(branches, neutrino, particles),
            particles=particles,
            weight=self.weights(branches),
            target=branches.get("tgt", 0),
            beam=_beam(branches) if self._is_tilted else None,
            unit=self.unit,
            particle_energies=self.particle_energies(branches),
            in_potential=self.in_potential,
        )

    def _charged_current(self, branches: Branches, neutrino: AnyArray, particles: ParticleList) -> AnyArray:
        """Which events are charged currents.

        NUISANCE sets the flag ``cc`` from ``Mode``, as if that were always NEUT's number for the process. But from
        NuHepMC it is the generator's own number, and for a process that NEUT lacks it is 0. In those events the
        outgoing lepton decides.
        """
        if "cc" in branches and "Mode" not in branches:
            return branches["cc"] != 0
        mode = np.abs(branches.get("Mode", 0))
        flag = branches["cc"] != 0 if "cc" in branches else mode <= _LAST_CHARGED_CURRENT_MODE
        if not (is_foreign := (mode == 0) | (mode > _LAST_NEUT_MODE)).any():
            return flag
        if self.has_particles:
            everyone = np.ones(len(particles.pdg), bool)
            by_lepton = has_charged_lepton(neutrino, particles, everyone, everyone)
        else:
            by_lepton = branches["PDGLep"] % 2 == 1
        return np.where(is_foreign, by_lepton & (flag | (mode != 0)), flag)


def _neutrino(branches: Branches) -> AnyArray:
    if "PDGnu" in branches:
        return branches["PDGnu"]
    lepton = branches.get("PDGLep", 0)
    neutrino = lepton + np.sign(lepton) * (lepton % 2)
    return np.where(np.isin(neutrino, NEUTRINOS), neutrino, 0)


def _beam(branches: Branches) -> tuple[AnyArray, ...]:
    initial = branches.particles(*_INITIAL)
    neutrino = initial.first(np.isin(initial.pdg, NEUTRINOS))
    return tuple(at(component, neutrino) for component in initial.columns[1:])


def _is_tilted(head: Branches) -> bool:
    x, y, z = _beam(head)
    return bool((np.hypot(x, y) > 1e-6 * z).any())


def _is_in_mev(head: Branches) -> bool:
    """Whether the tree is in MeV. High energies alone might be real, so the nucleons' masses decide."""
    if not np.median(head["Enu_true"]) > _MEV_ABOVE:
        return False
    pdg, *momentum = head.particles(*_PARTICLES).columns
    mass_squared = np.square(head.flat("E"), dtype=float) - np.square(momentum, dtype=float).sum(axis=0)
    of_nucleons = mass_squared[np.isin(pdg, (NEUTRON, PROTON))]
    return len(of_nucleons) > 0 and bool(np.median(of_nucleons) > _MEV_ABOVE**2)
