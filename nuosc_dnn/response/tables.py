"""Responses from a user's own tables: of the energy alone, or of a whole selection."""

import inspect
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError, NuoscWarning, naming
from nuosc_dnn.core.parallel import Compute, fingerprint, from_array
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.selection import Tally
from nuosc_dnn.events.source import Paths, find_files
from nuosc_dnn.events.tables.table_file import TableFile, open_tables
from nuosc_dnn.response import building
from nuosc_dnn.response.building import Shape
from nuosc_dnn.response.classes import DEFAULT_MIGRATION, default_migrations
from nuosc_dnn.response.counts import Generated, Selected, Totals
from nuosc_dnn.response.matrix import per_gev
from nuosc_dnn.response.model import PROCESSES, SAMPLE_MARK, Kernel, Response
from nuosc_dnn.response.table_rows import Counting, Pick, check_class_count, count_chunk, neutrino_code

_TRUTH = ("true_energy", "flavour", "charged_current", "weight", "generated")
# Left out unnoticed, these would change the result: neutral currents pass for a long tail of the resolution.
_PLAIN_NAMES = {"charged_current": r"(.*[./])?(is_?)?cc", "weight": r"weights?|wgt|wght"}
_SOME_WEIGHT = re.compile(r".*(weight|wgt|wght)s?", re.IGNORECASE)
_UNIT_ADVICE = (
    "`unit` (GeV or MeV) holds for all files and both energies; for one energy, write a formula: Ereco / 1000"
)
_FIRST_ROWS = 10_000
_MOST_NEUTRAL_CURRENTS = 0.3  # of which a real selection lets in a few per cent


@dataclass(frozen=True)
class SampleColumns:
    """The columns, or formulas of columns, that make one sample: its energy, its cut and its classes."""

    reco_energy: str
    select: str | None = None
    event_class: str | None = None


@dataclass(frozen=True)
class TableResponse:
    """What to read from tables to make one response. The options are those of ``response_from_columns``.

    ``samples`` maps patterns of rules to their columns, for a selection. For an energy alone, its one key is empty.
    """

    files: Paths
    true_energy: str
    samples: Mapping[str, SampleColumns]
    flavour: str | None = None
    charged_current: str | None = None
    weight: str | None = None
    generated: str | None = None
    unit: str = "GeV"
    tree: str | None = None
    decimal: str | None = None
    shape: Shape = "full"
    class_migration: float = DEFAULT_MIGRATION
    stand_in: bool = False
    classes_know_sign: bool = False
    uncut: bool = False
    half: int | None = None

    def __post_init__(self) -> None:
        building.check_shape(self.shape, ())
        if not 0 <= self.class_migration <= 1:
            raise InputError(f"class_migration is a fraction from 0 to 1, not {self.class_migration:g}")
        if self.is_selection and self.flavour is None:
            raise InputError("a selection needs `flavour`, to tell its signal from its backgrounds")

    @property
    def is_selection(self) -> bool:
        return "" not in self.samples


