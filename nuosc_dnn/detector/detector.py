"""A detector as data: a threshold and two resolutions for each kind of particle, and effects that can be switched."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, model_validator

from nuosc_dnn.core.errors import InputError, invalid, unknown_name
from nuosc_dnn.core.yaml_file import lower_keys, read_yaml
from nuosc_dnn.detector import effects
from nuosc_dnn.detector.effects import EFFECTS, Performance

Neutrons = Literal["none", "energy", "direction"]
NEUTRON_SCENARIOS: tuple[Neutrons, ...] = get_args(Neutrons)
PARTICLES = ("muon", "electron", "photon", "pion", "kaon", "proton", "neutron")


def _row(threshold: float, resolution: float, degrees: float) -> Performance:
    return Performance(threshold=threshold, resolution=resolution, angle=math.radians(degrees))


_TABLE_1 = {
    **dict.fromkeys(("muon", "electron", "photon"), _row(0.03, 0.05, 2)),
    **dict.fromkeys(("pion", "kaon", "proton"), _row(0.03, 0.10, 10)),
    "neutron": _row(0.1, 0.40, 10),
}
_REALISTIC = {
    "muon": _row(0.03, 0.05, 2),
    "electron": _row(0.03, 0.10, 2),
    "photon": _row(0.03, 0.05, 2),
    "pion": _row(0.03, 0.04, 10),
    "kaon": _row(0.03, 0.04, 10),
    "proton": _row(0.035, 0.03, 10),
    **{name: effect() for name, effect in EFFECTS.items()},
}
_BASES: dict[str, dict[str, Any]] = {"paper": _TABLE_1, "realistic": _TABLE_1 | _REALISTIC}
_SWITCHES = {"on": True, "off": False}


class Detector(BaseModel):
    """A liquid-argon detector without a magnetic field.

    ``Detector.realistic()`` is like DUNE's, and is used wherever no detector is given. ``Detector.paper()`` is the
    idealised one of Table 1 in arXiv:2405.15867. docs/detector.md lists every setting.

    Each setting is a keyword argument:

    - ``base`` is "paper" (the default here) or "realistic". Whatever else is not given comes from it.
    - ``neutrons`` is what is measured of neutrons as particles: "none", their "energy", or their "direction" too.
    - ``muon``, ``electron``, ``photon``, ``pion``, ``kaon``, ``proton`` and ``neutron`` each take a ``threshold``, a
      ``resolution`` and an ``angle``.
    - Each effect, such as ``containment``, ``showers`` or ``michel``, takes its numbers, or "on" or "off".

    >>> Detector(neutrons="energy", proton={"threshold": 0.05}).proton.resolution
    0.1
    >>> Detector(base="realistic", michel="off", tracking={"efficiency": 0.8}).differences(Detector.realistic())
    ['michel: off, not on', 'tracking.efficiency: 0.8, not 0.92']
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[1] = 1
    neutrons: Neutrons = "none"
    muon: Performance
    electron: Performance
    photon: Performance
    pion: Performance
    kaon: Performance
    proton: Performance
    neutron: Performance
    containment: effects.Containment | None = None
    showers: effects.Showers | None = None
    reinteraction: effects.Reinteraction | None = None
    recombination: effects.Recombination | None = None
    neutron_deposits: effects.NeutronDeposits | None = None
    tracking: effects.Tracking | None = None
    confusion: effects.Confusion | None = None
    stray_charge: effects.StrayCharge | None = None
    michel: effects.Michel | None = None
    calorimetry: effects.Calorimetry | None = None
    # A saved detector holds only the name of a user's function, because loading a file must never run code.
    function_name: str | None = None
    _function: Callable[..., Any] | None = PrivateAttr(None)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise invalid("detector", error) from None

    # Where a detector is part of a config or a model's card, this makes pydantic skip the __init__ above. It can then
    # report the whole path to a wrong setting, such as detector.proton.threshold.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        """Take every setting that is not given from the base. A config may also give just the base's name."""
        given = {"base": given} if isinstance(given, str) else lower_keys(given)
        if not isinstance(given, dict):
            return given
        if (base := str(given.pop("base", "paper")).lower()) not in _BASES:
            raise unknown_name("detector", base, _BASES)
        settings = _BASES[base] | given
        for name in given.keys() & {*PARTICLES, *EFFECTS}:
            value = _SWITCHES.get(given[name].lower(), given[name]) if isinstance(given[name], str) else given[name]
            if isinstance(value, dict):
                settings[name] = dict(_BASES[base].get(name, {})) | lower_keys(value)
            elif name in EFFECTS and isinstance(value, bool):
                settings[name] = {} if value else None
            elif value is None and name in _BASES[base]:
                raise InputError(f"{name} is empty. Give its settings{', or on or off' if name in EFFECTS else ''}")
        return settings

    @classmethod
    def realistic(cls) -> Self:
        """Give the default detector, which is tuned to DUNE's TDR and to DUNE's full simulation.

        >>> Detector.realistic().proton.threshold
        0.035
        """
        return cls(base="realistic")

    @classmethod
    def paper(cls, neutrons: str = "none") -> Self:
        """Give the idealised detector of Table 1 in arXiv:2405.15867, with thresholds and smearing only.

        Args:
            neutrons: What is measured of neutrons: "none", their "energy", or their "direction" too.

        >>> Detector.paper("energy").name
        'paper, neutrons: energy'
        """
        return cls().with_neutrons(neutrons)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a detector from a YAML file.

        Args:
            path: The file. It lists the settings that differ from its ``base``, which is "paper" if it names none.

        >>> file = getfixture("tmp_path") / "detector.yaml"
        >>> _ = file.write_text("base: realistic\\nproton: {threshold: 0.05}\\n")
        >>> Detector.load(file).differences(Detector.realistic())
        ['proton.threshold: 0.05, not 0.035']
        """
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            raise invalid(str(path), error) from None

    @classmethod
    def from_function(cls, function: Callable[..., Any], name: str | None = None) -> Self:
        """Make a detector of your own from a function.

        Args:
            function: Takes ``(particles, random)`` and returns the reconstructed particles. Both lists are awkward
                arrays with a list for each event, and the fields ``pdg``, ``px``, ``py`` and ``pz`` in GeV.
                ``random.normal()`` and ``random.uniform()`` give a new random number for each true particle.
            name: What results and models call this detector. By default it is the function's name.

        >>> def blind_to_neutrons(particles, random):
        ...     return particles[particles.pdg != 2112]
        >>> Detector.from_function(blind_to_neutrons).name
        'blind_to_neutrons'
        """
        if not callable(function):
            raise InputError(f"a detector's function takes (particles, random), and {function!r:.80} is no function")
        # Any neutron that the function returns counts as measured, with its direction.
        detector = cls(neutrons="direction", function_name=name or getattr(function, "__name__", "function"))
        detector._function = function
        return detector

    @property
    def function(self) -> Callable[..., Any] | None:
        """The function of a detector that ``from_function`` made, and otherwise None."""
        if self.function_name and self._function is None:
            raise InputError(
                f"the detector is the function {self.function_name}, which no file can hold. "
                "In Python, pass detector=nd.Detector.from_function(…)"
            )
        return self._function

    @property
    def effects(self) -> tuple[str, ...]:
        """The names of the effects that are switched on."""
        return tuple(name for name in EFFECTS if getattr(self, name) is not None)

    @property
    def is_idealised(self) -> bool:
        """Whether it only applies thresholds and Gaussian smearing, as the paper's does."""
        return not (self.effects or self.function_name)

    @property
    def treats_flavours_alike(self) -> bool:
        """Whether muons and electrons are measured in the same way, so that νμ events can stand in for νe events."""
        return self.is_idealised and self.muon == self.electron

    @property
    def name(self) -> str:
        """A few words for a title, such as "realistic" or "paper, neutrons: energy"."""
        if self.function_name:
            return self.function_name
        base = "paper" if self.is_idealised else "realistic"
        is_changed = self.differences(Detector(base=base, neutrons=self.neutrons))
        name = f"{base}, changed" if is_changed else base
        return name if self.neutrons == "none" else f"{name}, neutrons: {self.neutrons}"

    def _with(self, **changes: Any) -> Self:
        if self.function_name:
            raise InputError(f"the detector is the function {self.function_name}, which has no settings to change")
        return type(self)(**(dict(self) | changes))

    def with_neutrons(self, neutrons: str) -> Self:
        """Give a copy that measures more or less of neutrons.

        Args:
            neutrons: "none", their "energy", or their "direction" too.

        >>> Detector.realistic().with_neutrons("direction").name
        'realistic, neutrons: direction'
        """
        if neutrons not in NEUTRON_SCENARIOS:
            raise unknown_name("neutron scenario", neutrons, NEUTRON_SCENARIOS)
        return self._with(neutrons=neutrons)

    def without(self, *names: str) -> Self:
        """Give a copy with some effects switched off.

        Args:
            names: The names of the effects, as ``effects`` lists them.

        >>> "michel" in Detector.realistic().without("michel").effects
        False
        """
        for name in names:
            if name not in EFFECTS:
                raise unknown_name("detector effect", name, EFFECTS)
        return self._with(**dict.fromkeys(names))

    def with_value(self, name: str, value: float | str) -> Self:
        """Give a copy with one number changed.

        Args:
            name: The name of the setting, as ``settings`` lists them.
            value: Its new value. An angle may also be given as text, such as "5deg".

        >>> Detector.realistic().with_value("proton.threshold", 0.05).proton.threshold
        0.05
        """
        groups = dict.fromkeys(PARTICLES, Performance) | EFFECTS
        if name not in (known := [f"{group}.{key}" for group, kind in groups.items() for key in kind.model_fields]):
            raise unknown_name("detector setting", name, known)
        group, key = name.split(".")
        if group in EFFECTS and group not in self.effects:
            raise InputError(f"{name} has no effect, because {group} is off in this detector")
        if name not in self.settings() and not self.function_name:
            raise InputError(f"{name} has no effect with neutrons={self.neutrons}. Choose another neutron scenario")
        return self._with(**{group: dict(getattr(self, group)) | {key: value}})

    def settings(self) -> dict[str, float]:
        """Give every number that has an effect in this detector, by the name that ``with_value`` takes.

        >>> Detector.paper().settings()["muon.resolution"]
        0.05
        """
        unused: Any = {"none": "neutron.", "energy": "neutron.angle", "direction": ()}[self.neutrons]
        groups = () if self.function_name else (*PARTICLES, *self.effects)
        numbers = {f"{group}.{key}": value for group in groups for key, value in getattr(self, group)}
        return {name: value for name, value in numbers.items() if not name.startswith(unused)}

    def differences(self, other: "Detector") -> list[str]:
        """List the settings in which two detectors would see events differently.

        Args:
            other: The detector to compare this one with.

        Returns:
            A line for each difference, in the form "setting: this one's value, not the other's".

        >>> Detector(proton={"threshold": 0.05}).differences(Detector.paper())
        ['proton.threshold: 0.05, not 0.03']
        """
        if self.function_name != other.function_name or self.is_idealised != other.is_idealised:
            return [f"{self.name}, not {other.name}"]
        if self.neutrons != other.neutrons:
            return [f"neutrons: {self.neutrons}, not {other.neutrons}"]
        found = [f"{name}: on, not off" for name in self.effects if name not in other.effects]
        found += [f"{name}: off, not on" for name in other.effects if name not in self.effects]
        theirs = other.settings()
        return found + [
            f"{name}: {value:g}, not {theirs[name]:g}"
            for name, value in self.settings().items()
            if not math.isclose(value, theirs.get(name, value), rel_tol=1e-3)
        ]


def as_detector(detector: Detector | str | Path | None) -> Detector:
    """Give the detector that a user means: by its name, by its file, or the realistic one for None."""
    if isinstance(detector, Detector):
        return detector
    if detector is None:
        return Detector.realistic()
    if isinstance(detector, str) and detector.lower() in _BASES:
        return Detector(base=detector)
    if not isinstance(detector, str | Path):
        raise InputError(f"{detector!r:.80} is no detector. For a function, use nd.Detector.from_function")
    if not Path(detector).is_file():
        raise InputError(f"{detector}: no such detector file. Give the path of one, or a name: realistic, paper")
    return Detector.load(detector)
