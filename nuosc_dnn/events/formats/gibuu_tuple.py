"""GiBUU's ``RootTuple``."""

import numpy as np

from nuosc_dnn.events.branches import Branches, TreeReader
from nuosc_dnn.events.record import Column, Record, nucleus, primary_lepton

# process_ID, which is negative for antineutrinos.
_ELECTROMAGNETIC, _CHARGED_CURRENT = 1, 2
_QUASI_ELASTIC = 1
_CHARGED_LEPTON_MASSES = np.array([0.000511, 0.10566, 1.7769])


class RootTuple(TreeReader):
    format = "GiBUU RootTuple"
    signature = ("lepIn_E", "lepOut_Px")
    particle_branches = ("barcode", "Px", "Py", "Pz")
    weights_are_cross_sections = True

    def __init__(self, head: Branches) -> None:
        super().__init__(head)
        self._run = None if "flavor_ID" in head else _flavour_and_process(head)

    def weights(self, branches: Branches) -> Column:
        return branches["weight"]

    def read(self, branches: Branches) -> Record:
        codes = self._run or (branches["flavor_ID"], branches["process_ID"])
        flavour, process = (np.broadcast_to(code, len(branches)) for code in codes)
        neutrino = np.sign(process) * (10 + 2 * flavour - (np.abs(process) == _ELECTROMAGNETIC))
        charged_current = np.abs(process) == _CHARGED_CURRENT
        lepton = (branches[f"lepOut_P{axis}"] for axis in "xyz")
        return Record(
            energy=branches["lepIn_E"],
            neutrino=neutrino,
            charged_current=charged_current,
            particles=self.particles(branches).preceded_by(primary_lepton(neutrino, charged_current), *lepton),
            weight=self.weights(branches),
            target=nucleus(branches.get("nucleus_Z", 0), branches.get("nucleus_A", 0)),
            beam=tuple(branches.get(f"lepIn_P{axis}", 0.0) for axis in "xyz"),
        )


def _flavour_and_process(head: Branches) -> tuple[int, int]:
    """The codes of a charged-current run whose tree lacks them; (0, 0) for any other run.

    The lepton's mass gives the flavour. In quasi-elastic events a neutrino strikes neutrons, an antineutrino protons.
    """
    whole = Branches(head.tree, 0, head.tree.num_entries)
    if "nuc_charge" not in head or "evType" not in head:
        return 0, 0
    struck = np.unique(whole["nuc_charge"][whole["evType"] == _QUASI_ELASTIC])
    if len(struck) != 1:
        return 0, 0
    mass_squared = head["lepOut_E"] ** 2 - sum(head[f"lepOut_P{axis}"] ** 2 for axis in "xyz")
    flavour = 1 + np.abs(_CHARGED_LEPTON_MASSES**2 - np.median(mass_squared)).argmin()
    return int(flavour), -_CHARGED_CURRENT if struck[0] else _CHARGED_CURRENT
