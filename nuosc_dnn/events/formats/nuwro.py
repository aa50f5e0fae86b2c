"""NuWro's own tree, ``treeout``, in MeV."""

import numpy as np

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.record import MEV, Column, Record, at, nucleus


class NuWro(TreeReader):
    format = "NuWro"
    signature = ("in.t", "flag.cc")
    # `out` is before the cascade in the nucleus, and `post` after it.
    particle_branches = ("post.pdg", "post.x", "post.y", "post.z")
    weights_are_cross_sections = True

    def weights(self, branches: Branches) -> Column:
        return branches["weight"]

    def read(self, branches: Branches) -> Record:
        incoming = branches.particles("in.pdg", "in.x", "in.y", "in.z")
        probe = incoming.first(np.abs(incoming.pdg) <= 16)
        protons, neutrons = branches.get("par.nucleus_p", 0), branches.get("par.nucleus_n", 0)
        return Record(
            energy=at(branches.flat("in.t"), probe),
            neutrino=at(incoming.pdg, probe),
            charged_current=branches["flag.cc"],
            particles=self.particles(branches),
            weight=self.weights(branches),
            target=nucleus(protons, protons + neutrons),
            beam=tuple(at(component, probe) for component in incoming.columns[1:]),
            unit=MEV,
        )