@dataclass
class _Reading:
    """One response on its way through the files. ``prefix`` sets its roles apart from those of the others."""

    wanted: TableResponse
    prefix: str
    totals: Totals = field(default_factory=Totals)
    tally: Tally = field(default_factory=Tally)
    rows: Array = field(default_factory=lambda: np.zeros((2, len(PROCESSES))))  # generated, and selected
    classes: dict[int, list[str]] = field(default_factory=dict)
    votes: dict[Path, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def _role(self, pattern: str, name: str) -> str:
        return f"{self.prefix}samples.{pattern}.{name}" if pattern else self.prefix + name

    def roles(self) -> dict[str, str]:
        """The roles that the user gave, but for the flavour, which need not name a column."""
        given = {self.prefix + name: getattr(self.wanted, name) for name in _TRUTH if name != "flavour"}
        for pattern, sample in self.wanted.samples.items():
            given |= {self._role(pattern, name): text for name, text in vars(sample).items()}
        return {role: text for role, text in given.items() if text is not None}

    def counting(self) -> Counting:
        patterns, role = self.wanted.samples, self._role
        picks = (Pick(role(each, "select"), role(each, "reco_energy"), role(each, "event_class")) for each in patterns)
        truth = {name: self.prefix + name for name in _TRUTH}
        return Counting(truth, tuple(picks), per_gev(self.wanted.unit), not self.wanted.is_selection, self.wanted.half)

    def with_default_roles(self, tables: Sequence[TableFile]) -> list[TableFile]:
        found = [self._default_roles(table) for table in tables]
        weight = self.prefix + "weight"
        if lacking := [table for table, roles in zip(tables, found, strict=True) if weight not in roles]:
            if len(lacking) < len(tables):
                raise InputError(
                    f"{lacking[0].path}: no column of weights, which other files have. To use none, set `weight` to 1"
                )
            unused = [
                name
                for name in tables[0].names
                if _SOME_WEIGHT.fullmatch(name) and not re.fullmatch(_PLAIN_NAMES["weight"], name, re.IGNORECASE)
            ]
            if unused and self.wanted.weight is None and not self.notes:
                self.notes.append(
                    f"each event counts once. If {unused[0]} is its weight, set the option `weight` to that"
                )
        return [table.with_roles(roles) for table, roles in zip(tables, found, strict=True)]

    def _default_roles(self, table: TableFile) -> dict[str, str]:
        roles, flavour = {}, self.wanted.flavour
        if not table.formulas[self.prefix + "true_energy"].names:
            raise InputError(f"{table.path}: true_energy names no column")
        if flavour is not None:
            roles["flavour"] = (
                str(neutrino_code(flavour)) if not table.has(flavour) and neutrino_code(flavour) else flavour
            )
        for role, pattern in _PLAIN_NAMES.items():
            found = [name for name in table.names if re.fullmatch(pattern, name, re.IGNORECASE)]
            if found and getattr(self.wanted, role) is None:
                if len(found) > 1:
                    raise InputError(f"{table.path}: say with `{role}` which column to use: {', '.join(found)}")
                roles[role] = found[0]
        if "weight" in roles and _is_unfilled(table, roles["weight"]):
            self.notes[:] = [f"the column {roles.pop('weight')} holds only zeros, so each event counts once"]
        return {self.prefix + role: text for role, text in roles.items()}

    def take(self, path: Path, arrays: Iterator[Any]) -> None:
        """Add this response's part of one chunk's arrays."""
        generated = Generated(*islice(arrays, len(Generated._fields)))
        selections = [Selected(*islice(arrays, len(Selected._fields))) for _ in self.counting().picks]
        account = from_array(next(arrays))
        for number, names in enumerate(account["classes"]):
            known = self.classes.setdefault(number, [])
            known.extend(name for name in names if name not in known)
            with naming(path):
                check_class_count(known)
            selections[number] = selections[number].relabelled([known.index(name) for name in names])
        self.totals.add(generated, selections)
        self.tally += Tally(sum(account["rows"][0]), Counter(account["left_out"]))
        self.rows = self.rows + account["rows"]
        self.votes[path] = self.votes.get(path, 0) + np.array(account["votes"])

    def _sample(self, number: int) -> tuple[Selected, tuple[str, ...]]:
        """The counts with their classes in natural order, whatever the order in which those turned up."""
        found = self.classes[number] or ["all"]
        names = sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
        selected = self.totals.selected(number).relabelled([names.index(name) for name in found])
        if not self.wanted.classes_know_sign:
            building.check_classes_are_blind(selected)
        return selected, tuple(names)

    def _check_is_uncut(self) -> None:
        generated, selected = self.rows
        neutral = [PROCESSES.index("nc"), PROCESSES.index("ncbar")]
        share = selected[neutral].sum() / max(generated[neutral].sum(), 1)
        if not self.wanted.uncut and (share > _MOST_NEUTRAL_CURRENTS or selected.sum() > 0.999 * generated.sum()):
            sign = f"{share:.0%} of its neutral currents pass" if share else "all its rows pass"
            raise InputError(
                f"the table seems to have been cut before it was saved, since {sign}, and so it gives no efficiency. "
                "Use a table of all generated events; or take the energy alone from this one, with the plugin "
                "`columns`. If the table is whole, set the option `uncut` to true"
            )

    def response(self, provenance: Provenance) -> Response:
        wanted, paths = self.wanted, list(self.votes)
        for path, votes in self.votes.items():
            with naming(path):
                for each in votes:
                    building.check_scale(each, _UNIT_ADVICE)
        where = Path(next(iter(provenance.inputs)) + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))
        notes, rejected = [*self.tally.notes(), *self.notes], int(self.rows[0].sum() - self.rows[1].sum())
        if rejected and not wanted.is_selection:
            notes.append(
                f"`select` rejects {rejected:,} of {self.tally.kept:,} events, which are lost to the experiment"
            )
        if not self.rows[1].any():
            raise InputError(f"{where}: the selection is empty; {notes[0] if notes else 'there are no rows'}")
        for note in notes:
            warnings.warn(f"{where}: {note}", NuoscWarning, stacklevel=2)
        settings = {"columns": self.roles(), "unit": wanted.unit, "shape": wanted.shape, "events": self.tally.kept}
        fields: dict[str, Any] = {
            "notes": tuple(f"{where}: {note}." for note in notes),
            "provenance": provenance.including(**settings),
        }
        with naming(where):
            return self._selection(fields) if wanted.is_selection else self._energy(fields)

    def _energy(self, fields: dict[str, Any]) -> Response:
        wanted, (selected, classes) = self.wanted, self._sample(0)
        return building.energy_response(
            self.totals.generated,
            selected,
            classes,
            wanted.shape,
            "all" if wanted.flavour is None else "flavour" if wanted.stand_in else "none",
            migrations=default_migrations(classes, wanted.class_migration),
            **fields,
        )

    def _selection(self, fields: dict[str, Any]) -> Response:
        self._check_is_uncut()
        kernels: dict[str, Kernel] = {}
        migrations = []
        for number, pattern in enumerate(self.wanted.samples):
            selected, classes = self._sample(number)
            found = building.kernels_of(self.totals.generated, selected, classes, PROCESSES)
            kernels |= {pattern + SAMPLE_MARK + process: kernel for process, kernel in found.items()}
            label = re.sub(r"\W", "", pattern)
            own = default_migrations(classes, self.wanted.class_migration)
            migrations += [replace(each, name=f"{label}_{each.name}", sample=pattern) for each in own]
        return Response(kernels, tuple(migrations), **fields)


