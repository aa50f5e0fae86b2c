"""The six oscillation parameters, the ways that users write them, and named global fits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, unknown_name

NAMES = ("theta12", "theta13", "theta23", "delta_cp", "dm21", "dm31")
THETA12, THETA13, THETA23, DELTA_CP, DM21, DM31 = range(6)
MIXING_ANGLES = NAMES[:3]
ANGLES = NAMES[:4]
LARGEST_SPLITTING = 1.0  # eV²; far above three-flavour values, and below a forgotten "e-3"

TWINS = {f"sin2_{name}": name for name in MIXING_ANGLES} | {"dm32": "dm31"}
Settings = Mapping[str, float | str]


def index_of(name: str) -> int:
    if name not in NAMES:
        raise unknown_name("parameter", name, NAMES)
    return NAMES.index(name)


def parse_value(name: str, value: float | str) -> float:
    """A number, or for an angle also text such as ``40deg`` or ``0.7rad``."""
    text = str(value).strip().lower().replace("−", "-")
    units = {"deg": math.pi / 180, "°": math.pi / 180, "rad": 1.0} if name in ANGLES else {}
    unit = next((unit for unit in units if text.endswith(unit)), "")
    try:
        number = float(text.removesuffix(unit)) * units.get(unit, 1.0)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name}={value} is not a number" + (", such as 0.7 or 40deg" if units else ""))
    return number


def check_value(name: str, value: float) -> float:
    """Refuse what lies outside the parameter's range, which is mostly degrees given as radians."""
    if name.startswith("sin2_"):
        if not 0 <= value <= 1:
            raise InputError(f"{name}={value:g} is outside 0 to 1")
    elif name in ANGLES:
        low, high, span = (
            (-2 * math.pi, 2 * math.pi, "−2π to 2π") if name == "delta_cp" else (0, math.pi / 2, "0 to π/2")
        )
        if not low - 1e-9 <= value <= high + 1e-9:
            raise InputError(
                f"{name}={value:g} is outside {span}. Angles are in radians; for degrees write {value:g}deg"
            )
    elif not abs(value) <= LARGEST_SPLITTING:
        raise InputError(f"{name}={value:g} is too large. Splittings are in eV², such as 2.5e-3")
    elif name == "dm21" and value < 0:
        raise InputError(f"dm21={value:g} is negative. The ordering is the sign of dm31")
    return value


def wrap_phase(phase: Array) -> Array:
    """The same phase within (−π, π]."""
    return np.pi - (np.pi - phase) % (2 * np.pi)


@dataclass(frozen=True)
class Parameters:
    """Angles in radians, splittings in eV², ``dm31`` = m3² − m1². The defaults are the DUNE TDR's.

    >>> Parameters().updated({"theta23": "45deg"}).theta23
    0.7853981633974483
    """

    theta12: float = 0.5903
    theta13: float = 0.15
    theta23: float = 0.866
    delta_cp: float = -math.pi / 2
    dm21: float = 7.39e-5
    dm31: float = 2.525e-3

    def __post_init__(self) -> None:
        for name in NAMES:
            object.__setattr__(self, name, check_value(name, parse_value(name, getattr(self, name))))

    @classmethod
    def preset(cls, name: str) -> "Parameters":
        if name.lower() not in PRESETS:
            raise unknown_name("preset", name, PRESETS)
        return PRESETS[name.lower()]

    def updated(self, settings: "Settings | Parameters") -> "Parameters":
        """A copy with new values. Takes ``40deg``, ``sin2_theta23``, ``dm32``, and a ``preset`` to start from."""
        if isinstance(settings, Parameters):
            return settings
        given = {name.lower(): value for name, value in settings.items()}
        base = self.preset(str(given.pop("preset"))) if "preset" in given else self
        values: dict[str, float] = {}
        for name, value in given.items():
            if name not in NAMES and name not in TWINS:
                raise unknown_name("parameter", name, [*NAMES, *TWINS, "preset"])
            if TWINS.get(name) in given:
                raise InputError(f"{name} and {TWINS[name]} are the same parameter: give one of them")
            number = parse_value(name, value)
            if name.startswith("sin2_"):
                number = math.asin(math.sqrt(check_value(name, number)))
            values[TWINS.get(name, name)] = number
        if "dm32" in given:
            values["dm31"] += values.get("dm21", base.dm21)
        return replace(base, **values)

    @staticmethod
    def indices(settings: Settings) -> list[int]:
        """Which parameters the settings name, in whichever form."""
        return [index_of(TWINS.get(name.lower(), name.lower())) for name in settings]

    def as_array(self) -> Array:
        return np.array([getattr(self, name) for name in NAMES])


def _global_fit(theta12: float, theta13: float, theta23: float, delta: float, dm21: float, dm3l: float) -> Parameters:
    """NuFIT gives degrees, and Δm²32 for the inverted ordering."""
    angles = map(math.radians, (theta12, theta13, theta23, (delta + 180) % 360 - 180))
    return Parameters(**dict(zip(ANGLES, angles, strict=True)), dm21=dm21, dm31=dm3l if dm3l > 0 else dm3l + dm21)


# NuFIT's fits with Super-Kamiokande's atmospheric data.
PRESETS = {
    "dune-tdr": Parameters(),
    "nufit-5.2": _global_fit(33.41, 8.58, 42.2, 232, 7.41e-5, 2.507e-3),
    "nufit-5.2-inverted": _global_fit(33.41, 8.57, 49.0, 276, 7.41e-5, -2.486e-3),
    "nufit-6.0": _global_fit(33.68, 8.56, 43.3, 212, 7.49e-5, 2.513e-3),
    "nufit-6.0-inverted": _global_fit(33.68, 8.59, 47.9, 274, 7.49e-5, -2.484e-3),
}


def label(name: str) -> str:
    """The parameter's symbol, with the unit of tables and plots."""
    if name.startswith("sin2_"):
        return name.replace("sin2_theta", "sin²θ")
    symbols = {"delta_cp": "δCP", "dm21": "Δm²21", "dm31": "Δm²31", "dm32": "Δm²32"}
    unit = "°" if name in ANGLES else "10⁻⁵ eV²" if name == "dm21" else "10⁻³ eV²"
    return f"{symbols.get(name, name.replace('theta', 'θ'))} [{unit}]"


def display_factor(name: str) -> float:
    """What turns radians or eV² into the unit of ``label``."""
    return 180 / math.pi if name in ANGLES else {"dm21": 1e5, "dm31": 1e3, "dm32": 1e3}.get(name, 1.0)
