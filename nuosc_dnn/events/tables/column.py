"""The columns that a reader of tables provides, and their values as numbers or as labels."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError

Positions = NDArray[np.intp]

_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_WORDS = dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none"), "nan")
_WORDS |= {"true": "1", "false": "0", "yes": "1", "no": "0"}
# Numbers such as 1,234 and 1.234 are ambiguous: the mark may be a decimal one, or may separate the thousands.
EITHER_MARK = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"
_NO_THOUSANDS = "Write no marks between thousands, and give decimal: '.' or ',' if the file does not show which"


@dataclass(frozen=True)
class Column:
    """The values of one column in consecutive rows, as one flat array.

    If the rows hold lists, ``lengths`` has the lengths of those lists, then those of the lists within them, and so on.
    """

    values: pa.Array
    lengths: tuple[Positions, ...] = ()

    def __len__(self) -> int:
        return len(self.lengths[0] if self.lengths else self.values)

    @cached_property
    def starts(self) -> tuple[Positions, ...]:
        """Where each list begins, at each depth."""
        return tuple(np.cumsum(lengths) - lengths for lengths in self.lengths)

    def row_of(self, value: int) -> int:
        """The row that holds the value at this position of ``values``."""
        for starts in reversed(self.starts):
            value = int(np.searchsorted(starts, value, side="right")) - 1
        return value


@dataclass(frozen=True)
class ColumnBatch:
    """Consecutive rows. ``place`` says where in the file one of them is.

    ``decimal`` is the decimal mark of numbers that are held as text, and is empty if the file does not show it.
    """

    columns: dict[str, Column]
    place: Callable[[int], str]
    decimal: str = "."

    def numbers(self, name: str) -> Array:
        """All the values of a column, with NaN for those that are missing."""
        values = self.columns[name].values
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            return self._parsed(name, values.fill_null(""))
        try:
            return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            raise InputError(f"{name} holds {values.type}, and not numbers") from None

    def _parsed(self, name: str, written: pa.Array) -> Array:
        text = pc.utf8_trim_whitespace(written)

        def refuse(faults: pa.Array, cause: str) -> None:
            if (first := pc.index(faults, True).as_py()) >= 0:
                place = self.place(self.columns[name].row_of(first))
                raise InputError(f"{place}: {name} is {written[first].as_py()!r}, {cause}")

        if not self.decimal:
            is_either = pc.match_substring_regex(text, EITHER_MARK)
            refuse(is_either, f"which may or may not be in the thousands. {_NO_THOUSANDS}")
        if self.decimal == ",":
            refuse(pc.match_substring(text, "."), f"among numbers with decimal commas. {_NO_THOUSANDS}")
            text = pc.replace_substring(text, ",", ".")
        try:
            return text.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            text = pc.replace_substring(pc.utf8_lower(text), "−", "-")
        text = pc.replace_substring_regex(text, r"^([-+]?[\d.]+)d", r"\1e")  # Fortran's exponent
        text = pc.coalesce(pc.take(list(_WORDS.values()), pc.index_in(text, pa.array(_WORDS))), text)
        refuse(pc.match_substring(text, ","), f"which is not a number. {_NO_THOUSANDS}")
        refuse(pc.invert(pc.match_substring_regex(text, _NUMBER)), "which is not a number")
        return text.cast(pa.float64()).to_numpy()


class TableReader(Protocol):
    """One table in one format."""

    names: list[str]

    def batches(self, names: Sequence[str], size: int) -> Iterator[Callable[[], ColumnBatch]]:
        """Give functions that each read about ``size`` rows of these columns. They can be pickled."""


def label(value: object, decimal: str = ".") -> str:
    """Turn a cell's value into the name of an event class. Values that look alike get one name, and a missing one "".

    >>> label(1), label("1.00"), label("TRUE"), label("qe\\N{NO-BREAK SPACE}like "), label(None)
    ('1', '1', '1', 'qe like', '')
    """
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    text = text.replace(r"\xa0", " ")  # the no-break space of a file that is not in UTF-8
    visible = (each for each in text if each.isspace() or unicodedata.category(each) not in ("Cf", "Cc"))
    text = " ".join(unicodedata.normalize("NFC", "".join(visible)).split())
    try:
        number = float(_WORDS.get(text.lower(), text).replace(decimal or ".", ".").replace("−", "-"))
    except ValueError:
        return text
    return "" if np.isnan(number) else f"{number + 0:.12g}"
