"""A detector as data: a threshold and two resolutions for each kind of particle."""

import math
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from nuosc_dnn.core.errors import InputError, invalid, unknown_name
from nuosc_dnn.core.yaml_file import lower_keys, read_yaml

Neutrons = Literal["none", "energy", "direction"]
NEUTRON_SCENARIOS: tuple[Neutrons, ...] = get_args(Neutrons)
PARTICLES = ("muon", "electron", "photon", "pion", "kaon", "proton", "neutron")


class Performance(BaseModel):
    """One row of Table 1 of arXiv:2405.15867.

    ``threshold`` is a kinetic energy in GeV. ``resolution`` is α in σ(p) = α √(p/GeV) GeV; for neutrons it applies to
    the kinetic energy. ``angle`` is the root mean square of the angle to the true direction, in radians or as "10deg".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    threshold: float = Field(ge=0)
    resolution: float = Field(ge=0)
    angle: float = Field(ge=0)

    @field_validator("*", mode="before")
    @classmethod
    def _number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        in_degrees = info.field_name == "angle" and isinstance(value, str) and value.endswith("deg")
        return math.radians(float(value.removesuffix("deg"))) if in_degrees else value

    @model_validator(mode="after")
    def _units(self) -> Self:
        if self.threshold >= 5:
            raise ValueError(f"threshold is in GeV: for {self.threshold:g} MeV write {self.threshold / 1000:g}")
        if self.resolution >= 2:
            raise ValueError(f"resolution is a fraction: for {self.resolution:g}% write {self.resolution / 100:g}")
        if self.angle >= 1:
            raise ValueError(f"angle is in radians, and under 1: for degrees write {self.angle:g}deg")
        return self


_SHARP = Performance(threshold=0.03, resolution=0.05, angle=math.radians(2))
_HADRONIC = Performance(threshold=0.03, resolution=0.10, angle=math.radians(10))


class Detector(BaseModel):
    """A liquid-argon detector without charge identification. Whatever is not given is as in Table 1 of the paper.

    ``neutrons`` says what is measured of them: nothing, their ``energy``, or their energy and ``direction``.

    >>> Detector(neutrons="energy", proton={"threshold": 0.05}).proton.resolution
    0.1
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[1] = 1
    neutrons: Neutrons = "none"
    muon: Performance = _SHARP
    electron: Performance = _SHARP
    photon: Performance = _SHARP
    pion: Performance = _HADRONIC
    kaon: Performance = _HADRONIC
    proton: Performance = _HADRONIC
    neutron: Performance = Performance(threshold=0.1, resolution=0.40, angle=math.radians(10))

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, settings: Any) -> Any:
        return lower_keys(settings)

    @field_validator(*PARTICLES, mode="before")
    @classmethod
    def _complete_row(cls, row: Any, info: Any) -> Any:
        defaults = cls.model_fields[info.field_name].default.model_dump()
        return defaults | lower_keys(row) if isinstance(row, dict) else row

    @classmethod
    def paper(cls, neutrons: str = "none") -> Self:
        """Table 1 of arXiv:2405.15867, in one of its three neutron scenarios."""
        return cls().with_neutrons(neutrons)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a YAML file that lists what differs from Table 1, such as ``proton: {threshold: 0.05}``."""
        return cls._checked(read_yaml(path), str(path))

    @classmethod
    def _checked(cls, settings: dict[str, Any], where: str) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise invalid(where, error) from None

    def with_neutrons(self, neutrons: str) -> Self:
        """A copy in another neutron scenario."""
        if neutrons not in NEUTRON_SCENARIOS:
            raise unknown_name("neutron scenario", neutrons, NEUTRON_SCENARIOS)
        return self.model_copy(update={"neutrons": neutrons})

    def with_value(self, name: str, value: float | str) -> Self:
        """A copy with one number changed, such as ``with_value("proton.threshold", 0.05)``."""
        if name not in (known := [f"{row}.{column}" for row in PARTICLES for column in Performance.model_fields]):
            raise unknown_name("detector setting", name, known)
        if name not in self.settings():
            raise InputError(f"{name} has no effect with neutrons={self.neutrons}. Choose another neutron scenario")
        row, column = name.split(".")
        settings = self.model_dump()
        settings[row][column] = value
        return self._checked(settings, "detector")

    def settings(self) -> dict[str, float]:
        """The numbers that have an effect in this neutron scenario, by the names that ``with_value`` takes."""
        idle = {"none": "neutron.", "energy": "neutron.angle", "direction": ()}[self.neutrons]
        numbers = {f"{row}.{column}": value for row in PARTICLES for column, value in getattr(self, row)}
        return {name: value for name, value in numbers.items() if not name.startswith(idle)}  # type: ignore[arg-type]

    def differences(self, other: "Detector") -> list[str]:
        """Each setting in which the two would see events differently, as "name: ours, not theirs"."""
        if self.neutrons != other.neutrons:
            return [f"neutrons: {self.neutrons}, not {other.neutrons}"]
        theirs = other.settings()
        return [
            f"{name}: {value:g}, not {theirs[name]:g}"
            for name, value in self.settings().items()
            if not math.isclose(value, theirs[name], rel_tol=1e-3)
        ]
