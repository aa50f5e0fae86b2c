"""What to read from a user's tables: the samples, the constants in their formulas, and the systematics."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from nuosc_dnn.core.errors import InputError, naming, unknown_name
from nuosc_dnn.core.yaml_file import lower_keys
from nuosc_dnn.events.source import Paths
from nuosc_dnn.response.building import Shape, check_shape
from nuosc_dnn.response.classes import DEFAULT_MIGRATION

TRUTH = ("true_energy", "flavour", "charged_current", "weight", "generated")
SIGMA = "sigma"  # in a systematic's formulas, the number of standard deviations


def as_formula(value: Any) -> str:
    """Turn a value into the text of a formula. A config gives a constant such as `weight: 1` as a number."""
    if not isinstance(value, str | int | float):
        raise InputError(f"expected a column's name or a formula, and not {value!r:.60}")
    return str(int(value) if isinstance(value, bool) else value)


def substituted(formula: str, values: Mapping[str, str | float]) -> str:
    """The formula with these values, or other formulas, in place of some of its names.

    >>> substituted("score > cut && cut_2 < E", {"cut": 0.8, "E": "1.02 * E"})
    'score > 0.8 && cut_2 < (1.02 * E)'
    """
    if not values:
        return formula
    names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))

    def written(found: re.Match[str]) -> str:
        value = values.get(found[0].strip("`"))
        return found[0] if value is None else f"({value})" if isinstance(value, str) or value < 0 else str(value)

    return re.sub(rf"`[^`]*`|(?<![\w.])(?:{names})(?![\w.])", written, formula)


def mentions(formula: str, name: str) -> bool:
    return substituted(formula, {name: "?"}) != formula


def known_keys(given: Any, kind: type) -> dict[str, Any]:
    """Check a config's keys, in any letter case, against a dataclass's fields. Keys without a value are dropped."""
    known = [each.name for each in fields(kind)]
    if not isinstance(given, Mapping):
        raise InputError(f"expected the keys {', '.join(known)}, and not {given!r:.60}")
    lowered = lower_keys(dict(given))
    for key in lowered.keys() - set(known):
        raise unknown_name("key", key, known)
    return {key: value for key, value in lowered.items() if value is not None}


@dataclass(frozen=True)
class SampleColumns:
    """The definition of one sample of selected events.

    For a table, each part is a column's name or a formula. For simulated events, it is a function of the observables.

    Args:
        reco_energy: The reconstructed energy.
        select: The condition that the sample's events meet. By default all do.
        event_class: Up to 32 labels, each of which is fitted as a sample of its own.

    >>> SampleColumns("Ev_reco_nue", select="cvnnue > 0.85").event_class is None
    True
    """

    reco_energy: Any
    select: Any = None
    event_class: Any = None

    @classmethod
    def of(cls, given: Any) -> Self:
        """Make a sample from a mapping, such as a config holds.

        Args:
            given: A mapping with the keys ``reco_energy``, ``select`` and ``event_class``, or a ``SampleColumns``.

        >>> SampleColumns.of({"reco_energy": "Ereco", "select": "score > 0.8"}).select
        'score > 0.8'
        """
        keys = known_keys(vars(given) if isinstance(given, cls) else given, cls)
        if "reco_energy" not in keys:
            raise InputError("a sample needs `reco_energy`")
        return cls(**keys)

    def formulas(self) -> dict[str, str]:
        """Give the parts that are set, each as the text of a formula.

        >>> SampleColumns("Ereco", select=1).formulas()
        {'reco_energy': 'Ereco', 'select': '1'}
        """
        return {key: as_formula(value) for key, value in vars(self).items() if value is not None}


def checked_samples(samples: Mapping[str, Any]) -> dict[str, SampleColumns]:
    if not samples:
        raise InputError('`samples` is empty. Give one for each pattern of rules, as in "nue*": {reco_energy: …}')
    checked = {}
    for pattern, sample in samples.items():
        with naming(f"samples.{pattern}" if pattern else "the options"):
            checked[str(pattern).removeprefix("#")] = SampleColumns.of(sample)
    return checked


@dataclass(frozen=True)
class TableSystematic:
    """One uncertainty: a ``weight``, a ``shift`` of some columns, or another ``file``, at each of the ``sigmas``.

    Each value is a list with an entry for each σ, or one formula in ``sigma``. A weight may be a column of lists.
    """

    weight: Any = None
    shift: Mapping[str, Any] = field(default_factory=dict)
    file: Any = None
    sigmas: tuple[float, ...] = ()

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a config's mapping, or from the name of a column of weights."""
        if isinstance(given, cls):
            return given
        keys = {"weight": given} if isinstance(given, str | list) else known_keys(given, cls)
        if ("file" in keys) == bool(keys.keys() & {"weight", "shift"}):
            raise InputError("a systematic has a `weight` or a `shift`, or else a `file`")
        if "shift" in keys and not (keys["shift"] and isinstance(keys["shift"], Mapping)):
            raise InputError("`shift` maps columns to what replaces them, as in {Ereco: Ereco * (1 + 0.02 * sigma)}")
        sigmas = keys.pop("sigmas", ())
        sigmas = tuple(map(_number, sigmas if isinstance(sigmas, list | tuple) else [sigmas]))
        if len(set(sigmas)) < len(sigmas) or sigmas == (0,):
            raise InputError("`sigmas` must all differ, and one at least must not be 0")
        return cls(**keys, sigmas=sigmas)


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"expected a number, and not {value!r:.60}")
    return number


