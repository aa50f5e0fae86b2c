"""The values of the oscillation parameters, the ways that users write them, and named global fits."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic_core import core_schema

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.core.parameter import Parameter
from nuosc_dnn.oscillation.physics import BUILT_IN, DENSITY_SCALE, STANDARD, THREE_FLAVOURS, Physics, physics

NAMES = STANDARD.names
Settings = Mapping[str, float | str]

_KNOWN = {each.name: each for model in BUILT_IN.values() for each in (*model.parameters, DENSITY_SCALE)}
_SINE = re.compile(r"(sin2_2|sin2_)(theta\d\d)")


class Quantity(NamedTuple):
    """A parameter, or another way to state it: sin²θ or sin²2θ of a mixing angle, or Δm²32 for Δm²31."""

    name: str
    parameter: Parameter
    form: Literal["plain", "sin2_", "sin2_2", "dm32"] = "plain"

    @classmethod
    def named(cls, name: str, model: Physics, *, has_density: bool = False) -> "Quantity":
        known = {each.name: each for each in (*model.parameters, *([DENSITY_SCALE] if has_density else []))}
        quantity = _quantity(name.lower(), known)
        if quantity:
            return quantity
        for other in BUILT_IN.values():
            if _quantity(name.lower(), {each.name: each for each in other.own_parameters}):
                raise InputError(
                    f"{name} belongs to the model {other.name}: choose that with --physics or with_physics"
                )
        sines = (f"sin2_{each}" for each in known if _SINE.fullmatch(f"sin2_{each}"))
        raise unknown_name("parameter", name, [*known, *sines, "sin2_2theta13", "dm32"])

    def at(self, values: Mapping[str, Any]) -> Any:
        """The quantity's value, from the values of the parameters."""
        own = values[self.parameter.name]
        if self.form == "dm32":
            return own - values["dm21"]
        return own if self.form == "plain" else np.sin(own * (2 if self.form == "sin2_2" else 1)) ** 2

    def angle(self, value: Any) -> Any:
        """The angle that has this sine; up to 45° for sin²2θ. Any other quantity is returned as it is."""
        return np.arcsin(np.sqrt(value)) / (2 if self.form == "sin2_2" else 1) if "sin" in self.form else value

    def parse(self, value: float | str) -> float:
        """A number, or for an angle also text such as ``40deg`` or ``0.7rad``."""
        text = str(value).strip().lower().replace("−", "-")
        is_angle = self.form == "plain" and (self.parameter.is_angle or self.parameter.period == 2 * math.pi)
        units = {"deg": math.pi / 180, "°": math.pi / 180, "rad": 1.0} if is_angle else {}
        unit = next((unit for unit in units if text.endswith(unit)), "")
        try:
            number = float(text.removesuffix(unit)) * units.get(unit, 1.0)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.name}={value} is not a number" + (", such as 0.7 or 40deg" if units else ""))
        return number

    def checked(self, given: float | str) -> float:
        """Parse a value, and refuse one outside the range, which mostly means that degrees were given as radians."""
        value, parameter = self.parse(given), self.parameter
        low, high = (-parameter.period, parameter.period) if parameter.period else parameter.bounds
        low, high = (0, 1) if "sin" in self.form else (low, high)
        slack = 1e-9 * (parameter.is_angle and self.form == "plain")
        if low - slack <= value <= high + slack:
            return value
        if slack:
            span = "−2π to 2π" if parameter.period else "0 to π/2"
            raise InputError(
                f"{self.name}={value:g} is outside {span}. Angles are in radians; for degrees write {value:g}deg"
            )
        if self.name == "dm21" and value < 0:
            raise InputError(f"dm21={value:g} is negative. The ordering is the sign of dm31")
        if "eV²" in parameter.unit:
            raise InputError(f"{self.name}={value:g} is too large. Splittings are in eV², such as 2.5e-3")
        raise InputError(f"{self.name}={value:g} is outside {low:g} to {high:g}")


def _quantity(name: str, known: Mapping[str, Parameter]) -> Quantity | None:
    if name in known:
        return Quantity(name, known[name])
    if name == "dm32" and "dm31" in known:
        return Quantity(name, known["dm31"], "dm32")
    sine: Any = _SINE.fullmatch(name)
    return Quantity(name, known[sine[2]], sine[1]) if sine and sine[2] in known else None


