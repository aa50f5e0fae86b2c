"""A response from the columns of a user's own table."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from nuosc_dnn.core.errors import InputError, NuoscWarning, naming
from nuosc_dnn.core.parallel import Compute, fingerprint, from_array
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.selection import Tally
from nuosc_dnn.events.source import Paths
from nuosc_dnn.events.tables.table_file import TableFile, open_tables
from nuosc_dnn.response.building import Shape, check_shape, for_every_species, from_counts
from nuosc_dnn.response.classes import default_migrations
from nuosc_dnn.response.column_rows import check_class_count, count_chunk, neutrino_code
from nuosc_dnn.response.counts import Cells, Counts, add_up, check_scale, relabelled
from nuosc_dnn.response.model import MOST_CLASSES, Response
from nuosc_dnn.response.units import per_gev

# Left out unnoticed, these would change the result: neutral currents pass for a long tail of the resolution.
_PLAIN_NAMES = {"charged_current": r"(.*\.)?(is_?)?cc", "weight": r"weights?|wgt|wght"}
_SOME_WEIGHT = re.compile(r".*(weight|wgt|wght)s?", re.IGNORECASE)


def _with_default_roles(table: TableFile, flavour: str | None) -> TableFile:
    roles = {}
    if flavour is not None:
        is_species = not table.has(flavour) and neutrino_code(flavour)
        roles["flavour"] = str(neutrino_code(flavour)) if is_species else flavour
    for role, pattern in _PLAIN_NAMES.items():
        found = [name for name in table.names if re.fullmatch(pattern, name, re.IGNORECASE)]
        if found and role not in table.formulas:
            if len(found) > 1:
                raise InputError(f"{table.path}: say with `{role}` which column to use: {', '.join(found)}")
            roles[role] = found[0]
    if not table.formulas["true_energy"].names:
        raise InputError(f"{table.path}: true_energy names no column")
    return table.with_roles(roles)


def _stream(
    tables: Sequence[TableFile], scale: float, compute: Compute, identity: Callable[[], str]
) -> tuple[Counts, tuple[str, ...], Tally]:
    """The counts, with their classes in natural order, whatever the order in which they turn up."""
    classes: list[str] = []
    tally = Tally()

    chunks = (chunk for table in tables for chunk in table.chunks(compute.chunk_size))

    def batches() -> Iterator[Cells]:
        nonlocal tally
        for *cells, stored in compute.map(partial(count_chunk, scale), chunks, "Chunks of rows", identity):
            account = from_array(stored)
            tally += Tally(account["kept"], Counter(account["left_out"]))
            classes.extend(name for name in account["classes"] if name not in classes)
            check_class_count(classes)
            yield relabelled(Cells(*cells), [classes.index(name) for name in account["classes"]])

    counts = add_up(batches(), MOST_CLASSES)
    names = sorted(classes, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    order = np.array([classes.index(name) for name in names], int)
    return counts._replace(weights=counts.weights[:, order], squares=counts.squares[:, order]), tuple(names), tally


def response_from_columns(
    files: Paths,
    true_energy: str,
    reco_energy: str,
    *,
    weight: str | None = None,
    flavour: str | None = None,
    event_class: str | None = None,
    charged_current: str | None = None,
    select: str | None = None,
    unit: str = "GeV",
    tree: str | None = None,
    decimal: str | None = None,
    shape: Shape = "full",
    class_migration: float | None = None,
    compute: Compute | None = None,
) -> Response:
    """Stream ROOT trees, Parquet or CSV files. Each role is a column's name, or a formula of columns.

    Args:
        weight: By default a column called weight or wgt, if there is one. "1" counts each event once.
        flavour: PDG codes or names, or one species for the whole file. Without it, the events describe every species.
        event_class: Labels, up to 32 different ones. They must come from reconstructed quantities alone.
        charged_current: 1 or 0. By default a column called cc or isCC, if there is one.
        select: The rows to use, such as ``"cvn > 0.5 and Ereco > 0"``.
        decimal: The decimal mark of a text file whose numbers do not show it.
        class_migration: The uncertainty of each class's share of the events; by default 0.3.
    """
    optional = {"weight": weight, "flavour": flavour, "event_class": event_class, "charged_current": charged_current}
    given = {"true_energy": true_energy, "reco_energy": reco_energy, "select": select, **optional}
    roles = {role: text for role, text in given.items() if text is not None}
    check_shape(shape, ())
    if class_migration is not None and not 0 <= class_migration <= 1:
        raise InputError(f"class_migration is a fraction from 0 to 1, not {class_migration:g}")
    scale, compute = per_gev(unit), Compute.of(compute)
    opened = open_tables(files, {role: text for role, text in roles.items() if role != "flavour"}, tree, decimal)
    tables, paths = [_with_default_roles(table, flavour) for table in opened], [table.path for table in opened]
    is_weighted = ["weight" in table.formulas for table in tables]
    if any(is_weighted) and not all(is_weighted):
        odd = paths[is_weighted.index(False)]
        raise InputError(f"{odd}: no column of weights, which other files have. To use none, set `weight` to 1")
    inputs = [Provenance.of([path]) for path in paths]
    settings = {"columns": roles, "weighted": all(is_weighted), "unit": unit, "tree": tree, "decimal": decimal}
    counts, classes, tally = _stream(
        tables, scale, compute, lambda: fingerprint([each.inputs for each in inputs], settings, compute.chunk_size)
    )
    where = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    notes = tally.notes()
    if not tally.kept:
        raise InputError(f"{where}: the selection is empty; {notes[0] if notes else 'there are no rows'}")
    if not any(is_weighted) and (unused := list(filter(_SOME_WEIGHT.fullmatch, tables[0].names))):
        notes.append(f"each event counts once. If {unused[0]} is its weight, set the option `weight` to that")
    for note in notes:
        warnings.warn(f"{where}: {note}", NuoscWarning, stacklevel=2)
    with naming(Path(where)):
        check_shape(shape, classes)
        check_scale(counts, "`unit` (GeV or MeV) holds for both; for one, write a formula: Ereco / 1000")
        response = from_counts(
            counts,
            classes,
            shape,
            notes=tuple(f"{where}: {note}." for note in notes),
            migrations=default_migrations(classes, *[class_migration] if class_migration is not None else []),
            provenance=Provenance().including(*inputs, **settings, shape=shape, events=tally.kept),
        )
    return response if flavour is not None else for_every_species(response)