def _is_unfilled(table: TableFile, column: str) -> bool:
    """Whether a column is 0 throughout. Unless its first rows are, only those are read."""
    for chunk in replace(table, formulas={}, columns={}).with_roles({"weight": column}).chunks(_FIRST_ROWS):
        with chunk.read() as rows:
            if rows.numbers("weight").any():
                return False
    return True


def _read_together(wanted: Sequence[TableResponse], labels: Sequence[str], compute: Compute) -> list[Response]:
    readings = [
        _Reading(each, f"{label}." if len(wanted) > 1 else "") for each, label in zip(wanted, labels, strict=True)
    ]
    roles = {role: text for reading in readings for role, text in reading.roles().items()}
    tables = open_tables(wanted[0].files, roles, wanted[0].tree, wanted[0].decimal)
    for reading in readings:
        tables = reading.with_default_roles(tables)
    provenance, countings = Provenance.of(table.path for table in tables), [each.counting() for each in readings]
    paths: list[Path] = []

    def chunks() -> Iterator[Any]:
        for chunk in (chunk for table in tables for chunk in table.chunks(compute.chunk_size)):
            paths.append(chunk.path)
            yield chunk

    def identity() -> str:
        return fingerprint(provenance.inputs, [repr(replace(each, files=())) for each in wanted], compute.chunk_size)

    for number, arrays in enumerate(compute.map(partial(count_chunk, countings), chunks(), "Chunks of rows", identity)):
        remaining = iter(arrays)
        for reading in readings:
            reading.take(paths[number], remaining)
    return [reading.response(provenance) for reading in readings]


def read_responses(wanted: Mapping[str, TableResponse], compute: Compute | None = None) -> dict[str, Response]:
    """Make several responses, by name. Those that come from the same files are made in one pass over them."""
    groups: dict[object, list[str]] = {}
    for name, each in wanted.items():
        is_by_list = "[:]" in repr(replace(each, files=()))  # which makes other events of the same rows
        groups.setdefault((tuple(find_files(each.files)), each.tree, each.decimal, is_by_list and name), []).append(
            name
        )
    made: dict[str, Response] = {}
    for names in groups.values():
        made |= dict(
            zip(names, _read_together([wanted[name] for name in names], names, Compute.of(compute)), strict=True)
        )
    return {name: made[name] for name in wanted}


def table_plugin(plan: Callable[..., TableResponse]) -> Callable[..., Response]:
    """Make a plugin of a function that says what to read from tables. Several such plugins share one pass over a file.

    Args:
        plan: A function from the plugin's options to a ``TableResponse``.

    >>> @table_plugin
    ... def deposited(file: str) -> TableResponse:
    ...     return TableResponse(file, "Ev", {"": SampleColumns("LepE + eDepP")}, flavour="nuPDG")
    """

    @wraps(plan)
    def plugin(*given: Any, compute: Compute | None = None, **options: Any) -> Response:
        return read_responses({"": plan(*given, **options)}, compute)[""]

    own = inspect.signature(plan)
    last = inspect.Parameter("compute", inspect.Parameter.KEYWORD_ONLY, default=None)
    vars(plugin).update(plan=plan, __signature__=own.replace(parameters=[*own.parameters.values(), last]))
    return plugin


def response_from_columns(
    files: Paths,
    true_energy: str,
    reco_energy: str,
    *,
    event_class: str | None = None,
    select: str | None = None,
    compute: Compute | None = None,
    **options: Any,
) -> Response:
    """The response of an energy estimator, from ROOT trees, Parquet or CSV files.

    Each role is a column's name, or a formula of columns. ``nd.response("columns", …)`` does the same.

    Args:
        files: A path, a glob, or a list of those.
        true_energy: The neutrino's true energy.
        reco_energy: Its reconstructed energy. An event with 0, or with 999 GeV or more, is lost.
        event_class: Labels, up to 32 different ones. They must come from reconstructed quantities alone.
        select: The rows that the estimator keeps, such as ``"cvn > 0.5 and Ereco > 0"``. The others are lost.
        compute: Where the chunks are counted.
        options: ``flavour``, ``charged_current``, ``weight``, ``generated``, ``unit`` and the plugin's other options.

    >>> from pathlib import Path
    >>> file = Path(getfixture("tmp_path")) / "events.csv"
    >>> _ = file.write_text("Ev,Erec\\n" + "".join(f"{1 + i / 100},{1 + i / 110}\\n" for i in range(300)))
    >>> response_from_columns(file, "Ev", "Erec", flavour="numu")
    <Response for numu>
    """
    wanted = TableResponse(files, true_energy, {"": SampleColumns(reco_energy, select, event_class)}, **options)
    return read_responses({"": wanted}, compute)[""]
