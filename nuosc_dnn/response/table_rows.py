"""Counting the events in one chunk of a table, for any number of responses.

A *role* is the name under which a user's formula is kept, such as that for a sample's cut.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from nuosc_dnn.core.arrays import Array, Flags
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.formula import Formula
from nuosc_dnn.core.parallel import Arrays, as_array
from nuosc_dnn.events.tables.rows import Rows
from nuosc_dnn.events.tables.table_file import TableChunk
from nuosc_dnn.response.building import process_of, rows_in_common, scale_votes
from nuosc_dnn.response.counts import Generated, Integers, Selected, Truths
from nuosc_dnn.response.directions import counted_angles
from nuosc_dnn.response.model import MOST_CLASSES

_FLAVOUR = re.compile(r"(anti|a)?(?:nu)?(e|mu|tau)(bar|b|~)?")
_GREEK = str.maketrans({"ν": "nu", "μ": "mu", "µ": "mu", "τ": "tau", "_": None, "-": None, " ": None})
_UNKNOWN = 0


def neutrino_code(name: str) -> int:
    """The PDG code of a neutrino that is given as a code, or as a name such as numu, nu_e_bar or anti-νμ.

    It is 0 for anything else.
    """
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


def with_known_classes(selected: Selected, names: Sequence[str], known: list[str]) -> Selected:
    """Renumber one chunk's classes by their places in ``known``, after adding any new names to that list."""
    known.extend(name for name in names if name not in known)
    check_class_count(known)
    return selected.relabelled([known.index(name) for name in names])


class SampleRoles(NamedTuple):
    """The roles that define one sample. A role that the table lacks takes its default.

    If ``is_varied``, this is a sample as a systematic changes it, and it is counted in coarser cells. ``factor`` then
    multiplies each event's weight. If only the weight changes, ``is_change`` is set, and only the change is counted.
    """

    select: str
    reco_energy: str
    event_class: str
    factor: str = ""
    is_varied: bool = False
    is_change: bool = False


class TruthRoles(NamedTuple):
    """The roles that define one set of generated events.

    If ``half`` is 0 or 1, only that half of the events counts. ``is_energy_only`` leaves out neutral currents and ντ.
    """

    true_energy: str
    flavour: str
    charged_current: str
    weight: str
    generated: str
    per_gev: float
    is_energy_only: bool
    half: int | None


class Counting(NamedTuple):
    """What to count for one response: its generated events, and the samples that are selected from them.

    ``signal_like`` is the role that marks the rows with a high classifier score, which show whether the table was cut.
    """

    truth: TruthRoles
    samples: tuple[SampleRoles, ...]
    signal_like: str
    angle: str = ""  # the role of the first sample's error in the direction, if it has one


class _GeneratedRows(NamedTuple):
    """The generated events of a chunk. ``places`` are their rows.

    ``faults`` marks rows that have no valid true neutrino. They are left out, and it is an error if a sample selects
    one.
    """

    places: Integers
    truths: Truths
    true: Array
    weight: Array
    counts: Generated
    kept: int
    left_out: Counter[str]
    faults: list[tuple[str, Flags, str]]


class _SelectedRows(NamedTuple):
    places: Integers
    truths: Truths
    energy: Array
    weight: Array
    classes: list[str]
    labels: Integers
    votes: Array


def _generated(rows: Rows, role: TruthRoles) -> _GeneratedRows:
    keep, left_out, faults = np.ones(len(rows), bool), Counter[str](), []

    def leave_out(reason: str, events: Flags) -> None:
        if events.any():
            left_out[reason] += int(np.count_nonzero(events & keep))
            np.logical_and(keep, ~events, out=keep)

    def require(name: str, is_sound: Flags, rule: str) -> None:
        if not is_sound.all():
            faults.append((name, ~is_sound & keep, f"{rule}. `generated` leaves out such rows"))
            leave_out("rejected ones with no true neutrino", ~is_sound)

    leave_out("that `generated` rejects", ~rows.passes(role.generated))
    current = rows.numbers(role.charged_current)
    is_charged = current == 1
    require(role.charged_current, is_charged | (current == 0), "charged_current is 0 or 1")
    if role.is_energy_only:
        leave_out("neutral-current", ~is_charged)
    flavours, flavour = rows.labels(role.flavour, "14")
    codes = np.array([neutrino_code(name) for name in flavours], int)
    rule = "a flavour is the neutrino's PDG code (±12, ±14, ±16) or a name such as numu or nuebar"
    if (codes == _UNKNOWN).any():
        require(role.flavour, (codes != _UNKNOWN)[flavour], rule)
    if role.is_energy_only:
        leave_out("neither νe nor νμ", (np.abs(codes) == 16)[flavour])
    true, weight = rows.numbers(role.true_energy), rows.numbers(role.weight)
    require(role.weight, np.isfinite(weight), "a weight is a finite number")
    leave_out("of weight zero", weight == 0)
    require(role.true_energy, (true > 0) & (true < np.inf), "a true energy is positive")
    places = np.flatnonzero(keep)
    process = process_of(codes[:, None], np.array([False, True])).ravel()[(2 * flavour + is_charged)[places]]
    true = true[places] / role.per_gev
    truths = Truths.of(true, process)
    if role.half is not None:
        taken = np.flatnonzero(truths.half == role.half)
        places, truths, true = places[taken], truths.taking(taken), true[taken]
    weight = weight[places]
    return _GeneratedRows(
        places, truths, true, weight, Generated.of(truths, weight), int(keep.sum()), +left_out, faults
    )


