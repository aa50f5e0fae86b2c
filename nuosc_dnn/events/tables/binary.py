"""Tables in ROOT trees and in Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import awkward as ak
import pyarrow as pa
from pyarrow import parquet
from uproot.interpretation.identify import UnknownInterpretation
from uproot.interpretation.objects import CannotBeAwkward

from nuosc_dnn.core.errors import InputError, unknown_name
from nuosc_dnn.events.root_file import basket_ranges, basket_starts, opened_root, tree_names
from nuosc_dnn.events.tables.model import Rows


def _entry(first: int, row: int) -> str:
    return f"entry {first + row}"


def _read_tree(path: Path, name: str, names: Sequence[str], start: int, stop: int) -> Rows:
    columns = {}
    with opened_root(path) as file:
        for each in names:
            try:
                array = file[name][each].array(entry_start=start, entry_stop=stop)
            except (UnknownInterpretation, CannotBeAwkward, KeyError):
                raise InputError(f"the branch {each} holds objects, and not numbers or text") from None
            columns[each] = ak.to_arrow(array, extensionarray=False)
    return Rows(columns, partial(_entry, start))


class RootTable:
    """Of several trees, the one that ``suits`` by its branches' names is taken."""

    def __init__(self, path: Path, tree: str | None, suits: Callable[[list[str]], bool]) -> None:
        self.path = path
        with opened_root(path) as file:
            known = tree_names(file)
            if tree is not None and tree not in known:
                raise unknown_name("tree", tree, known)
            branches = {name: file[name].keys(full_paths=False) for name in ([tree] if tree else known)}
            found = [name for name in branches if len(branches) == 1 or suits(branches[name])]
            if len(found) != 1:
                cause = "several trees have the columns" if found else "no tree has the columns"
                raise InputError(f"{cause}. Say with `tree` which is meant: {', '.join(found or known) or 'none'}")
        self._tree, self.names = found[0], branches[found[0]]

    def parts(self, names: Sequence[str], size: int) -> Iterator[Callable[[], Rows]]:
        with opened_root(self.path) as file:
            edges = sorted({0, *basket_starts(file[self._tree], names[0]), file[self._tree].num_entries})
        return (partial(_read_tree, self.path, self._tree, names, *span) for span in basket_ranges(edges, size))


@contextmanager
def _opened_parquet(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"truncated or damaged ({error}). Copy or make it again") from None


class ParquetTable:
    """A field of a struct is the column ``struct.field``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened_parquet(path) as file:
            self.names = _flattened(file.schema_arrow.empty_table()).column_names

    def parts(self, names: Sequence[str], size: int) -> Iterator[Callable[[], Rows]]:
        # A row group may be the whole file and cannot be entered midway, so the parts carry their rows.
        start = 0
        with _opened_parquet(self.path) as file:
            for batch in file.iter_batches(size, columns=list(names), use_threads=False):
                table = _flattened(pa.table(batch))
                yield partial(Rows, {name: table[name].combine_chunks() for name in names}, partial(_entry, start))
                start += len(batch)


def _flattened(table: pa.Table) -> pa.Table:
    return _flattened(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table