def wrap_phase(phase: Any, period: Any = 2 * np.pi) -> Any:
    """The same phase within (−π, π]."""
    return period / 2 - (period / 2 - phase) % period


@dataclass(frozen=True)
class Parameters:
    """The values of the oscillation parameters. The defaults are those of the DUNE TDR.

    ``under`` adds the parameters of new physics, which can then be read and set like the others.

    Attributes:
        theta12: The solar mixing angle θ12, in radians.
        theta13: The reactor mixing angle θ13, in radians.
        theta23: The atmospheric mixing angle θ23, in radians.
        delta_cp: The CP-violating phase δCP, in radians.
        dm21: Δm²21 = m2² − m1², in eV².
        dm31: Δm²31 = m3² − m1², in eV². It is negative in the inverted ordering.

    >>> import nuosc_dnn as nd
    >>> nd.Parameters().updated({"theta23": "45deg"}).theta23
    0.7853981633974483
    >>> nd.Parameters().under("nsi", eps_emu=0.05).eps_emu
    0.05
    """

    theta12: float = THREE_FLAVOURS[0].center
    theta13: float = THREE_FLAVOURS[1].center
    theta23: float = THREE_FLAVOURS[2].center
    delta_cp: float = THREE_FLAVOURS[3].center
    dm21: float = THREE_FLAVOURS[4].center
    dm31: float = THREE_FLAVOURS[5].center

    physics: ClassVar[Physics] = STANDARD

    def __post_init__(self) -> None:
        for each in THREE_FLAVOURS:
            object.__setattr__(self, each.name, Quantity(each.name, each).checked(getattr(self, each.name)))

    @classmethod
    def preset(cls, name: str) -> "Parameters":
        """Give a published set of values.

        Args:
            name: The name of the set, such as ``nufit-6.0`` or ``nufit-6.0-inverted``.

        >>> import nuosc_dnn as nd
        >>> nd.Parameters.preset("nufit-6.0-inverted").dm31 < 0
        True
        """
        if name.lower() not in PRESETS:
            raise unknown_name("preset", name, PRESETS)
        return PRESETS[name.lower()]

    @staticmethod
    def among(values: Mapping[str, float]) -> "Parameters":
        """Pick the six standard parameters out of a mapping.

        Args:
            values: Values by name. Those of other parameters are ignored.

        >>> Parameters.among(Parameters(theta23=0.7).as_dict() | {"loss": 0.1}).theta23
        0.7
        """
        return Parameters(*(wrap_phase(values[name]) if name == "delta_cp" else values[name] for name in NAMES))

    def under(self, model: str | Physics, **values: float | str) -> "Parameters":
        """Make a copy with the same values in another oscillation model.

        Args:
            model: ``nsi``, ``sterile``, the name of a plugin, or a ``Physics``.
            values: Values of its parameters. New parameters that are not named have their defaults.

        >>> Parameters().under("sterile", dm41=1.0).dm41
        1.0
        """
        chosen, known = physics(model), self.as_dict()
        return _of(chosen, {each.name: known.get(each.name, each.center) for each in chosen.parameters}).updated(values)

    def updated(self, settings: "Settings | Parameters") -> "Parameters":
        """Make a copy with some new values.

        Args:
            settings: Values by name. An angle may be text such as ``"40deg"``, and a name may be that of a quantity
                such as ``sin2_theta23`` or ``dm32``. The key ``preset`` names a published set to start from.

        >>> round(Parameters().updated({"sin2_theta23": 0.5}).theta23, 4)
        0.7854
        """
        if isinstance(settings, Parameters):
            return settings if settings.physics != STANDARD else _of(self.physics, self.as_dict() | settings.as_dict())
        given = {name.lower(): value for name, value in settings.items()}
        values = self.as_dict() | (self.preset(str(given.pop("preset"))).as_dict() if "preset" in given else {})
        named: dict[str, str] = {}
        for name, value in given.items():
            quantity = Quantity.named(name, self.physics)
            own = quantity.parameter.name
            if named.setdefault(own, name) != name:
                raise InputError(f"{name} and {named[own]} are the same parameter: give one of them")
            number = float(quantity.angle(quantity.checked(value)))
            # sin²2θ does not tell the octant, which therefore stays.
            values[own] = math.pi / 2 - number if quantity.form == "sin2_2" and values[own] > math.pi / 4 else number
        if "dm32" in given:
            values["dm31"] += values["dm21"]
        return _of(self.physics, values)

    def as_dict(self) -> dict[str, float]:
        """Give the value of every parameter of the model, by name.

        >>> list(Parameters().as_dict())
        ['theta12', 'theta13', 'theta23', 'delta_cp', 'dm21', 'dm31']
        """
        return {name: getattr(self, name) for name in self.physics.names}

    def as_array(self) -> Array:
        """Give the values of all parameters, in the order of ``as_dict``.

        >>> Parameters().as_array()[:3].tolist()
        [0.5903, 0.15, 0.866]
        """
        return np.array(list(self.as_dict().values()))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Results store the values by name, and not the model."""
        as_dict = core_schema.plain_serializer_function_ser_schema(Parameters.as_dict)
        return core_schema.no_info_plain_validator_function(_restored, serialization=as_dict)


@dataclass(frozen=True)
class _WithNewPhysics(Parameters):
    physics: Physics = STANDARD  # type: ignore[misc]
    others: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __getattr__(self, name: str) -> float:
        if name not in vars(self).get("others", ()):
            raise AttributeError(name)
        return self.others[name]

    def __repr__(self) -> str:
        return f"{Parameters.among(self.as_dict())}.under({self.physics.name!r}, **{self.others})"


def _of(model: Physics, values: Mapping[str, float]) -> Parameters:
    standard = [values[name] for name in NAMES]
    if model == STANDARD:
        return Parameters(*standard)
    return _WithNewPhysics(*standard, model, {each.name: values[each.name] for each in model.own_parameters})  # type: ignore[call-arg, arg-type]


def _restored(stored: Any) -> Parameters:
    if isinstance(stored, Parameters):
        return stored
    if not isinstance(stored, Mapping) or not stored.keys() >= set(NAMES):
        raise ValueError(f"the parameters must include {', '.join(NAMES)}")
    unknown = Physics("stored", tuple(Parameter(name) for name in stored if name not in NAMES))
    return _of(next((each for each in BUILT_IN.values() if set(each.names) == set(stored)), unknown), stored)


def _global_fit(theta12: float, theta13: float, theta23: float, delta: float, dm21: float, dm3l: float) -> Parameters:
    """NuFIT gives degrees, and Δm²32 for the inverted ordering."""
    angles = map(math.radians, (theta12, theta13, theta23, (delta + 180) % 360 - 180))
    return Parameters(**dict(zip(NAMES, angles, strict=False)), dm21=dm21, dm31=dm3l if dm3l > 0 else dm3l + dm21)


# NuFIT's fits with Super-Kamiokande's atmospheric data.
PRESETS = {
    "dune-tdr": Parameters(),
    "nufit-5.2": _global_fit(33.41, 8.58, 42.2, 232, 7.41e-5, 2.507e-3),
    "nufit-5.2-inverted": _global_fit(33.41, 8.57, 49.0, 276, 7.41e-5, -2.486e-3),
    "nufit-6.0": _global_fit(33.68, 8.56, 43.3, 212, 7.49e-5, 2.513e-3),
    "nufit-6.0-inverted": _global_fit(33.68, 8.59, 47.9, 274, 7.49e-5, -2.484e-3),
}


def described(name: str) -> Parameter:
    """How tables and plots show a quantity. One that is not built in is shown by its name, as it is."""
    quantity = _quantity(name, _KNOWN)
    if quantity is None:
        return Parameter(name)
    if "sin" in quantity.form:
        return Parameter(name, symbol=("sin²2" if quantity.form == "sin2_2" else "sin²") + quantity.parameter.symbol)
    return replace(quantity.parameter, symbol="Δm²32") if name == "dm32" else quantity.parameter


def label(name: str) -> str:
    """The quantity's symbol, with the unit of tables and plots."""
    return described(name).label


def display_factor(name: str) -> float:
    """What turns radians or eV² into the unit of ``label``."""
    return described(name).display_factor


def shown(name: str, value: float) -> str:
    """A value as text for a table, in the unit of the quantity's label."""
    parameter = described(name)
    is_standard = _quantity(name, {each.name: each for each in THREE_FLAVOURS}) is not None
    style = ".2f" if parameter.is_angle else ".4f" if is_standard else ".4g"
    number = value * parameter.display_factor
    return f"{round(number, 9) + 0 if name in _KNOWN else number:{style}}"