class _ChunkCounter:
    """Counts one chunk. Whatever several responses share, such as the truth or a cut, is computed only once."""

    def __init__(self, rows: Rows, formulas: Mapping[str, Formula]) -> None:
        first = {formula.text: role for role, formula in reversed(list(formulas.items()))}
        self.rows, self.first_role = rows, {role: first[formula.text] for role, formula in formulas.items()}
        self.passes, self.generated = cache(rows.passes), cache(partial(_generated, rows))
        self.latest: dict[tuple[TruthRoles, SampleRoles], _SelectedRows] = {}
        self.selected: dict[tuple[TruthRoles, SampleRoles], tuple[Selected, list[str], list[float]]] = {}

    def _shared(self, roles: Any) -> Any:
        """Replace each role by the first one that has the same formula, so that equal work looks equal."""
        return roles._make(self.first_role.get(each, "") if isinstance(each, str) else each for each in roles)

    def _refuse(self, role: str, places: Integers, faults: Flags, rule: str) -> None:
        if faults.any():
            self.rows.refuse(role, np.bincount(places[faults], minlength=len(self.rows)) > 0, rule)

    def _classes(self, role: str, places: Integers) -> tuple[list[str], Integers]:
        if role not in self.rows:
            return ["all"], np.zeros(len(places), np.intp)
        names, positions = self.rows.labels(role)
        positions = positions[places]
        if "" in names:
            self._refuse(role, places, positions == names.index(""), "each event needs a class. `select` rejects rows")
        classes = sorted({names[position] for position in np.flatnonzero(np.bincount(positions))})
        check_class_count(classes)
        return classes, np.array([classes.index(name) if name in classes else 0 for name in names], int)[positions]

    def _selected_rows(self, truth: TruthRoles, sample: SampleRoles) -> _SelectedRows:
        generated = self.generated(truth)
        among = np.flatnonzero(self.passes(sample.select)[generated.places])
        places = generated.places[among]
        energy = self.rows.numbers(sample.reco_energy)[places] / truth.per_gev
        energy = np.maximum(energy, 0) if sample.is_varied else energy  # a shift below zero loses the event
        rule = "a reconstructed energy is 0 or more. Reject such rows with `select`, which counts them as lost"
        self._refuse(sample.reco_energy, places, ~((energy >= 0) & (energy < np.inf)), rule)
        classes, votes = self._classes(sample.event_class, places), scale_votes(generated.true[among], energy)
        return _SelectedRows(places, generated.truths.taking(among), energy, generated.weight[among], *classes, votes)

    def _selected(self, truth: TruthRoles, sample: SampleRoles) -> tuple[Selected, list[str], list[float]]:
        if (key := (truth, sample._replace(factor=""))) not in self.latest:
            self.latest = {key: self._selected_rows(*key)}
        places, truths, energy, weight, classes, labels, votes = self.latest[key]
        if sample.factor:
            factor = self.rows.numbers(sample.factor)[places]
            self._refuse(sample.factor, places, ~np.isfinite(factor), "a weight is a finite number")
            weight = weight * (factor - sample.is_change)
            taken = np.flatnonzero(weight)
            truths, energy, weight, labels = truths.taking(taken), energy[taken], weight[taken], labels[taken]
        selected = Selected.of(truths, energy, weight, labels)
        return selected.coarse() if sample.is_varied else selected, classes, votes.tolist()

    def _angles(self, truth: TruthRoles, sample: SampleRoles, role: str) -> tuple[Integers, Array]:
        places, truths, energy, weight, _, labels, _ = self._selected_rows(truth, sample)
        angles, rule = self.rows.numbers(role)[places], "an angle is in radians, from 0 to π"
        self._refuse(role, places, ~((angles >= 0) & (angles <= np.pi + 1e-6)) & (energy > 0), rule)
        return counted_angles(truths, energy, angles, weight, labels)

    def count(self, counting: Counting) -> Arrays:
        truth, samples = self._shared(counting.truth), [self._shared(sample) for sample in counting.samples]
        generated, passes = (
            self.generated(truth),
            [self.passes(sample.select) for sample in samples if not sample.is_varied],
        )
        is_wanted = np.any(passes, axis=0)
        for role, faults, rule in generated.faults:
            self.rows.refuse(role, faults & is_wanted, rule)
        for sample in samples:
            if (truth, sample) not in self.selected:
                self.selected[truth, sample] = self._selected(truth, sample)
        selections, classes, votes = zip(*(self.selected[truth, sample] for sample in samples), strict=True)
        places, is_signal_like = generated.places, self.passes(self.first_role.get(counting.signal_like, ""))
        is_neutral = self.rows.numbers(truth.charged_current) == 0  # whether or not they count as generated
        masks = (
            is_wanted[places],
            is_signal_like[places],
            is_neutral,
            is_neutral & is_wanted,
            is_neutral & is_signal_like,
        )
        account = {
            "classes": classes,
            "votes": votes[: len(passes)],
            "kept": generated.kept,
            "left_out": generated.left_out,
            "rows": [len(places), *(int(np.count_nonzero(each)) for each in masks)],
            "shared": rows_in_common([each[places] for each in passes]).tolist(),
        }
        angles = self._angles(truth, samples[0], counting.angle) if counting.angle else ()
        return *generated.counts, *(array for each in selections for array in each), as_array(account), *angles


def count_chunk(countings: Sequence[Counting], chunk: TableChunk) -> Arrays:
    """Read and count one chunk, and give the results as plain arrays, which a checkpoint can hold.

    For each counting in turn, they are the fields of its ``Generated``, those of each ``Selected``, an account of the
    rows as JSON, and the counted angles if there are any.
    """
    with chunk.read() as rows:
        counter = _ChunkCounter(rows, chunk.formulas)
        return [array for counting in countings for array in counter.count(counting)]
