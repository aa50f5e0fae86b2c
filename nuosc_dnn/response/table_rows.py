"""Counting one chunk of a table's rows, for any number of selections."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.parallel import Arrays, as_array
from nuosc_dnn.events.tables.rows import Rows
from nuosc_dnn.events.tables.table_file import TableChunk
from nuosc_dnn.response.building import process_of, scale_votes
from nuosc_dnn.response.counts import Generated, Integers, Selected, Truths
from nuosc_dnn.response.model import MOST_CLASSES, PROCESSES

Mask = NDArray[np.bool_]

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


def check_class_count(classes: Sequence[str]) -> None:
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"event_class takes more than {MOST_CLASSES} values, the limit. "
            "Cut a continuous quantity into classes, as in event_class: (score > 0.3) + (score > 0.7)"
        )


class Pick(NamedTuple):
    """The roles that make one selection. A role that the table lacks has its default.

    ``factor`` multiplies the weight. A pick that ``is_varied`` is another one under a systematic, and needs no errors.
    """

    select: str
    reco_energy: str
    event_class: str
    factor: str = ""
    is_varied: bool = False


@dataclass(frozen=True)
class Counting:
    """One set of generated events, and the selections to make from them.

    ``truth`` gives the role for each of true_energy, flavour, charged_current, weight and generated. With ``half`` as
    0 or 1, only that half of the events counts. ``is_energy_only`` leaves out the neutral currents and the ντ.
    """

    truth: Mapping[str, str]
    picks: tuple[Pick, ...]
    per_gev: float
    is_energy_only: bool
    half: int | None = None


def _generated_rows(
    rows: Rows, counting: Counting, is_wanted: Mask
) -> tuple[Mask, Integers, Array, Array, Counter[str]]:
    """Which rows count as generated; every row's process, true energy and weight; and why the others were left out."""
    role, keep, left_out = counting.truth, np.ones(len(rows), bool), Counter[str]()

    def leave_out(reason: str, events: Mask) -> None:
        left_out[reason] += int(np.count_nonzero(events & keep))
        np.logical_and(keep, ~events, out=keep)

    def refuse(name: str, faults: Mask, rule: str) -> None:
        if faults.any():
            rows.refuse(role[name], faults & keep & is_wanted, f"{rule}. `generated` leaves out such rows")
            leave_out("rejected ones with no true neutrino", faults)

    leave_out("that `generated` rejects", ~rows.passes(role["generated"]))
    current = rows.numbers(role["charged_current"])
    refuse("charged_current", (current != 0) & (current != 1), "charged_current is 0 or 1")
    if counting.is_energy_only:
        leave_out("neutral-current", current == 0)
    flavours, flavour = rows.labels(role["flavour"], "14")
    neutrino = np.array([neutrino_code(name) for name in flavours], int)[flavour]
    rule = "a flavour is the neutrino's PDG code (±12, ±14, ±16) or a name such as numu or nuebar"
    refuse("flavour", neutrino == _UNKNOWN, rule)
    if counting.is_energy_only:
        leave_out("neither νe nor νμ", np.abs(neutrino) == 16)
    true, weight = rows.numbers(role["true_energy"]), rows.numbers(role["weight"])
    refuse("weight", ~np.isfinite(weight), "a weight is a finite number")
    leave_out("of weight zero", weight == 0)
    refuse("true_energy", ~(true > 0) | np.isinf(true), "a true energy is positive")
    return keep, process_of(neutrino, current != 0), true / counting.per_gev, weight, +left_out


def _classes(rows: Rows, role: str, chosen: Integers, is_chosen: Mask) -> tuple[list[str], Integers | int]:
    if role not in rows:
        return ["all"], 0
    names, positions = rows.labels(role)
    if "" in names:
        rows.refuse(role, (positions == names.index("")) & is_chosen, "each event needs a class. `select` rejects rows")
    classes = sorted({names[position] for position in np.flatnonzero(np.bincount(positions[chosen]))})
    check_class_count(classes)
    return classes, np.array([classes.index(name) if name in classes else 0 for name in names], int)[positions[chosen]]


def _count(rows: Rows, counting: Counting) -> Arrays:
    passes = {role: rows.passes(role) for role in {pick.select for pick in counting.picks}}
    is_wanted = np.any([passes[pick.select] for pick in counting.picks if not pick.is_varied], axis=0)
    keep, process, true, weight, left_out = _generated_rows(rows, counting, is_wanted)
    generated = np.flatnonzero(keep)
    truths = Truths.of(true[generated], process[generated])
    if counting.half is not None:
        generated, truths = generated[truths.half == counting.half], truths.taking(truths.half == counting.half)
        keep = np.bincount(generated, minlength=len(rows)) > 0
    arrays: list[Any] = list(Generated.of(truths, weight[generated]))
    classes, votes = [], []
    for pick in counting.picks:
        among = np.flatnonzero(passes[pick.select][generated])
        chosen, is_chosen = generated[among], keep & passes[pick.select]
        reco, factor = rows.numbers(pick.reco_energy), rows.numbers(pick.factor)
        rule = "a reconstructed energy is 0 or more. Reject such rows with `select`, which counts them as lost"
        rows.refuse(pick.reco_energy, (~(reco >= 0) | np.isinf(reco)) & is_chosen, rule)
        if pick.factor in rows:
            rows.refuse(pick.factor, ~np.isfinite(factor) & is_chosen, "a weight is a finite number")
        names, labels = _classes(rows, pick.event_class, chosen, is_chosen)
        energies = reco[chosen] / counting.per_gev
        selected = Selected.of(truths.taking(among), energies, weight[chosen] * factor[chosen], labels)
        arrays += selected.ungrouped() if pick.is_varied else selected
        classes.append(names)
        votes.append(scale_votes(true[chosen], energies).tolist())
    by_process = [
        np.bincount(process[each], minlength=len(PROCESSES)).tolist() for each in (generated, keep & is_wanted)
    ]
    return *arrays, as_array({"classes": classes, "votes": votes, "left_out": left_out, "rows": by_process})


def count_chunk(countings: Sequence[Counting], chunk: TableChunk) -> Arrays:
    """For each counting in turn: the fields of its ``Generated``, those of each ``Selected``, and an account."""
    with chunk.read() as rows:
        return [array for counting in countings for array in _count(rows, counting)]
