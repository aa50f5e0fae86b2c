"""The trees that GENIE, NuWro and NEUT write themselves."""

import awkward as ak
import numpy as np

from nuosc_dnn.core.arrays import AnyArray
from nuosc_dnn.events.formats.reader import Branches, TreeReader
from nuosc_dnn.events.particles import (
    ELECTRON,
    ParticleList,
    at,
    is_lepton,
    nucleus,
)
from nuosc_dnn.events.record import MEV, RawEvents, from_statuses

_INITIAL = 0


class Gst(TreeReader):
    """GENIE's summary tree, from ``gntpc -f gst``."""

    format = "GENIE gst"
    generator = "GENIE"
    signature = ("Ev", "neu")
    particle_branches = ("pdgf", "pxf", "pyf", "pzf")
    energy_branch = "Ef"

    def weights(self, branches: Branches) -> AnyArray:
        return branches.get("wght", 1.0)

    def read(self, branches: Branches) -> RawEvents:
        particles = self.particles(branches)
        if self.has_particles:
            particles = particles.preceded_by(*(branches[name] for name in ("fspl", "pxl", "pyl", "pzl")))
        # These flags mark scatters on an electron: elastic ones, and two kinds of inverse muon decay, which set `cc`.
        is_on_electron = np.any([branches.get(name, 0) for name in ("nuel", "imd", "imdanh")], axis=0)
        return RawEvents(
            energy=branches["Ev"],
            neutrino=branches["neu"],
            charged_current=branches["cc"],
            particles=particles,
            weight=self.weights(branches),
            target=np.where(is_on_electron, ELECTRON, branches.get("tgt", 0)),
            beam=tuple(branches.get(name, 0.0) for name in ("pxv", "pyv", "pzv")),
            particle_energies=self.energies_after_lepton(branches, particles),
            in_potential=self.in_potential,
        )


class NuWro(TreeReader):
    """NuWro's own tree, ``treeout``."""

    format = generator = "NuWro"
    signature = ("in.t", "flag.cc")
    # `out` is before the cascade in the nucleus, and `post` after it.
    particle_branches = ("post.pdg", "post.x", "post.y", "post.z")
    energy_branch = "post.t"
    unit = MEV
    weights_are_cross_sections = True

    def weights(self, branches: Branches) -> AnyArray:
        return branches["weight"]

    def read(self, branches: Branches) -> RawEvents:
        incoming = branches.particles("in.pdg", "in.x", "in.y", "in.z")
        probe = incoming.first(is_lepton(incoming.pdg))
        is_on_electron = incoming.count(is_lepton(incoming.pdg)) > 1
        protons, neutrons = branches.get("par.nucleus_p", 0), branches.get("par.nucleus_n", 0)
        return RawEvents(
            energy=at(branches.flat("in.t"), probe),
            neutrino=at(incoming.pdg, probe),
            charged_current=branches["flag.cc"],
            particles=self.particles(branches),
            weight=self.weights(branches),
            target=np.where(is_on_electron, ELECTRON, nucleus(protons, protons + neutrons)),
            beam=tuple(at(component, probe) for component in incoming.columns[1:]),
            unit=self.unit,
            particle_energies=self.particle_energies(branches),
            in_potential=self.in_potential,
        )


class RooTracker(TreeReader):
    """``gRooTracker`` from GENIE, and ``nRooTracker`` from NuWro and NEUT."""

    signature = ("StdHepPdg", "StdHepStatus", "StdHepP4")

    def __init__(self, head: Branches) -> None:
        super().__init__(head)
        self.weights_are_cross_sections = head.tree.name == "nRooTracker"
        self.format = "GENIE gRooTracker" if head.tree.name == "gRooTracker" else head.tree.name
        # The converters from NEUT and from GiBUU add branches of their own. Nothing marks a tree as NuWro's.
        marks = {"NEUT": "NEipvc" in head, "GiBUU": "GiBUU2NeutCode" in head, "GENIE": head.tree.name == "gRooTracker"}
        self.generator = next((name for name, is_marked in marks.items() if is_marked), "")

    def weights(self, branches: Branches) -> AnyArray:
        return branches.get("EvtWght", 1.0)

    def read(self, branches: Branches) -> RawEvents:
        counts = branches["StdHepN"] if "StdHepN" in branches else ak.num(branches.array("StdHepPdg")).to_numpy()
        pdg, status, momenta = (_filled_slots(branches.array(name), counts) for name in self.signature)
        px, py, pz, energies = momenta.reshape(-1, 4).T
        record = ParticleList(counts, pdg, px, py, pz)
        return from_statuses(record, energies, status, status == _INITIAL, self.weights(branches))


def _filled_slots(array: ak.Array, counts: AnyArray) -> AnyArray:
    """The used entries of a branch. Some programs give each event's list a fixed length, and fill its start."""
    if isinstance(array.type.content, ak.types.RegularType):
        slots = array.to_numpy()
        return slots[np.arange(slots.shape[1]) < counts[:, None]]
    return ak.flatten(array).to_numpy()
