"""Building one response from a user's tables: choosing the columns, adding up the counts, and checking the result."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from nuosc_dnn.core.errors import InputError, NuoscWarning, naming
from nuosc_dnn.core.parallel import from_array
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.selection import Tally
from nuosc_dnn.events.tables.table_file import TableFile
from nuosc_dnn.response import building, table_cuts
from nuosc_dnn.response.classes import default_migrations
from nuosc_dnn.response.counted import Counted
from nuosc_dnn.response.counts import Generated, Selected, Totals
from nuosc_dnn.response.directions import AngleTotals, relabelled
from nuosc_dnn.response.matrix import per_gev
from nuosc_dnn.response.model import PROCESSES, SAMPLE_MARK, Response, Variation
from nuosc_dnn.response.sampled import Sampled
from nuosc_dnn.response.table_cuts import RowCounts
from nuosc_dnn.response.table_plan import TRUTH, TableResponse, substituted
from nuosc_dnn.response.table_rows import Counting, SampleRoles, TruthRoles, neutrino_code, with_known_classes
from nuosc_dnn.response.table_systematics import Knot, knots_of

# Columns with these usual names are used without being asked for, since forgetting them would change the result.
# Neutral currents, for instance, would look like a long tail of the resolution.
_PLAIN_NAMES = {"charged_current": r"(.*[./])?(is_?)?cc", "weight": r"weights?|wgt|wght"}
_SOME_WEIGHT = re.compile(r".*(weight|wgt|wght)s?", re.IGNORECASE)
_CENTRAL_WEIGHT = "_cvwgt"  # a CAF has such a column for each systematic, and it is not the event's weight
_UNIT_ADVICE = (
    "`unit` (GeV or MeV) holds for all files and both energies; for one energy, write a formula: Ereco / 1000"
)
_FIRST_ROWS = 10_000
_SAMPLE_ROLES = SampleRoles._fields[:3]


def _is_unfilled(table: TableFile, column: str) -> bool:
    """Whether a column holds only zeros. The reading stops at the first chunk that shows otherwise."""
    for chunk in replace(table, formulas={}, columns={}).with_roles({"weight": column}).chunks(_FIRST_ROWS):
        with chunk.read() as rows:
            if rows.numbers("weight").any():
                return False
    return True


def _smooth_kernels(response: Response) -> dict[str, Sampled]:
    """The smoothed kernels, without their Monte Carlo noise. A systematic's effect needs no more than that."""
    kernels: Any = {name: each.smooth if isinstance(each, Counted) else each for name, each in response.kernels.items()}
    return {
        name: replace(each, weights_by_group=coo_array(each.weights_by_group.shape)) for name, each in kernels.items()
    }


