"""Tables in text, plain or compressed: CSV with any separator, and aligned columns. pyarrow parses them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.tables.column import Column, ColumnBatch, Positions
from nuosc_dnn.events.tables.dialect import COMMENT, EMPTY_CELLS, SPREADSHEET_ERROR, Dialect, find_dialect
from nuosc_dnn.events.text_file import opened_bytes

_HEAD_LINES = 300
_LONGEST_ROW = 2**20
_CHARACTERS_IN_A_ROW = 40
_LARGEST_BATCH = 2**26  # characters


def _matches(lines: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)


def _lines(text: str) -> pa.Array:
    """Split a text into lines, each with its line break, without copying them one by one."""
    content = (text if text.endswith("\n") else f"{text}\n").encode()
    edges = np.append(0, np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1).astype(np.int32)
    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(content))


def _rows(dialect: Dialect, text: str) -> tuple[pa.Buffer, Positions]:
    """Remove empty rows, comments and repeated headers. Gives the text, and the line on which each row begins."""
    lines = _lines(text)
    is_row = ~_matches(lines, f"^{EMPTY_CELLS}[#\n]") & pc.not_equal(lines, f"{dialect.header}\n").to_numpy(False)
    if "#" in text:
        is_row |= _matches(lines, f"^{EMPTY_CELLS}{SPREADSHEET_ERROR}")
    if '"' in text:
        is_row |= _matches(lines, '^[^"#]*"[^"]*$')  # the end of a cell with line breaks
    lines, numbers = lines if is_row.all() else lines.filter(is_row), np.flatnonzero(is_row)
    if dialect.separator == " ":
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        lines = pc.binary_join_element_wise(pc.binary_join(words, " "), "\n", "")
    if '"' in text:
        lines = pc.replace_substring(lines, f'{dialect.separator} "', f'{dialect.separator}"')
        quotes = pc.count_substring(lines, '"').to_numpy()
        numbers = numbers[(quotes.cumsum() - quotes) % 2 == 0]
    return lines.buffers()[-1][: pc.binary_length(lines).to_numpy().sum()], numbers


def _read(dialect: Dialect, names: Sequence[str], text: str, first_line: int) -> ColumnBatch:
    rows, lines = _rows(dialect, text)
    misfits: list[csv.InvalidRow] = []

    def place(row: int) -> str:
        return f"line {first_line + lines[min(row, len(lines) - 1)]}"

    def note(row: csv.InvalidRow) -> str:
        misfits.append(row)
        return "error"

    if not len(lines):
        return ColumnBatch(dict.fromkeys(names, Column(pa.array([], pa.string()))), place)
    try:
        table = csv.read_csv(
            pa.BufferReader(rows),
            csv.ReadOptions(column_names=dialect.names, use_threads=False, block_size=len(rows) + 1),
            csv.ParseOptions(delimiter=dialect.separator, newlines_in_values=True, invalid_row_handler=note),
            csv.ConvertOptions(
                include_columns=names,
                # If the decimal mark is not known, the cells are kept as text, so that ambiguous numbers can be found.
                column_types={} if dialect.decimal else dict.fromkeys(names, pa.string()),
                decimal_point=dialect.decimal or ".",
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid as error:
        if not misfits:
            raise InputError(f"from line {first_line} on, the rows cannot be read: {error}") from None
        expected, found, number, row = misfits[0]
        raise InputError(
            f"{place(number - 1)} has {found} cells, and the table {expected} columns: {row[:80]!r}. "
            "If the file is whole, mend that line or put # before it"
        ) from None
    return ColumnBatch({name: Column(table[name].combine_chunks()) for name in names}, place, dialect.decimal)


class DelimitedTable:
    def __init__(self, path: Path, decimal: str | None = None) -> None:
        self._path = path
        with self._opened() as stream:
            head = list(islice(iter(partial(stream.readline, _LONGEST_ROW), ""), _HEAD_LINES))
        if not head:
            raise InputError("the file is empty")
        if head[0].startswith("PK\x03\x04"):
            raise InputError("a spreadsheet or another zip archive. Save the table as CSV or Parquet")
        if len(longest := max(head, key=len)) == _LONGEST_ROW:
            raise InputError(f"line {head.index(longest) + 1} is past the limit of {_LONGEST_ROW:,} characters")
        dialect = find_dialect(head)
        self._dialect = replace(dialect, decimal=decimal or dialect.decimal)
        self.names = dialect.names

    @contextmanager
    def _opened(self) -> Iterator[TextIOWrapper]:
        with opened_bytes(self._path) as stream:
            encoding = "utf-16" if stream.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
            with TextIOWrapper(stream, encoding, errors="backslashreplace") as text:
                yield text

    def batches(self, names: Sequence[str], size: int) -> Iterator[Callable[[], ColumnBatch]]:
        line = self._dialect.skipped + 1
        with self._opened() as stream:
            for _ in range(self._dialect.skipped):
                stream.readline(_LONGEST_ROW)
            while text := stream.read(min(size * _CHARACTERS_IN_A_ROW, _LARGEST_BATCH)) + stream.readline(_LONGEST_ROW):
                text += _rest_of_quotation(stream, text, line)
                yield partial(_read, self._dialect, names, text, line)
                line += text.count("\n")


def _rest_of_quotation(stream: TextIOWrapper, text: str, line: int) -> str:
    """Read on until every quotation mark in the text is closed, since a quoted cell may span lines.

    A mark that is never closed is an error, because it would swallow all the rows after it.
    """
    if '"' not in text:
        return ""
    text = re.sub(f"(?m)^{COMMENT}", "", text) if "#" in text else text
    rest, quotes = "", text.count('"')
    while quotes % 2:
        more = stream.readline(_LONGEST_ROW)
        if not more or len(rest) > _LONGEST_ROW:
            odd = next(number for number, each in enumerate(text.split("\n"), line) if each.count('"') % 2)
            raise InputError(f"line {odd}: a quotation mark is never closed")
        rest, quotes = rest + more, quotes + more.count('"')
    return rest
