"""Which of a table's columns mean what, and the counts of some rows."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Arrays, as_array
from nuosc_dnn.events.file import naming
from nuosc_dnn.events.tables.cells import Cells, Reference, label, split_index
from nuosc_dnn.events.tables.model import Rows, column_named, matching
from nuosc_dnn.response.counts import count
from nuosc_dnn.response.formula import Formula, is_true
from nuosc_dnn.response.model import MOST_CLASSES

_FLAVOUR = re.compile(r"(anti|a)?(?:nu)?(e|mu|tau)(bar|b|~)?")
_GREEK = str.maketrans({"ν": "nu", "μ": "mu", "µ": "mu", "τ": "tau", "_": None, "-": None, " ": None})
_UNKNOWN = 0


def neutrino_code(name: str) -> int:
    """From a PDG code, or a name such as numu, nu_e_bar or anti-νμ; 0 for anything else."""
    if name.removeprefix("-") in ("12", "14", "16"):
        return int(name)
    if not (found := _FLAVOUR.fullmatch(name.lower().replace("ν\u0304", "antinu").translate(_GREEK))):
        return _UNKNOWN
    return {"e": 12, "mu": 14, "tau": 16}[found[2]] * (-1 if found[1] or found[3] else 1)


@dataclass(frozen=True)
class Reading:
    """One file's formula for each role: true_energy, reco_energy, and any of weight, flavour, event_class,
    charged_current and select. ``references`` holds the columns behind their names."""

    path: Path
    formulas: Mapping[str, Formula]
    references: Mapping[str, Reference]
    per_gev: float

    @classmethod
    def of(cls, path: Path, names: Sequence[str], roles: Mapping[str, str], per_gev: float) -> "Reading":
        formulas, references = {}, {}
        for role, text in roles.items():
            try:
                is_column = matching(text, names) or matching(split_index(text)[0], names)
                if role == "flavour" and not is_column and neutrino_code(text):
                    text = str(neutrino_code(text))
                is_words = re.fullmatch(r"(?!.*\b(and|or|not)\b)[^\W\d]\w*( \w+)+", text)
                formulas[role] = Formula(f"`{text}`" if is_column or is_words else text)
                for name in formulas[role].names:
                    column, index = (name, "") if matching(name, names) else split_index(name)
                    references[name] = Reference(column_named(column, names), index)
            except InputError as error:
                raise InputError(f"{role}: {error}") from None
        if not formulas["true_energy"].names:
            raise InputError(f"true_energy: {roles['true_energy']!r} names no column. There are: {', '.join(names)}")
        return cls(path, formulas, references, per_gev)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for column, _ in self.references.values()))

    def _numbers(self, cells: Cells, role: str) -> Array:
        values = self.formulas[role].evaluate(cells.numbers) if role in self.formulas else 1.0
        return np.broadcast_to(values, len(cells))

    def _labels(self, cells: Cells, role: str, default: str) -> tuple[list[str], NDArray[np.intp]]:
        if role not in self.formulas:
            return [default], np.zeros(len(cells), np.intp)
        if (formula := self.formulas[role]).text.strip("`") in formula.names:
            return cells.labels(formula.names[0])
        values, positions = np.unique(self._numbers(cells, role), return_inverse=True)
        return [label(value) for value in values], positions

    def counted(self, read: Callable[[], Rows]) -> Arrays:
        """The filled cells, and an account of their classes and of the rows."""
        with naming(self.path):
            return self._counted(Cells(read(), self.references))

    def _counted(self, cells: Cells) -> Arrays:
        keep, left_out = np.ones(len(cells), bool), Counter[str]()

        def leave_out(reason: str, rows: NDArray[np.bool_]) -> None:
            left_out[reason] = int(np.count_nonzero(rows & keep))
            keep[rows] = False

        def refuse(role: str, faults: NDArray[np.bool_], value: Callable[[int], object], rule: str) -> None:
            if (faults := faults & keep).any():
                row, text = int(faults.argmax()), self.formulas[role].text.strip("`")
                shown = label(value(row)) or "NaN or missing"
                raise InputError(f"{cells.place(row)}: {text} is {shown}, and {rule}. `select` leaves out such rows")

        leave_out("that `select` rejects", ~is_true(self._numbers(cells, "select")))
        current = self._numbers(cells, "charged_current")
        refuse("charged_current", (current != 0) & (current != 1), current.item, "charged_current is 0 or 1")
        leave_out("neutral-current", current == 0)
        flavours, flavour = self._labels(cells, "flavour", "14")
        neutrino = np.array([neutrino_code(name) for name in flavours], int)[flavour]
        rule = "a flavour is the neutrino's PDG code (±12, ±14, ±16) or a name such as numu or nuebar"
        refuse("flavour", neutrino == _UNKNOWN, lambda row: flavours[flavour[row]], rule)
        leave_out("neither νe nor νμ", np.abs(neutrino) == 16)
        true, reco, weight = (self._numbers(cells, role) for role in ("true_energy", "reco_energy", "weight"))
        refuse("weight", ~np.isfinite(weight), weight.item, "a weight is a finite number")
        leave_out("of weight zero", weight == 0)
        refuse("true_energy", ~(true > 0) | np.isinf(true), true.item, "a true energy is positive")
        refuse("reco_energy", ~(reco >= 0) | np.isinf(reco), reco.item, "a reconstructed energy is 0 or more")
        names, positions = self._labels(cells, "event_class", "all")
        is_blank = np.array([not name for name in names], bool)
        refuse("event_class", is_blank[positions], lambda _: "", "each event needs a class")
        classes = sorted({names[position] for position in np.flatnonzero(np.bincount(positions[keep]))})
        check_class_count(classes)
        labels = np.array([classes.index(name) if name in classes else 0 for name in names], int)[positions[keep]]
        filled = count(true[keep] / self.per_gev, reco[keep] / self.per_gev, neutrino[keep], weight[keep], labels)
        return *filled, as_array({"classes": classes, "kept": int(keep.sum()), "left_out": +left_out})


def check_class_count(classes: Sequence[str]) -> None:
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"event_class takes more than {MOST_CLASSES} values, the limit. "
            "Cut a continuous quantity into classes, as in event_class: (score > 0.3) + (score > 0.7)"
        )
