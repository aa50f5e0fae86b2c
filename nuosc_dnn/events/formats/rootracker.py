"""RooTracker trees: ``gRooTracker`` from GENIE, ``nRooTracker`` from NuWro and NEUT."""

import awkward as ak
import numpy as np

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.formats.status_record import from_statuses
from nuosc_dnn.events.record import Column, ParticleList, Record

_INITIAL = 0


class RooTracker(TreeReader):
    signature = ("StdHepPdg", "StdHepStatus", "StdHepP4")

    def __init__(self, head: Branches) -> None:
        super().__init__(head)
        self.weights_are_cross_sections = head.tree.name == "nRooTracker"
        self.format = "nRooTracker" if self.weights_are_cross_sections else "GENIE gRooTracker"

    def weights(self, branches: Branches) -> Column:
        return branches.get("EvtWght", 1.0)

    def read(self, branches: Branches) -> Record:
        counts = branches["StdHepN"] if "StdHepN" in branches else ak.num(branches.array("StdHepPdg")).to_numpy()
        pdg, status, momenta = (_filled_slots(branches.array(name), counts) for name in self.signature)
        px, py, pz, energies = momenta.reshape(-1, 4).T
        record = ParticleList(counts, pdg, px, py, pz)
        return from_statuses(record, energies, status, status == _INITIAL, self.weights(branches))


def _filled_slots(array: ak.Array, counts: Column) -> Column:
    """Some writers give a branch a fixed length, and fill only its start."""
    if isinstance(array.type.content, ak.types.RegularType):
        slots = array.to_numpy()
        return slots[np.arange(slots.shape[1]) < counts[:, None]]
    return ak.flatten(array).to_numpy()
