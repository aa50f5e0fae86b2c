"""Tables in text, plain or compressed: CSV with any separator, and aligned columns."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.tables.dialect import NOT_DATA, Dialect, cells, find_dialect, is_data
from nuosc_dnn.events.tables.model import Rows
from nuosc_dnn.events.text_file import opened_bytes

_HEAD_LINES = 300
_LONGEST_ROW = 2**20
_CHARACTERS_IN_A_ROW = 40


def _records(dialect: Dialect, text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Each row with its line number. This is slow, and is for messages."""
    record = ""
    for number, line in enumerate(text.split("\n"), start=first_line):
        record += line
        if not record.count('"') % 2:
            if is_data(record) and record != dialect.header:
                yield number, record
            record = ""


def _line(dialect: Dialect, text: str, first_line: int, row: int) -> str:
    return f"line {next(islice(_records(dialect, text, first_line), row, None), (first_line,))[0]}"


def _bare_rows(dialect: Dialect, text: str) -> str:
    """Without empty rows, comments, and the headers that remain where files were joined."""
    rows = re.sub(rf"\n(?:{NOT_DATA}|{re.escape(dialect.header)})(?=\n)", "", f"\n{text}\n")
    if dialect.separator == " ":
        return re.sub("  +", " ", rows.replace("\t", " ")).replace("\n ", "\n").replace(" \n", "\n")
    return rows.replace(f'{dialect.separator} "', f'{dialect.separator}"')


def _read(dialect: Dialect, names: Sequence[str], text: str, first_line: int) -> Rows:
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(_bare_rows(dialect, text).encode()),
            arrow_csv.ReadOptions(column_names=dialect.names, use_threads=False, block_size=2**26),
            arrow_csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
    except (pa.ArrowInvalid, csv.Error) as error:
        for number, record in _records(dialect, text, first_line):
            if (count := len(cells(record, dialect.separator))) != len(dialect.names):
                raise InputError(
                    f"line {number} has {count} cells, and the table {len(dialect.names)} columns: {record[:80]!r}. "
                    "If the file is whole, mend that line or put # before it"
                ) from None
        raise InputError(f"from line {first_line} on, the rows cannot be read: {error}") from None
    columns = {name: table[name].combine_chunks() for name in names}
    return Rows(columns, partial(_line, dialect, text, first_line), dialect.decimal)


class DelimitedTable:
    def __init__(self, path: Path, decimal: str | None = None) -> None:
        self.path = path
        with self._opened() as stream:
            head = list(islice(iter(partial(stream.readline, _LONGEST_ROW), ""), _HEAD_LINES))
        if not head:
            raise InputError("the file is empty")
        if head[0].startswith("PK\x03\x04"):
            raise InputError("a spreadsheet or another zip archive. Save the table as CSV or Parquet")
        dialect = find_dialect(head)
        self._dialect = replace(dialect, decimal=decimal or dialect.decimal)
        self.names = dialect.names

    @contextmanager
    def _opened(self) -> Iterator[TextIOWrapper]:
        with opened_bytes(self.path) as stream:
            encoding = "utf-16" if stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            with TextIOWrapper(stream, encoding, errors="backslashreplace") as text:
                yield text

    def parts(self, names: Sequence[str], size: int) -> Iterator[Callable[[], Rows]]:
        line = self._dialect.skipped + 1
        with self._opened() as stream:
            for _ in range(self._dialect.skipped):
                stream.readline(_LONGEST_ROW)
            while text := stream.read(size * _CHARACTERS_IN_A_ROW) + stream.readline(_LONGEST_ROW):
                text += _rest_of_quotation(stream, text, line)
                yield partial(_read, self._dialect, names, text, line)
                line += text.count("\n")


def _rest_of_quotation(stream: TextIOWrapper, text: str, line: int) -> str:
    """A quoted cell may hold line breaks. One that never closes would swallow the rows after it."""
    rest, quotes = "", text.count('"')
    while quotes % 2:
        more = stream.readline(_LONGEST_ROW)
        if not more or len(rest) > _LONGEST_ROW:
            odd = next(number for number, each in enumerate(text.split("\n"), line) if each.count('"') % 2)
            raise InputError(f"line {odd}: a quotation mark is never closed")
        rest, quotes = rest + more, quotes + more.count('"')
    return rest
