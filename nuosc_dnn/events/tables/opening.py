"""Recognising a table's format from its content."""

from collections.abc import Callable
from pathlib import Path

from nuosc_dnn.events.tables.binary import ParquetTable, RootTable
from nuosc_dnn.events.tables.delimited import DelimitedTable
from nuosc_dnn.events.tables.model import TableFile


def open_table(path: Path, tree: str | None, decimal: str | None, suits: Callable[[list[str]], bool]) -> TableFile:
    with path.open("rb") as stream:
        start = stream.read(5)
    if start == b"root\0":
        return RootTable(path, tree, suits)
    return ParquetTable(path) if start.startswith(b"PAR1") else DelimitedTable(path, decimal)
