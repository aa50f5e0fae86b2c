"""What the detector sees of each event. There is no truth in here, and no electric charge."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.detector.detector import Detector

Floats = NDArray[np.float32]

# The second axis of Observables.table: sums over a species, then single particles.
LEPTON, PROTONS, NEUTRONS, PIONS, PHOTONS, KAONS, HYPERONS = range(7)
LEADING_PROTON, SECOND_PROTON, LEADING_PION, LEADING_NEUTRON = range(7, 11)
SUMS, GROUPS = 7, 11
# Its third axis.
COUNT, KINETIC, ENERGY, PX, PY, PZ = range(6)
COLUMNS = 6


@dataclass(frozen=True)
class Group:
    """Measured particles taken together, with one entry for each event, in GeV. All are 0 where none was seen."""

    table: Floats

    @property
    def count(self) -> Floats:
        return self.table[:, COUNT]

    @property
    def kinetic_energy(self) -> Floats:
        return self.table[:, KINETIC]

    @property
    def energy(self) -> Floats:
        """Kinetic energy plus mass."""
        return self.table[:, ENERGY]

    @property
    def momentum(self) -> Floats:
        """Shape (events, 3)."""
        return self.table[:, PX:]


def _group(index: int, doc: str) -> Group:
    return property(lambda seen: Group(seen.table[:, index]), doc=doc)  # type: ignore[return-value]


@dataclass(frozen=True)
class Observables:
    """The input of every estimator: ``seen.lepton.energy``, ``seen.protons.count``, ``seen.pions.momentum``, …

    The beam runs along +z. If ``atmospheric``, each event has been turned at random, and no axis is special.
    """

    table: Floats
    is_muon: NDArray[np.bool_]
    detector: Detector
    atmospheric: bool = False

    lepton = _group(LEPTON, "The most energetic muon or electron.")
    protons = _group(PROTONS, "Protons and antiprotons.")
    neutrons = _group(
        NEUTRONS, "Neutrons, as far as the scenario measures them: their momentum is 0 without direction."
    )
    pions = _group(PIONS, "Charged pions, and muons other than the lepton.")
    photons = _group(PHOTONS, "Showers: photons, those from π0 among them, and electrons other than the lepton.")
    kaons = _group(KAONS, "Kaons and all other mesons.")
    hyperons = _group(HYPERONS, "All baryons but nucleons.")
    leading_proton = _group(LEADING_PROTON, "The proton with the most measured energy.")
    second_proton = _group(SECOND_PROTON, "The proton with the second most.")
    leading_pion = _group(LEADING_PION, "The charged pion with the most measured energy.")
    leading_neutron = _group(LEADING_NEUTRON, "The neutron with the most measured energy.")

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, selection: slice | NDArray[np.bool_] | NDArray[np.integer]) -> "Observables":
        return Observables(self.table[selection], self.is_muon[selection], self.detector, self.atmospheric)

    @property
    def hadronic_energy(self) -> Floats:
        """Total energy of mesons and photons plus kinetic energy of baryons: Eq. 1 of the paper without the lepton."""
        mesons = self.pions.energy + self.photons.energy + self.kaons.energy
        return mesons + self.protons.kinetic_energy + self.neutrons.kinetic_energy + self.hyperons.kinetic_energy

    @property
    def visible_energy(self) -> Floats:
        """Eq. 1 of the paper."""
        return self.lepton.energy + self.hadronic_energy

    @property
    def visible_momentum(self) -> Floats:
        """The sum of all measured momenta, shape (events, 3)."""
        return np.einsum("esc->ec", self.table[:, :SUMS, PX:])