@dataclass(frozen=True)
class TableResponse:
    """What to read from tables to make one response. A function that ``table_plugin`` decorates returns one.

    Args:
        files: A path, a glob, or a list of those.
        true_energy: The neutrino's true energy, as a column or a formula.
        samples: The ``SampleColumns`` for each pattern of rules. For an energy alone, the only key is "".
        flavour: The neutrino's PDG code or name. Without it, the events describe every species.
        charged_current: 1 for a charged-current event and 0 for any other. By default a column such as isCC is used.
        weight: The event's weight. By default a column such as weight is used, if there is one.
        generated: The condition that a row counts at all, such as a fiducial cut on the true vertex.
        constants: Numbers that the formulas use by name, and that ``scan_cut`` can vary.
        systematics: Uncertainties by name, or a list of columns of weights, or of patterns for those.
        unit: The unit of the energies, GeV or MeV.
        tree: The tree in a ROOT file. By default it is the one that has the columns.
        decimal: The decimal mark of a text file whose numbers do not show it.
        shape: ``full``, or ``gaussian`` for an unbiased Gaussian of the same standard deviation.
        class_migration: The relative uncertainty of each event class's share.
        stand_in: Whether νμ events may describe νe where there are few of those, and the reverse.
        classes_know_sign: Confirms that classes which separate ν from ν̄ almost perfectly are not cut on the truth.
        uncut: Confirms that the table holds all generated events, although it looks as if it had been cut.
        half: With 0 or 1, only that half of the events counts.
        angle: For an energy alone, the angle between the true and the reconstructed direction, in radians.

    >>> TableResponse("caf.root", "Ev", {"nue*": {"reco_energy": "Ev_reco_nue"}}, flavour="nuPDG").is_selection
    True
    """

    files: Paths
    true_energy: str
    samples: Mapping[str, Any]
    flavour: str | int | None = None
    charged_current: str | int | None = None
    weight: str | float | None = None
    generated: str | int | None = None
    constants: Mapping[str, float] = field(default_factory=dict)
    systematics: Any = field(default_factory=dict)
    unit: str = "GeV"
    tree: str | None = None
    decimal: str | None = None
    shape: Shape = "full"
    class_migration: float = DEFAULT_MIGRATION
    stand_in: bool = False
    classes_know_sign: bool = False
    uncut: bool = False
    half: int | None = None
    angle: str | None = None

    def __post_init__(self) -> None:
        check_shape(self.shape, ())
        if not 0 <= self.class_migration <= 1:
            raise InputError(f"class_migration is a fraction from 0 to 1, not {self.class_migration:g}")
        vars(self).update(
            samples=checked_samples(self.samples), constants=self._constants(), systematics=self._systematics()
        )
        if self.is_selection and self.flavour is None:
            raise InputError("a selection needs `flavour`, to tell its signal from its backgrounds")
        if self.angle and self.is_selection:
            raise InputError("an `angle` needs the plugin `columns`")
        if self.systematics and not self.is_selection:
            raise InputError("systematics from a table need the plugin `selection`")

    def _constants(self) -> dict[str, float]:
        constants = {}
        for name, value in self.constants.items():
            with naming(f"constants.{name}"):
                if not str(name).isidentifier() or name == SIGMA:
                    raise InputError(f"a constant's name is one word, and not {SIGMA}")
                constants[name] = _number(value)
        return constants

    def _systematics(self) -> dict[str, TableSystematic]:
        given = [self.systematics] if isinstance(self.systematics, str) else self.systematics
        systematics = {}
        for name, each in given.items() if isinstance(given, Mapping) else ((each, None) for each in given):
            with naming(f"systematics.{name}"):
                systematics[as_formula(name)] = TableSystematic.of(name if each is None else each)
        return systematics

    @property
    def is_selection(self) -> bool:
        """Whether this describes a whole selection, and not just an energy."""
        return "" not in self.samples

    def truth(self) -> dict[str, str]:
        """Give the formulas that were set for the true quantities.

        >>> TableResponse("caf.root", "Ev", {"": {"reco_energy": "Ereco"}}, weight=1).truth()
        {'true_energy': 'Ev', 'weight': '1'}
        """
        return {name: as_formula(getattr(self, name)) for name in TRUTH if getattr(self, name) is not None}

    def formulas(self) -> list[str]:
        """List all formulas except those of the systematics. Constants still appear by their names.

        >>> TableResponse("caf.root", "Ev", {"": {"reco_energy": "1.1 * Ereco"}}).formulas()
        ['Ev', '1.1 * Ereco']
        """
        of_samples = (text for each in self.samples.values() for text in each.formulas().values())
        return [*self.truth().values(), *of_samples, *([self.angle] if self.angle else [])]
