"""What the detector sees of each event. It holds no true quantities, and no sign of an electric charge."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Floats
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector import columns as c
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.species import RECONSTRUCTED
from nuosc_dnn.detector.summation import rows_in_order, sums_over_groups

_MEASURED = ("kinetic_energy", "energy", "px", "py", "pz", "charge")
_FLAGS = ("is_contained", "has_michel")


@dataclass(frozen=True)
class Group:
    """The sums over some measured particles, such as all protons, in each event.

    Energies and momenta are in GeV. All values are 0 in an event where no such particle was seen.
    """

    table: Floats

    @property
    def count(self) -> Floats:
        """The number of the particles."""
        return self.table[:, c.COUNT]

    @property
    def kinetic_energy(self) -> Floats:
        """Their summed kinetic energy."""
        return self.table[:, c.KINETIC]

    @property
    def energy(self) -> Floats:
        """Their summed kinetic energy plus their masses."""
        return self.table[:, c.ENERGY]

    @property
    def momentum(self) -> Floats:
        """Their summed momentum, in an array of shape (events, 3)."""
        return self.table[:, c.PX :]


def _group(index: int, doc: str) -> Group:
    return property(lambda seen: Group(seen.table[:, index]), doc=doc)  # type: ignore[return-value]


@dataclass(frozen=True)
class Observables:
    """What a detector has seen of some events. ``observe`` gives it, and it is the input of every estimator.

    Read it through its properties, such as ``seen.lepton.energy``, ``seen.protons.count`` and ``seen.particles``. The
    beam runs along +z.

    Attributes:
        detector: The detector that saw the events.
        atmospheric: Whether each event has been turned at random, so that no axis is special.

    >>> import nuosc_dnn as nd
    >>> nd.observe(nd.read_events()[:10]).lepton.energy.shape
    (10,)
    """

    per_event: Floats
    # The reconstructed particles of event i are the rows from starts[i] to stops[i]. Its lepton comes first.
    particle_rows: Floats
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    detector: Detector
    atmospheric: bool = False

    PADDED_COLUMNS = (*_MEASURED, *_FLAGS, *(f"is_{name}" for name in RECONSTRUCTED))

    lepton = _group(c.LEPTON, "The most energetic muon or electron.")
    protons = _group(c.PROTONS, "Protons and antiprotons.")
    neutrons = _group(
        c.NEUTRONS, "Neutrons, if the detector measures them. Their momentum is 0 unless it measures their direction."
    )
    pions = _group(c.PIONS, "Charged pions, and muons other than the lepton.")
    photons = _group(c.PHOTONS, "Showers: photons, those from π0 among them, and electrons other than the lepton.")
    kaons = _group(c.KAONS, "Kaons and all other mesons.")
    hyperons = _group(c.HYPERONS, "All baryons other than protons and neutrons.")
    leading_proton = _group(c.LEADING_PROTON, "The proton with the most measured energy.")
    second_proton = _group(c.SECOND_PROTON, "The proton with the second most measured energy.")
    leading_pion = _group(c.LEADING_PION, "The charged pion with the most measured energy.")
    leading_neutron = _group(c.LEADING_NEUTRON, "The neutron with the most measured energy.")

    def __len__(self) -> int:
        return len(self.per_event)

    def __getitem__(self, selection: slice | NDArray[np.bool_] | NDArray[np.integer]) -> "Observables":
        columns: dict[str, Any] = {
            name: np.ascontiguousarray(getattr(self, name)[selection]) for name in ("per_event", "starts", "stops")
        }
        chosen = replace(self, **columns)
        if "table" in vars(self):
            vars(chosen)["table"] = np.ascontiguousarray(self.table[selection])
        return chosen

    @cached_property
    def table(self) -> Floats:
        """The array behind ``lepton``, ``protons`` and the other groups. It is made when one of them is first read."""
        return sums_over_groups(self.particle_rows, self.starts, self.stops)

    def _ordered_rows(self, most: int) -> Floats:
        return self.particle_rows.take(rows_in_order(self.particle_rows, self.starts, self.stops, most), axis=0)

    @property
    def particles(self) -> ak.Array:
        """Each event's list of reconstructed particles: the lepton, and then the others by falling energy.

        The fields are ``pdg`` (what the particle is taken for, without a sign), ``kinetic_energy``, ``energy``, ``px``,
        ``py``, ``pz``, ``charge`` (its ionisation, in GeV), ``is_contained`` and ``has_michel``.

        >>> import nuosc_dnn as nd
        >>> particles = nd.observe(nd.read_events()[:3]).particles
        >>> particles.pdg[:, 0].tolist()
        [11, 11, 11]
        """
        columns = np.ascontiguousarray(self._ordered_rows(len(self.particle_rows)).T)
        fields = {"pdg": np.array(list(RECONSTRUCTED.values()), np.int32)[columns[c.KIND].astype(int)]}
        fields |= dict(zip(_MEASURED, columns[c.KINETIC : c.IS_CONTAINED], strict=True))
        fields |= dict(zip(_FLAGS, columns[c.IS_CONTAINED :] > 0, strict=True))
        return ak.unflatten(ak.zip(fields), self.stops - self.starts)

    def padded(self, length: int = 16) -> tuple[Floats, NDArray[np.bool_]]:
        """Give each event's particles in one array of shape (events, length, 16), as a network takes them.

        Args:
            length: The most particles to keep of an event. Those with the least energy are dropped first.

        Returns:
            The values, and a mask that is True where they hold a particle. Elsewhere they are 0. ``PADDED_COLUMNS``
            names their last axis.

        >>> import nuosc_dnn as nd
        >>> values, mask = nd.observe(nd.read_events()[:3]).padded(8)
        >>> values.shape, mask.shape
        ((3, 8, 16), (3, 8))
        """
        if length < 1:
            raise InputError(f"a padded list holds at least one particle, not {length}")
        mask = np.arange(length) < (self.stops - self.starts)[:, None]
        rows = self._ordered_rows(length)
        values = np.zeros((len(self), length, len(self.PADDED_COLUMNS)), np.float32)
        values[mask] = np.hstack([rows[:, c.KINETIC :], rows[:, [c.KIND]] == np.arange(len(RECONSTRUCTED))])
        return values, mask

    @property
    def is_muon(self) -> NDArray[np.bool_]:
        """Whether the lepton is a muon."""
        return self.per_event[:, c.IS_MUON] > 0

    @property
    def is_contained(self) -> NDArray[np.bool_]:
        """Whether the lepton ends inside the detector. Only a muon can leave it."""
        return self.per_event[:, c.LEPTON_IS_CONTAINED] > 0

    @property
    def has_michel(self) -> NDArray[np.bool_]:
        """Whether a Michel electron is tagged at the end of the lepton's track."""
        return self.per_event[:, c.LEPTON_HAS_MICHEL] > 0

    @property
    def hadronic_michels(self) -> Floats:
        """The number of Michel electrons that are tagged on the other tracks."""
        return self.per_event[:, c.HADRONIC_MICHELS]

    @property
    def stray_charge(self) -> Floats:
        """The charge, in GeV, that belongs to no reconstructed particle."""
        return self.per_event[:, c.STRAY_CHARGE]

    @property
    def hadronic_charge(self) -> Floats:
        """All the charge outside the lepton, in GeV, before any calibration."""
        return self.per_event[:, c.HADRONIC_CHARGE]

    @property
    def hadronic_energy(self) -> Floats:
        """The energy of everything but the lepton, in GeV.

        In a detector with the effect ``calorimetry``, this is the calibrated hadronic charge. In any other it is Eq. 1
        of arXiv:2405.15867 without the lepton: the total energy of mesons and photons, and the kinetic energy of
        baryons, plus any stray charge.
        """
        return self.per_event[:, c.HADRONIC_ENERGY].copy()

    @property
    def visible_energy(self) -> Floats:
        """The calorimetric energy: that of the lepton plus ``hadronic_energy``."""
        return self.per_event[:, c.VISIBLE_ENERGY].copy()

    @property
    def visible_momentum(self) -> Floats:
        """The sum of all measured momenta, in GeV, in an array of shape (events, 3)."""
        return np.einsum("esc->ec", self.table[:, : c.SUMS, c.PX :])
