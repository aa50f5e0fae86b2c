"""The flavours, energies and classes of a table's rows, counted."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Arrays, as_array
from nuosc_dnn.events.tables.table_file import TableChunk
from nuosc_dnn.response.counts import count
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


def count_chunk(per_gev: float, chunk: TableChunk) -> Arrays:
    """The filled cells, and an account of their classes and of the rows."""
    with chunk.read() as rows:
        keep, left_out = np.ones(len(rows), bool), Counter[str]()

        def leave_out(reason: str, events: NDArray[np.bool_]) -> None:
            left_out[reason] = int(np.count_nonzero(events & keep))
            keep[events] = False

        def refuse(role: str, faults: NDArray[np.bool_], rule: str) -> None:
            rows.refuse(role, faults & keep, f"{rule}. `select` leaves out such rows")

        leave_out("that `select` rejects", ~rows.passes("select"))
        current = rows.numbers("charged_current")
        refuse("charged_current", (current != 0) & (current != 1), "charged_current is 0 or 1")
        leave_out("neutral-current", current == 0)
        flavours, flavour = rows.labels("flavour", "14")
        neutrino = np.array([neutrino_code(name) for name in flavours], int)[flavour]
        rule = "a flavour is the neutrino's PDG code (±12, ±14, ±16) or a name such as numu or nuebar"
        refuse("flavour", neutrino == _UNKNOWN, rule)
        leave_out("neither νe nor νμ", np.abs(neutrino) == 16)
        true, reco, weight = (rows.numbers(role) for role in ("true_energy", "reco_energy", "weight"))
        refuse("weight", ~np.isfinite(weight), "a weight is a finite number")
        leave_out("of weight zero", weight == 0)
        refuse("true_energy", ~(true > 0) | np.isinf(true), "a true energy is positive")
        refuse("reco_energy", ~(reco >= 0) | np.isinf(reco), "a reconstructed energy is 0 or more")
        names, positions = rows.labels("event_class", "all")
        refuse("event_class", np.array([not name for name in names], bool)[positions], "each event needs a class")
        classes = sorted({names[position] for position in np.flatnonzero(np.bincount(positions[keep]))})
        check_class_count(classes)
        labels = np.array([classes.index(name) if name in classes else 0 for name in names], int)[positions[keep]]
        filled = count(true[keep] / per_gev, reco[keep] / per_gev, neutrino[keep], weight[keep], labels)
        return *filled, as_array({"classes": classes, "kept": int(keep.sum()), "left_out": +left_out})


def check_class_count(classes: Sequence[str]) -> None:
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"event_class takes more than {MOST_CLASSES} values, the limit. "
            "Cut a continuous quantity into classes, as in event_class: (score > 0.3) + (score > 0.7)"
        )
