"""NUISANCE flat trees (``FlatTree_VARS``)."""

import numpy as np

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.record import Column, Record


class FlatTree(TreeReader):
    format = "NUISANCE flat tree"
    signature = ("Enu_true",)

    def weights(self, branches: Branches) -> Column:
        return branches.get("Weight", 1.0)

    def read(self, branches: Branches) -> Record:
        return Record(
            energy=branches["Enu_true"],
            neutrino=branches["PDGnu"],
            charged_current=branches["cc"],
            particles=branches.particles("pdg", "px", "py", "pz"),
            weight=self.weights(branches),
            target=branches.get("tgt", 0),
        )
