"""The settings of a detector: how each kind of particle is measured, and effects that can be switched on and off.

The idealised detector of arXiv:2405.15867 (its Table 1) has none of the effects. Their defaults are the values of the
realistic detector, and the manual's page on the detector gives the source of each number.
"""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

Share = Annotated[float, Field(ge=0, le=1)]
Metres = Annotated[float, Field(gt=0, le=200)]
SmallEnergy = Annotated[float, Field(ge=0, le=1)]  # GeV; the upper limit catches a value that was given in MeV


class SettingGroup(BaseModel):
    """A group of numbers that a user can change."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        in_degrees = info.field_name == "angle" and isinstance(value, str) and value.endswith("deg")
        return math.radians(float(value.removesuffix("deg"))) if in_degrees else value


class Performance(SettingGroup):
    """How one kind of particle is measured, as in a row of Table 1 of arXiv:2405.15867.

    ``threshold`` is a kinetic energy in GeV. ``resolution`` is α in σ(p) = α √(p/GeV) GeV; for neutrons it applies to
    the kinetic energy. ``angle`` is the root mean square of the angle to the true direction, in radians or as "10deg".
    """

    threshold: float = Field(ge=0)
    resolution: float = Field(ge=0)
    angle: float = Field(ge=0)

    @model_validator(mode="after")
    def _units(self) -> Self:
        if self.threshold >= 5:
            raise ValueError(f"threshold is in GeV: for {self.threshold:g} MeV write {self.threshold / 1000:g}")
        if self.resolution >= 2:
            raise ValueError(f"resolution is a fraction: for {self.resolution:g}% write {self.resolution / 100:g}")
        if self.angle >= 1:
            raise ValueError(f"angle is in radians, and under 1: for degrees write {self.angle:g}deg")
        return self


class Containment(SettingGroup):
    """The argon is a box with its ``length`` along the beam, and vertices lie at least ``margin`` from every wall.

    A muon that leaves the box is measured by multiple scattering. ``exiting_resolution`` is then the width of the
    logarithm of its momentum, which levels off at ``saturation`` GeV, where the track is too straight to tell.
    """

    width: Metres = 7.26
    height: Metres = 12.0
    length: Metres = 13.94
    margin: float = Field(0.5, ge=0)
    exiting_resolution: Share = 0.2
    saturation: float = Field(10.0, gt=0)

    @model_validator(mode="after")
    def _has_fiducial_volume(self) -> Self:
        if 2 * self.margin > min(self.width, self.height, self.length):
            raise ValueError("the margin leaves no room for a vertex. All lengths are in metres")
        return self


class Showers(SettingGroup):
    """The ``constant_term`` of a shower's resolution, and the mean share of its energy that is lost as ``leakage``.

    The stochastic term is the ``resolution`` of the rows ``electron`` and ``photon``.
    """

    constant_term: Share = 0.02
    leakage: float = Field(0.02, ge=0, le=0.5)


class Reinteraction(SettingGroup):
    """A hadron scatters on argon after a mean path of ``length`` metres, unless it has stopped by then.

    Of the energy that it has left, a ``visible_share`` turns into charge, with this ``spread`` between hadrons.
    """

    length: Metres = 0.75
    visible_share: float = Field(0.58, gt=0, lt=1)
    spread: Share = 0.18


class Recombination(SettingGroup):
    """Dense ionisation is quenched: a proton of kinetic energy K leaves the charge K² / (K + ``half_energy``).

    For other particles, ``half_energy`` scales with the mass. ``fluctuation`` is the charge's relative width.
    """

    half_energy: SmallEnergy = 0.06
    fluctuation: Share = 0.14


class NeutronDeposits(SettingGroup):
    """The median share of an unidentified neutron's kinetic energy that turns into charge, and its ``spread``.

    The share rises from that of a ``slow`` neutron to that of a ``fast`` one, and is half way at 1.5 GeV.
    """

    slow: float = Field(0.24, gt=0, lt=1)
    fast: float = Field(0.58, gt=0, lt=1)
    spread: Share = 0.15


class Tracking(SettingGroup):
    """The ``efficiency`` of finding a hadron or photon that is above its threshold."""

    efficiency: Share = 0.92


class Confusion(SettingGroup):
    """The probability that one kind of particle is taken for another. Kaons pass for pions, hyperons for protons."""

    proton_as_pion: Share = 0.08
    pion_as_proton: Share = 0.12
    pion_as_muon: Share = 0.2
    photon_as_electron: Share = 0.2

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.pion_as_proton + self.pion_as_muon > 1:
            raise ValueError("pion_as_proton and pion_as_muon add up to more than 1")
        return self


class StrayCharge(SettingGroup):
    """Charge that belongs to no track.

    The shares are the mean parts of their charge that muons, hadrons and showers lose to it. ``broken_muons`` is the
    probability that a contained muon's track ends early, and ``noise`` the mean charge in GeV from no particle at all.
    """

    muon_share: float = Field(0.07, ge=0, le=0.5)
    hadron_share: float = Field(0.15, ge=0, le=0.5)
    shower_share: float = Field(0.08, ge=0, le=0.5)
    broken_muons: Share = 0.13
    noise: SmallEnergy = 0.07


class Michel(SettingGroup):
    """A muon or pion that stops decays to a Michel electron, unless it is negative and argon captures it.

    The electron is tagged with this ``efficiency``. Any other track gets a tag with the probability ``false_tags``.
    """

    muon_capture: Share = 0.74
    pion_capture: Share = 1.0
    efficiency: Share = 0.6
    false_tags: Share = 0.03


class Calorimetry(SettingGroup):
    """All charge is collected, also that of particles under threshold, and calibrated as DUNE does it.

    The hadronic energy is the charge outside the lepton times a scale, which makes up on average for what is unseen.
    Events with a muon and events with an electron each have their own.
    """

    muon_scale: float = Field(1.45, gt=0, le=5)
    electron_scale: float = Field(1.35, gt=0, le=5)


EFFECTS: dict[str, type[SettingGroup]] = {
    "containment": Containment,
    "showers": Showers,
    "reinteraction": Reinteraction,
    "recombination": Recombination,
    "neutron_deposits": NeutronDeposits,
    "tracking": Tracking,
    "confusion": Confusion,
    "stray_charge": StrayCharge,
    "michel": Michel,
    "calorimetry": Calorimetry,
}
