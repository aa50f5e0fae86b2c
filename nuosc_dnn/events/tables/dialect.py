"""Finding out from the first lines of a text table what its separator, its header and its decimal mark are."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.tables.column import EITHER_MARK

SEPARATORS = ("\t", ";", "|", ",", " ")  # a space stands for any run of blanks

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?")
_UNIT = re.compile(r"[(\[]?([GM]eV|[-=:–]*)[)\]]?", re.IGNORECASE)
_ROOT_DESCRIPTOR = re.compile(r"\w+(/\w)?(:\w+(/\w)?)+")  # as TTree::ReadFile takes it
# A spreadsheet's #DIV/0! or #N/A is a cell's value, and does not begin a comment.
SPREADSHEET_ERROR = r"#(?:[A-Z/0]+[!?]|N/A)"
COMMENT = rf"(?!{SPREADSHEET_ERROR})#[^\n]*"
_ENDS_IN_NUMBER = re.compile(r"(^|\s)[-+]?\.?\d\S*$")
EMPTY_CELLS = r'[ \t;,|"]*'


@dataclass(frozen=True)
class Dialect:
    """The layout of a text table.

    ``skipped`` is the number of lines before the first row. ``decimal`` is empty if the numbers do not show whether
    their decimal mark is a point or a comma.
    """

    separator: str
    names: list[str]
    header: str
    skipped: int
    decimal: str


def split_cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def is_data(line: str) -> bool:
    return not re.fullmatch(f"{EMPTY_CELLS}(?:{COMMENT})?", line.rstrip("\n"))


def _names(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ")
    if _ROOT_DESCRIPTOR.fullmatch(line.strip()):
        return [name.partition("/")[0] for name in line.strip().split(":")]
    return split_cells(line, separator)


def _numbers(row: list[str]) -> list[str]:
    return [cell for cell in row if _NUMBER.fullmatch(cell)]


def _filled(row: list[str]) -> int:
    """The number of cells, not counting the empty ones that separators at the end of the line leave."""
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _header(lines: list[str], first: int, separator: str) -> int | None:
    """Find the nearest line above row ``first`` that names the columns. A comment counts only if no other does."""
    row, candidates = split_cells(lines[first], separator), []
    for place in reversed(range(first)):
        names = _names(lines[place], separator)
        words = [name for name in names if re.search(r"[^\W\d]", name) and name.lower() not in ("nan", "na", "null")]
        is_named = len(words) - len(_numbers(words)) > max(len(_numbers(names)), 1)
        fits = _filled(row) <= len(names) and _filled(names) <= len(row)
        if is_named and fits and not all(map(_UNIT.fullmatch, names)):
            candidates.append((bool(_numbers(names)), not is_data(lines[place]), -place))
    return -min(candidates)[-1] if candidates else None


def _decimal(rows: list[list[str]]) -> str:
    """The decimal mark that most numbers use, or an empty text if none of them shows it."""
    numbers = [cell for row in rows for cell in _numbers(row)]
    telling = [cell for cell in numbers if not re.match(EITHER_MARK, cell)]
    last_marks = [mark for cell in telling for mark in re.findall("[.,]", cell)[-1:] if cell.count(mark) == 1]
    return "," if last_marks.count(",") > last_marks.count(".") else "." if last_marks else ""


def find_dialect(lines: list[str]) -> Dialect:
    """Find the layout of a table from its first lines.

    The header is the line of names above the first row of numbers. Without one, the columns are column1, column2, …
    """
    found = []
    for order, separator in enumerate(SEPARATORS):
        rows = {place: split_cells(line, separator) for place, line in enumerate(lines) if is_data(line)}
        full = [place for place, row in rows.items() if len(_numbers(row)) > 1]
        headers = (_header(lines, first, separator) for first in full[:5])
        header = next((place for place in headers if place is not None), None)
        if full and (header is not None or full[0] == min(rows)):
            found.append((header is None, order, separator, rows, header))
    if not found:
        raise InputError(
            "not a table: neither ROOT, nor Parquet, nor text with a line of names above rows of as many numbers"
        )
    _, _, separator, rows, header = min(found, key=lambda each: each[:2])
    body = {place: row for place, row in rows.items() if header is None or place > header}
    first = next(place for place, row in body.items() if not all(map(_UNIT.fullmatch, row)))
    names = _names(lines[header], separator) if header is not None else []
    width = len(body[first])
    names = [
        name or f"column{place + 1}" for place, name in enumerate((names + [""] * width)[: max(width, _filled(names))])
    ]
    decimal = _decimal(list(body.values())) or ("." if separator in ", " and '"' not in lines[first] else "")
    return Dialect(separator, names, "" if header is None else lines[header].rstrip("\n"), first, decimal)


def rows_of_numbers(text: str) -> Array:
    """Parse a small table of numbers into an array [row, column], skipping comments and headings."""
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), start=1):
        cells = re.sub(r'[,;"]', " ", re.sub(COMMENT, "", line)).strip()
        is_heading = not rows and not _ENDS_IN_NUMBER.search(cells)
        if not cells or is_heading:
            continue
        try:
            rows.append([float(cell) for cell in cells.split()])
        except ValueError:
            raise InputError(f"line {number}: {line.strip()!r} is not a row of numbers") from None
        if len(rows[-1]) != len(rows[0]):
            raise InputError(f"line {number}: {len(rows[-1])} numbers, where the first row has {len(rows[0])}")
    if not rows:
        raise InputError("no rows of numbers alone")
    return np.array(rows)
