"""Opening a user's table, and reading it in chunks.

A *role* is a quantity that is needed for each event, such as the true energy or a cut. The user gives a column's name
or a formula of columns for each role.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from nuosc_dnn.core.errors import InputError, naming, unknown_name
from nuosc_dnn.core.formula import Formula
from nuosc_dnn.events.source import Paths, find_files
from nuosc_dnn.events.tables.binary import ParquetTable, root_tables
from nuosc_dnn.events.tables.column import ColumnBatch, TableReader
from nuosc_dnn.events.tables.delimited import DelimitedTable
from nuosc_dnn.events.tables.names import ColumnNames
from nuosc_dnn.events.tables.rows import Rows

_FIRST_ROWS = 1000


@dataclass(frozen=True)
class TableChunk:
    """Consecutive rows that have yet to be read. It can be pickled, and read by any process that sees the file."""

    path: Path
    formulas: Mapping[str, Formula]
    columns: Mapping[str, str]
    batch: Callable[[], ColumnBatch]

    @contextmanager
    def read(self) -> Iterator[Rows]:
        """Read the rows. The file's name is put in front of any ``InputError`` that is raised in the block."""
        with naming(self.path):
            yield Rows(self.batch(), self.formulas, self.columns)


@dataclass(frozen=True)
class TableFile:
    """The table in one file. ``formulas`` has the formula of each role, and ``columns`` each variable's column."""

    path: Path
    reader: TableReader
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> Sequence[str]:
        """The names of all the columns, as uproot or the file's header shows them."""
        return self.reader.names

    def has(self, name: str) -> bool:
        """Whether a column goes by this name, in any of its spellings."""
        return bool(ColumnNames(self.names).matching(name))

    def with_roles(self, roles: Mapping[str, str]) -> "TableFile":
        """Give a copy with more roles, each a column's name or a formula. They replace any of that name."""
        known, formulas, columns = ColumnNames(self.names), dict(self.formulas), dict(self.columns)
        for role, text in roles.items():
            with naming(self.path), naming(role):
                formulas[role] = known.formula(text)
                columns |= {name: known.column(name) for name in formulas[role].names}
        used = (name for formula in formulas.values() for name in formula.names)
        return replace(self, formulas=formulas, columns={name: columns[name] for name in used})

    def list_length(self, name: str) -> int:
        """The length of this column's longest list in the first rows, or 0 if it holds no lists."""
        with naming(self.path):
            name = ColumnNames(self.names).column(name)
            first = next(self.reader.batches([name], _FIRST_ROWS), None)
            lengths = first().columns[name].lengths if first else ()
        return int(lengths[-1].max(initial=0)) if lengths else 0

    def chunks(self, size: int) -> Iterator[TableChunk]:
        """The rows in order, about ``size`` at a time. Only the columns that the roles name are read."""
        with naming(self.path):
            if not self.columns:
                raise InputError(f"no option names a column. There are: {ColumnNames(self.names)}")
            for batch in self.reader.batches(list(dict.fromkeys(self.columns.values())), size):
                yield TableChunk(self.path, self.formulas, self.columns, batch)


def open_tables(
    files: Paths, roles: Mapping[str, str], tree: str | None = None, decimal: str | None = None
) -> list[TableFile]:
    """Open ROOT, Parquet or text files, whose content shows the format, and find the columns of each role.

    Args:
        files: A path, a glob, or a list of those.
        roles: A column's name or a formula for each role. An error about one begins with the role's name.
        tree: The tree in a ROOT file. By default it is the one that has the columns.
        decimal: The decimal mark of a text file whose numbers do not show it.
    """
    return [_open_table(path, roles, tree, decimal) for path in find_files(files)]


def _open_table(path: Path, roles: Mapping[str, str], tree: str | None, decimal: str | None) -> TableFile:
    reader: TableReader
    with naming(path), path.open("rb") as stream:
        start = stream.read(5)
        if start == b"root\0":
            reader = _choose_tree(root_tables(path), roles, tree)
        else:
            reader = ParquetTable(path) if start.startswith(b"PAR1") else DelimitedTable(path, decimal)
    return TableFile(path, reader).with_roles(roles)


def _choose_tree(trees: Mapping[str, TableReader], roles: Mapping[str, str], wanted: str | None) -> TableReader:
    """Choose the tree that lacks the fewest of the needed columns. Any that it lacks are reported later."""
    if not trees:
        raise InputError("the file holds no tree")
    if wanted is not None and wanted not in trees:
        raise unknown_name("tree", wanted, trees)
    if wanted is not None or len(trees) == 1:
        return trees[wanted or next(iter(trees))]
    lacking = {name: _count_lacking(ColumnNames(tree.names), roles) for name, tree in trees.items()}
    if len(complete := [name for name in trees if not lacking[name]]) > 1:
        raise InputError(f"several trees have the columns. Say with `tree` which is meant: {', '.join(complete)}")
    return trees[min(trees, key=lambda name: (lacking[name], -len(trees[name].names)))]


def _count_lacking(known: ColumnNames, roles: Mapping[str, str]) -> int:
    count = 0
    for text in roles.values():
        try:
            count += sum(not known.matching(name) for name in known.formula(text).names)
        except InputError:
            count += 1
    return count
