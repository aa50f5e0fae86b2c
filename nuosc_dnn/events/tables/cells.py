"""From a table's columns to one number or one label for each row."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.tables.model import Rows

_INDEXED = re.compile(r"(.+)\[(\d{1,6}|:)\]")
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
_WORDS = dict.fromkeys(("", "na", "n/a", "#n/a", "null", "none"), "nan")
_WORDS |= {"true": "1", "false": "0", "yes": "1", "no": "0"}
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class Reference(NamedTuple):
    """A column and, where it holds lists, a position in them, or ":" for every entry as an event of its own."""

    column: str
    position: str = ""


def split_index(name: str) -> tuple[str, str]:
    found = _INDEXED.fullmatch(name)
    return (found[1], found[2]) if found else (name, "")


def _is_text(array: pa.Array) -> bool:
    return pa.types.is_string(array.type) or pa.types.is_large_string(array.type)


class Cells:
    """The referenced columns of some rows, equally long. What is missing is NaN, or the label ""."""

    def __init__(self, rows: Rows, references: Mapping[str, Reference]) -> None:
        self._rows, self._references = rows, references
        self._origins = np.arange(len(next(iter(rows.columns.values()))))
        whole = [rows.columns[column] for column, index in references.values() if index == ":"]
        lengths = [pc.list_value_length(each).fill_null(0) for each in whole if each.type.num_fields]
        if any(not np.array_equal(each, lengths[0]) for each in lengths):
            raise InputError("the columns that are taken whole, with [:], hold lists of different lengths")
        self._is_spread = bool(lengths)
        if lengths:
            self._origins = np.repeat(self._origins, lengths[0].to_numpy())

    def __len__(self) -> int:
        return len(self._origins)

    def place(self, row: int) -> str:
        return self._rows.place(int(self._origins[row]))

    def _array(self, name: str) -> pa.Array:
        column, index = self._references[name]
        array = self._rows.columns[column]
        array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
        if array.type.num_fields:
            if pa.types.is_struct(array.type) or array.type.value_type.num_fields:
                raise InputError(f"{column} holds {array.type}, and not numbers or lists of numbers")
            if index == ":":
                return array.flatten()
            lists = ak.from_arrow(array)
            if not index and (longest := ak.max(ak.num(lists), initial=0) or 0) > 1:
                raise InputError(
                    f"{column} holds lists of up to {longest} entries. "
                    f"Write {column}[0] for the first, or {column}[:] to take each as an event"
                )
            array = ak.to_arrow(ak.firsts(lists[:, int(index or 0) :]), extensionarray=False)
        elif index:
            raise InputError(f"{column} holds no lists: leave out [{index}]")
        return array.take(self._origins) if self._is_spread else array

    def numbers(self, name: str) -> Array:
        array = self._array(name)
        if _is_text(array):
            return self._parsed(name, array.fill_null(""))
        try:
            return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            raise InputError(f"{name} holds {array.type}, and not numbers") from None

    def _parsed(self, name: str, written: pa.Array) -> Array:
        decimal, text = self._rows.decimal, pc.utf8_trim_whitespace(written)

        def refuse(faults: pa.Array, cause: str) -> None:
            if (row := pc.index(faults, True).as_py()) >= 0:
                raise InputError(f"{self.place(row)}: {name} is {written[row].as_py()!r}, {cause}")

        way_out = "Write no marks between thousands, and give decimal: '.' or ',' if the file does not show which"
        if not decimal:
            refuse(pc.match_substring_regex(text, _EITHER), f"which may or may not be in the thousands. {way_out}")
        if decimal == ",":
            refuse(pc.match_substring(text, "."), f"among numbers with decimal commas. {way_out}")
            text = pc.replace_substring(text, ",", ".")
        try:
            return text.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            text = pc.replace_substring(pc.utf8_lower(text), "−", "-")
        text = pc.replace_substring_regex(text, r"^([-+]?[\d.]+)d", r"\1e")  # Fortran's exponent
        text = pc.coalesce(pc.take(list(_WORDS.values()), pc.index_in(text, pa.array(_WORDS))), text)
        refuse(pc.match_substring(text, ","), f"which is not a number. {way_out}")
        refuse(pc.invert(pc.match_substring_regex(text, _NUMBER)), "which is not a number")
        return text.cast(pa.float64()).to_numpy()

    def labels(self, name: str) -> tuple[list[str], NDArray[np.intp]]:
        """The distinct entries as text, and each row's position among them."""
        encoded = self._array(name).dictionary_encode(null_encoding="encode")
        return [label(each, self._rows.decimal) for each in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def label(value: object, decimal: str = ".") -> str:
    """The same for 1, 1.0 and "1.00", and for True and "TRUE"."""
    text = (value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)).strip()
    try:
        number = float(_WORDS.get(text.lower(), text).replace(decimal or ".", ".").replace("−", "-"))
    except ValueError:
        return text
    return "" if np.isnan(number) else f"{number + 0:.12g}"
