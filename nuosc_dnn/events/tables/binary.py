"""Tables in ROOT's TTrees and RNTuples, and in Parquet files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import uproot
from pyarrow import parquet
from uproot.interpretation.identify import UnknownInterpretation
from uproot.interpretation.objects import CannotBeAwkward

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.root_file import basket_ranges, basket_starts, opened_root, tree_names
from nuosc_dnn.events.tables.column import Column, ColumnBatch

# In a CAF (DUNE's common analysis file) the systematic weights take kilobytes a row, so batches have a limit in bytes.
_BATCH_BYTES = 2**26

Route = tuple[int, ...]  # the position of a branch in its tree, then of its sub-branch, and so on


def _entry(first: int, row: int) -> str:
    return f"entry {first + row}"


def _column(array: pa.Array, members: Sequence[str] = ()) -> Column:
    """Give the plain values inside nested lists and structs. ``members`` says which field of each struct to take."""
    lengths, remaining = [], iter(members)
    while array.type.num_fields:
        if pa.types.is_struct(array.type):
            array = pc.struct_field(array, [next(remaining, 0)])
        else:
            lengths.append(pc.list_value_length(array).fill_null(0).to_numpy().astype(np.intp))
            array = array.flatten()
    return Column(array, tuple(lengths))


def _branch_routes(owner: Any, prefix: str = "", route: Route = ()) -> Iterator[tuple[str, Route]]:
    """Give the name and the route of each branch that holds data.

    The route is needed because uproot cannot look up a branch whose own name contains a slash.
    """
    for position, branch in enumerate(owner.branches):
        if branch.branches:
            yield from _branch_routes(branch, f"{prefix}{branch.name}/", (*route, position))
        else:
            yield prefix + branch.name, (*route, position)


def _branch(tree: Any, name: str, route: Route) -> Any:
    for position in route:
        tree = tree.branches[position]
    return tree if route else tree[name]


def _read_branch(tree: Any, name: str, route: Route, start: int, stop: int) -> Column:
    try:
        array = _branch(tree, name, route).array(entry_start=start, entry_stop=stop)
    except (UnknownInterpretation, CannotBeAwkward, NotImplementedError):
        array = None
    if array is None or len(array.fields) > 1:
        raise InputError(f"the branch {name} holds objects, and not numbers or text")
    return _column(ak.to_arrow(array, extensionarray=False))


def _list_lengths(name: str, names: Mapping[str, Route]) -> list[str]:
    """The branches that hold the lengths of this column's lists.

    A flat CAF stores lists of lists as one list, and their lengths in branches whose names end in ``..length``.
    """
    parts = name.split(".")
    owners = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    return [length for owner in owners if (length := f"{owner}..length") in names and not name.startswith(f"{owner}..")]


def _read_tree(path: Path, key: str, routes: Mapping[str, Route], start: int, stop: int) -> ColumnBatch:
    with opened_root(path) as file:
        stored = {name: _read_branch(file[key], name, route, start, stop) for name, route in routes.items()}
    columns = dict(stored)
    for name, column in stored.items():
        lengths = [stored[each].values.to_numpy().astype(np.intp) for each in _list_lengths(name, routes)]
        if len(lengths) > 1:
            if [each.sum() for each in lengths] != [*map(len, lengths[1:]), len(column.values)]:
                raise InputError(f"{name} does not have as many values as its branches of ..length say")
            columns[name] = Column(column.values, tuple(lengths))
    return ColumnBatch(columns, partial(_entry, start))


class RootTable:
    """One tree of a ROOT file. A TTree's columns are named as uproot shows them, an RNTuple's ``struct.field``."""

    def __init__(self, path: Path, key: str, tree: Any) -> None:
        self._path, self._key = path, key
        if isinstance(tree, uproot.TTree):
            self._routes = dict(_branch_routes(tree))
        else:
            self._routes = {name: () for name, field in tree.items() if not field.keys()}
        self.names = list(self._routes)

    def batches(self, names: Sequence[str], size: int) -> Iterator[Callable[[], ColumnBatch]]:
        nested = (lengths for name in names if len(lengths := _list_lengths(name, self._routes)) > 1)
        routes = {name: self._routes[name] for name in (*names, *(name for lengths in nested for name in lengths))}
        with opened_root(self._path) as file:
            tree = file[self._key]
            if isinstance(tree, uproot.TTree):
                branches = [_branch(tree, name, route) for name, route in routes.items()]
                starts = set.intersection(*(set(map(int, branch.entry_offsets)) for branch in branches))
                row_bytes = sum(branch.member("fTotBytes") for branch in branches) / max(tree.num_entries, 1)
            else:
                starts, row_bytes = set(basket_starts(tree, names[0])), 8 * len(routes)
            edges = sorted({0, *(start for start in starts if start < tree.num_entries), tree.num_entries})
        largest = max(int(_BATCH_BYTES / max(row_bytes, 64)), 1)
        spans = basket_ranges(edges, min(size, largest), largest)
        return (partial(_read_tree, self._path, self._key, routes, *span) for span in spans)


def root_tables(path: Path) -> dict[str, RootTable]:
    with opened_root(path) as file:
        return {key: RootTable(path, key, file[key]) for key in tree_names(file)}


@contextmanager
def _opened_parquet(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**18) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"truncated or damaged ({error}). Copy or make it again") from None


def _leaves(kind: pa.DataType, members: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The names that lead to each column of plain values, in the order in which Parquet stores them."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        yield members
    for field in map(kind.field, range(kind.num_fields)):
        yield from _leaves(field.type, (*members, field.name) if pa.types.is_struct(kind) else members)


class ParquetTable:
    """A Parquet file. A field of a struct is the column ``struct.field``, also if the struct is in a list."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _opened_parquet(path) as file:
            self._members = list(_leaves(pa.struct(list(file.schema_arrow))))
        self.names = [".".join(members) for members in self._members]

    def batches(self, names: Sequence[str], size: int) -> Iterator[Callable[[], ColumnBatch]]:
        # A row group may be the whole file, and cannot be read from the middle. So each batch carries its rows along.
        start, leaves = 0, {name: self.names.index(name) for name in names}
        with _opened_parquet(self._path) as file:
            if not file.metadata.num_rows:
                return
            group = file.metadata.row_group(0)
            row_bytes = 8 * sum(group.column(leaf).num_values for leaf in leaves.values()) / max(group.num_rows, 1)
            size = max(min(size, int(_BATCH_BYTES / max(row_bytes, 1))), 1)
            paths = [file.schema.column(leaf).path for leaf in leaves.values()]
            for batch in file.iter_batches(size, columns=paths, use_threads=False):
                rows = batch.to_struct_array()
                columns = {name: _column(rows, self._members[leaf]) for name, leaf in leaves.items()}
                yield partial(ColumnBatch, columns, partial(_entry, start))
                start += len(batch)