class ResponseBuilder:
    """Gathers the counts of one response while the tables are read, and then makes the response.

    Several builders can share one pass over the files. ``prefix`` keeps the names of this one's roles apart from
    theirs. Each entry of ``sample_roles`` is a sample's pattern, the systematic's knot if it is a varied sample, and
    its roles.
    """

    def __init__(self, wanted: TableResponse, prefix: str) -> None:
        self.wanted, self.prefix = wanted, prefix
        self.knots: list[Knot] = []
        self.sample_roles: list[tuple[str, Knot | None, SampleRoles]] = [
            (
                pattern,
                None,
                SampleRoles._make([*(self._role(pattern, name) for name in _SAMPLE_ROLES), "", False, False]),
            )
            for pattern in wanted.samples
        ]
        self.totals, self.tally, self.notes = Totals(), Tally(), list[str]()
        self.classes: dict[str, list[str]] = {pattern: [] for pattern in wanted.samples}
        self.rows: dict[Path, RowCounts] = defaultdict(RowCounts)
        self.votes: dict[Path, Any] = defaultdict(float)
        self.angles = AngleTotals()
        self.in_common = np.zeros((len(wanted.samples),) * 2)

    def _role(self, pattern: str, name: str) -> str:
        return f"{self.prefix}samples.{pattern}.{name}" if pattern else self.prefix + name

    def _filled(self, roles: dict[str, str]) -> dict[str, str]:
        return {role: substituted(text, self.wanted.constants) for role, text in roles.items()}

    def roles(self) -> dict[str, str]:
        """The formula of each role that the user gave, except the flavour, which need not be a column."""
        given = {self.prefix + name: text for name, text in self.wanted.truth().items() if name != "flavour"}
        for pattern, sample in self.wanted.samples.items():
            with naming(self._role(pattern, "").rstrip(".") or "the options"):
                given |= {self._role(pattern, name): text for name, text in sample.formulas().items()}
        return self._filled(given | ({self.prefix + "angle": self.wanted.angle} if self.wanted.angle else {}))

    def counting(self) -> Counting:
        wanted = self.wanted
        roles: Any = [self.prefix + name for name in TRUTH]
        truth = TruthRoles._make([*roles, per_gev(wanted.unit), not wanted.is_selection, wanted.half])
        angle = self.prefix + "angle" if wanted.angle else ""
        return Counting(
            truth, tuple(selection for _, _, selection in self.sample_roles), self.prefix + "signal-like", angle
        )

    def prepared(self, tables: Sequence[TableFile]) -> list[TableFile]:
        """Add the roles that depend on each table's columns: the defaults, and those of the systematics."""
        found = [self._default_roles(table) for table in tables]
        lacking = [table for table, roles in zip(tables, found, strict=True) if self.prefix + "weight" not in roles]
        if 0 < len(lacking) < len(tables):
            raise InputError(
                f"{lacking[0].path}: no column of weights, which other files have. To use none, set `weight` to 1"
            )
        unused = [
            name for name in tables[0].names if _SOME_WEIGHT.fullmatch(name) and not name.endswith(_CENTRAL_WEIGHT)
        ]
        if lacking and unused and self.wanted.weight is None and not self.notes:
            self.notes.append(f"each event counts once. If {unused[0]} is its weight, set the option `weight` to that")
        varied = self._varied_roles(tables[0])
        return [table.with_roles(roles | varied) for table, roles in zip(tables, found, strict=True)]

    def _default_roles(self, table: TableFile) -> dict[str, str]:
        wanted, roles = self.wanted, {}
        if not table.formulas[self.prefix + "true_energy"].names:
            raise InputError(f"{table.path}: true_energy names no column")
        for name in wanted.constants.keys() & set(table.names):
            raise InputError(f"{table.path}: {name} is a column, so a constant needs another name")
        if flavour := wanted.truth().get("flavour"):
            is_species = not table.has(flavour) and neutrino_code(flavour)
            roles["flavour"] = str(neutrino_code(flavour)) if is_species else flavour
        for role, pattern in _PLAIN_NAMES.items():
            found = [name for name in table.names if re.fullmatch(pattern, name, re.IGNORECASE)]
            if found and getattr(wanted, role) is None:
                if len(found) > 1:
                    raise InputError(f"{table.path}: say with `{role}` which column to use: {', '.join(found)}")
                roles[role] = found[0]
        if "weight" in roles and _is_unfilled(table, roles["weight"]):
            self.notes[:] = [f"the column {roles.pop('weight')} holds only zeros, so each event counts once"]
        if wanted.is_selection and not wanted.uncut:
            table_cuts.check_truth_is_matched(table, self.prefix + "true_energy")
            cuts = (text for role, text in self.roles().items() if role.endswith(".select"))
            roles["signal-like"] = table_cuts.signal_like(table, cuts)
        return self._filled({self.prefix + role: text for role, text in roles.items()})

    def _varied_roles(self, table: TableFile) -> dict[str, str]:
        """Add a varied copy of each sample that a systematic changes, and return the copies' roles."""
        self.knots, roles = knots_of(self.wanted, table), dict[str, str]()
        for pattern, sample in self.wanted.samples.items():
            nominal = sample.formulas()
            for knot in self.knots:
                shifted = {name: substituted(text, knot.shift) for name, text in nominal.items()}
                if knot.factor or shifted != nominal:
                    place = f"{self.prefix}systematics.{knot.name} at {knot.sigma:+g}σ in {pattern}: "
                    roles |= {place + name: text for name, text in (shifted | {"weight": knot.factor}).items() if text}
                    names: Any = (place + name for name in (*_SAMPLE_ROLES, "weight"))
                    self.sample_roles.append((pattern, knot, SampleRoles._make([*names, True, shifted == nominal])))
        return self._filled(roles)

    def take(self, path: Path, arrays: Iterator[Any]) -> None:
        """Add the counts of one chunk. They are the next few of the ``arrays`` that ``count_chunk`` gave."""
        generated = Generated(*islice(arrays, len(Generated._fields)))
        selections = [Selected(*islice(arrays, len(Selected._fields))) for _ in self.sample_roles]
        account = from_array(next(arrays))
        for number, names in enumerate(account["classes"]):
            with naming(path):
                selections[number] = with_known_classes(
                    selections[number], names, self.classes[self.sample_roles[number][0]]
                )
        self.totals.add(generated, selections)
        if self.wanted.angle:
            labels = [self.classes[""].index(name) for name in account["classes"][0]]
            self.angles.add(relabelled(next(arrays), labels), next(arrays))
        self.tally += Tally(account["kept"], Counter(account["left_out"]))
        self.rows[path] = self.rows[path].plus(account["rows"])
        self.votes[path] += np.array(account["votes"])
        self.in_common += account["shared"]

    def _counts(self, number: int) -> tuple[Selected, tuple[str, ...]]:
        return building.in_natural_order(self.totals.selected(number), self.classes[self.sample_roles[number][0]])

    def response(self, provenance: Provenance, read: Callable[[TableResponse], Response]) -> Response:
        """Check the counts and make the response.

        ``read`` makes the response of another table, which is needed if a systematic is given as one.
        """
        wanted, rows = self.wanted, RowCounts()
        for path, votes in self.votes.items():
            rows = rows.plus(self.rows[path])
            with naming(path):
                for each in votes:
                    building.check_scale(each, _UNIT_ADVICE)
                if wanted.is_selection and not wanted.uncut:
                    table_cuts.check_neutral_currents(self.rows[path])
        where = next(iter(provenance.inputs)) + (f" and {len(self.rows) - 1} more" if len(self.rows) > 1 else "")
        notes = [*self.tally.notes(), *self.notes]
        if (rejected := rows.generated - rows.selected) and not wanted.is_selection:
            notes.append(
                f"`select` rejects {rejected:,} of {rows.generated:,} events, which are lost to the experiment"
            )
        if not rows.selected:
            cause = notes[0] if notes else "no row passes a sample's cut" if rows.generated else "there are no rows"
            raise InputError(f"{where}: the selection is empty; {cause}")
        for note in notes:
            warnings.warn(f"{where}: {note}", NuoscWarning, stacklevel=1)
        columns = {role.removeprefix(self.prefix): text for role, text in self.roles().items()}
        settings = {"columns": columns, "unit": wanted.unit, "shape": wanted.shape, "events": rows.generated}
        fields: dict[str, Any] = {
            "notes": tuple(f"{where}: {note}." for note in notes),
            "provenance": provenance.including(**settings),
        }
        with naming(where):
            samples = {pattern: self._counts(number) for number, pattern in enumerate(wanted.samples)}
            for selected, _ in () if wanted.classes_know_sign else samples.values():
                building.check_classes_are_blind(selected)
            if not wanted.is_selection:
                return self._energy(*samples[""], fields)
            if not wanted.uncut:
                table_cuts.check_some_fail(rows)
            generated = self.totals.generated
            made = building.selection_response(generated, samples, self.in_common, wanted.class_migration, **fields)
        return self._with_variations(made, {pattern: each[0] for pattern, each in samples.items()}, read)

    def _energy(self, selected: Selected, classes: tuple[str, ...], fields: dict[str, Any]) -> Response:
        wanted = self.wanted
        self.angles.relabel([classes.index(name) for name in self.classes[""]])
        return building.energy_response(
            self.totals.generated,
            selected,
            classes,
            wanted.shape,
            "all" if wanted.flavour is None else "flavour" if wanted.stand_in else "none",
            self.angles,
            migrations=default_migrations(classes, wanted.class_migration),
            **fields,
        )

    def _changed(self, knot: Knot, nominal: dict[str, Sampled], counts: dict[str, Selected]) -> dict[str, Sampled]:
        """The kernels that this knot changes."""
        kernels = {}
        for number, (pattern, own, selection) in enumerate(self.sample_roles):
            if own is knot:
                change = self._counts(number)[0]
                change = change if selection.is_change else change.less(counts[pattern].coarse())
                for index, process in enumerate(PROCESSES):
                    if (name := pattern + SAMPLE_MARK + process) in nominal and change.events(index)[-1].any():
                        changed = nominal[name].changed_by(change, index, self.totals.generated)
                        kernels[name] = replace(changed, weights=changed.weights.astype(np.float32))  # to save memory
        return kernels

    def _with_variations(
        self, made: Response, counts: dict[str, Selected], read: Callable[[TableResponse], Response]
    ) -> Response:
        nominal, variations, provenance, without_effect = _smooth_kernels(made), [], made.provenance, []
        for name, group in groupby(self.knots, lambda knot: knot.name):
            knots, changed = list(group), []
            for knot in knots:
                if knot.files is None:
                    changed.append(self._changed(knot, nominal, counts))
                    continue
                with naming(f"systematics.{name}"):
                    other = read(replace(self.wanted, files=knot.files, systematics={}))
                    found = {key: each for key, each in _smooth_kernels(other).items() if key in nominal}
                    if any(each.classes != nominal[key].classes for key, each in found.items()):
                        raise InputError("its table must have the same event classes as the nominal one")
                changed.append(found)
                provenance = provenance.including(other.provenance)
            if keys := [key for key in nominal if any(key in each for each in changed)]:
                kernels = tuple({key: each.get(key, nominal[key]) for key in keys} for each in (nominal, *changed))
                variations.append(Variation(name, (0.0, *(knot.sigma for knot in knots)), kernels))
            else:
                without_effect.append(name)
        notes = [f"These systematics change no selected event: {', '.join(without_effect)}."] if without_effect else []
        return replace(made, variations=tuple(variations), provenance=provenance, notes=(*made.notes, *notes))
