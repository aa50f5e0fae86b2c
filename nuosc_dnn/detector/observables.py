"""What the detector sees of each event. There is no truth in here, and no sign of an electric charge."""

from dataclasses import dataclass, replace

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.detector.detector import Detector
from nuosc_dnn.detector.species import RECONSTRUCTED

Floats = NDArray[np.float32]

# The second axis of Observables.table: sums over a species, then single particles.
LEPTON, PROTONS, NEUTRONS, PIONS, PHOTONS, KAONS, HYPERONS = range(7)
LEADING_PROTON, SECOND_PROTON, LEADING_PION, LEADING_NEUTRON = range(7, 11)
SUMS, GROUPS = 7, 11
# Its third axis.
COUNT, KINETIC, ENERGY, PX, PY, PZ = range(6)
COLUMNS = 6
MOMENTUM = slice(PX, PZ + 1)
# A reconstructed particle has its kind in place of the count, and three more columns.
KIND = COUNT
CHARGE, IS_CONTAINED, HAS_MICHEL = range(COLUMNS, COLUMNS + 3)
PARTICLE_COLUMNS = COLUMNS + 3
_MEASURED = ("kinetic_energy", "energy", "px", "py", "pz", "charge")
_FLAGS = ("is_contained", "has_michel")
# The columns of Observables.per_event.
IS_MUON, LEPTON_IS_CONTAINED, LEPTON_HAS_MICHEL, HADRONIC_MICHELS, STRAY_CHARGE, HADRONIC_CHARGE = range(6)
EVENT_COLUMNS = 6


def positions_between(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """The ranges from each start to its stop, one after another."""
    counts = stops - starts
    return np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)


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

    table: Floats
    per_event: Floats
    # The reconstructed particles of event i are the rows from starts[i] to stops[i].
    particle_rows: Floats
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    detector: Detector
    atmospheric: bool = False

    PADDED_COLUMNS = (*_MEASURED, *_FLAGS, *(f"is_{name}" for name in RECONSTRUCTED))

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
        columns = {name: getattr(self, name)[selection] for name in ("table", "per_event", "starts", "stops")}
        return replace(self, **columns)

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
        columns = np.ascontiguousarray(self.particle_rows[positions_between(self.starts, self.stops)].T)
        fields = {"pdg": np.array(list(RECONSTRUCTED.values()), np.int32)[columns[KIND].astype(int)]}
        fields |= dict(zip(_MEASURED, columns[KINETIC:IS_CONTAINED], strict=True))
        fields |= dict(zip(_FLAGS, columns[IS_CONTAINED:] > 0, strict=True))
        return ak.unflatten(ak.zip(fields), self.stops - self.starts)

    def padded(self, length: int = 16) -> tuple[Floats, NDArray[np.bool_]]:
        """The same list as one array of shape (events, length, 16), and a mask that is True where it holds a particle.

        Args:
            length: The most particles to keep of an event. Those with the least energy are dropped first.

        Returns:
            The values, whose last axis is named by ``PADDED_COLUMNS`` and which are 0 in the padding, and the mask.

        >>> import nuosc_dnn as nd
        >>> values, mask = nd.observe(nd.read_events()[:3]).padded(8)
        >>> values.shape, mask.shape
        ((3, 8, 16), (3, 8))
        """
        if length < 1:
            raise InputError(f"a padded list holds at least one particle, not {length}")
        mask = np.arange(length) < (self.stops - self.starts)[:, None]
        rows = self.particle_rows[positions_between(self.starts, np.minimum(self.stops, self.starts + length))]
        values = np.zeros((len(self), length, len(self.PADDED_COLUMNS)), np.float32)
        values[mask] = np.hstack([rows[:, KINETIC:], rows[:, [KIND]] == np.arange(len(RECONSTRUCTED))])
        return values, mask

    @property
    def is_muon(self) -> NDArray[np.bool_]:
        """Whether the lepton is a muon."""
        return self.per_event[:, IS_MUON] > 0

    @property
    def is_contained(self) -> NDArray[np.bool_]:
        """Whether the lepton ends inside the detector. Only a muon can leave it."""
        return self.per_event[:, LEPTON_IS_CONTAINED] > 0

    @property
    def has_michel(self) -> NDArray[np.bool_]:
        """Whether a Michel electron is tagged at the end of the lepton's track."""
        return self.per_event[:, LEPTON_HAS_MICHEL] > 0

    @property
    def hadronic_michels(self) -> Floats:
        """The number of Michel electrons that are tagged on the other tracks."""
        return self.per_event[:, HADRONIC_MICHELS]

    @property
    def stray_charge(self) -> Floats:
        """The charge, in GeV, that belongs to no reconstructed particle."""
        return self.per_event[:, STRAY_CHARGE]

    @property
    def hadronic_charge(self) -> Floats:
        """All the charge outside the lepton, in GeV, before any calibration."""
        return self.per_event[:, HADRONIC_CHARGE]

    @property
    def hadronic_energy(self) -> Floats:
        """The calibrated hadronic charge, in a detector with the effect ``calorimetry``.

        In any other it is Eq. 1 of the paper without the lepton: the total energy of mesons and photons, and the
        kinetic energy of baryons. Stray charge is added as it is.
        """
        if calibration := self.detector.calorimetry:
            scale = np.where(self.is_muon, calibration.muon_scale, calibration.electron_scale).astype(np.float32)
            return scale * self.hadronic_charge + self.neutrons.kinetic_energy
        mesons = self.pions.energy + self.photons.energy + self.kaons.energy
        baryons = self.protons.kinetic_energy + self.neutrons.kinetic_energy + self.hyperons.kinetic_energy
        return mesons + baryons + self.stray_charge

    @property
    def visible_energy(self) -> Floats:
        """The calorimetric energy: that of the lepton plus ``hadronic_energy``."""
        return self.lepton.energy + self.hadronic_energy

    @property
    def visible_momentum(self) -> Floats:
        """The sum of all measured momenta, shape (events, 3)."""
        return np.einsum("esc->ec", self.table[:, :SUMS, PX:])
