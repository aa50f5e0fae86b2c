"""GENIE's summary tree, from ``gntpc -f gst``."""

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.record import Column, Record


class Gst(TreeReader):
    format = "GENIE gst"
    signature = ("Ev", "neu")
    particle_branches = ("pdgf", "pxf", "pyf", "pzf")

    def weights(self, branches: Branches) -> Column:
        return branches.get("wght", 1.0)

    def read(self, branches: Branches) -> Record:
        particles = self.particles(branches)
        if self.has_particles:
            particles = particles.preceded_by(*(branches[name] for name in ("fspl", "pxl", "pyl", "pzl")))
        return Record(
            energy=branches["Ev"],
            neutrino=branches["neu"],
            charged_current=branches["cc"],
            particles=particles,
            weight=self.weights(branches),
            target=branches.get("tgt", 0),
            beam=tuple(branches.get(name, 0.0) for name in ("pxv", "pyv", "pzv")),
        )
