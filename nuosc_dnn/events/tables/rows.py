"""Formulas evaluated on some rows of a table."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nuosc_dnn.core.arrays import Array
from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.formula import Formula, Reference, is_true
from nuosc_dnn.events.tables.column import ColumnBatch, Positions, label

_MISSING = -1
_LONGEST_LIST = 2**40


class Rows:
    """Consecutive events of a table, and the value of each role for each of them.

    An event is a row of the file. Where a formula takes a list whole, with ``[:]``, it is one value of that list.
    """

    def __init__(self, batch: ColumnBatch, formulas: Mapping[str, Formula], columns: Mapping[str, str]) -> None:
        self._batch, self._formulas, self._columns = batch, formulas, columns
        self._numbers: dict[str, Array] = {}
        references = (reference for formula in formulas.values() for reference in formula.references)
        whole = {columns[name] for name, indices, _ in references if indices and indices[0] is None}
        lengths = [each for name in whole for each in batch.columns[name].lengths[:1]]
        if any(not np.array_equal(each, lengths[0]) for each in lengths):
            raise InputError(f"{' and '.join(sorted(whole))} are taken whole, with [:], but differ in length")
        self._events_in_row = lengths[0] if lengths else None

    @cached_property
    def _row(self) -> Positions:
        """The row of the batch that each event comes from."""
        rows = np.arange(len(next(iter(self._batch.columns.values()))))
        return rows if self._events_in_row is None else np.repeat(rows, self._events_in_row)

    def __len__(self) -> int:
        return len(self._row)

    def __contains__(self, role: str) -> bool:
        return role in self._formulas

    def numbers(self, role: str, default: float = 1.0) -> Array:
        """The role's value in each event. It is NaN where it is missing, and ``default`` if there is no such role."""
        return np.broadcast_to(self._formulas[role].evaluate(self._lookup) if role in self else default, len(self))

    def passes(self, role: str) -> NDArray[np.bool_]:
        """Whether each event meets the role's condition. NaN fails it. If there is no such role, all events pass."""
        return is_true(self.numbers(role))

    def labels(self, role: str, default: str = "") -> tuple[list[str], Positions]:
        """The role's distinct values as text, and each event's position among them. A missing value is ""."""
        if role not in self:
            return [default], np.zeros(len(self), np.intp)
        if (reference := self._formulas[role].sole_reference(self._lookup)) is None:
            values = pa.array(np.ascontiguousarray(self.numbers(role)))
        else:
            values = self._batch.columns[self._columns[reference.name]].values
            if (positions := self._positions(reference)) is not None:
                values = values.take(pa.array(positions, mask=positions == _MISSING))
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        encoded = values.dictionary_encode(null_encoding="encode")
        written = [label(value, self._batch.decimal) for value in encoded.dictionary.to_pylist()]
        names, merged = np.unique(np.array(written, object), return_inverse=True)
        return names.tolist(), merged[encoded.indices.fill_null(0).to_numpy()]

    def place(self, event: int) -> str:
        """Where in the file an event is, such as "entry 17" or "line 19"."""
        return self._batch.place(int(self._row[event]))

    def refuse(self, role: str, faults: NDArray[np.bool_], rule: str) -> None:
        """If any event has a fault, raise an error that gives the first one's place and value, and the ``rule``."""
        if faults.any():
            event, (names, positions) = int(faults.argmax()), self.labels(role)
            text, value = self._formulas[role].text.replace("`", ""), names[positions[event]] or "NaN or missing"
            raise InputError(f"{self.place(event)}: {text} is {value}, and {rule}")

    def _lookup(self, reference: Reference) -> Array:
        name, positions = self._columns[reference.name], self._positions(reference)
        if reference.is_length:
            values = self._batch.columns[name].lengths[len(reference.indices)].astype(float)
        else:
            if name not in self._numbers:
                self._numbers[name] = self._batch.numbers(name)
            values = self._numbers[name]
        if positions is None:
            return values
        found = values[positions] if len(values) else np.empty(len(positions))
        found[positions == _MISSING] = np.nan
        return found

    def _positions(self, reference: Reference) -> Positions | None:
        """For each event, the position in the column's values that the reference's indices lead to.

        It is None if the column has just one value for each event, in their order.
        """
        name, indices, is_length = reference
        column = self._batch.columns[self._columns[name]]
        depth = len(column.lengths)
        if len(indices) + is_length > depth:
            held = "no lists" if not depth else "lists of values, and not of lists" if depth == 1 else "too few lists"
            raise InputError(f"{name} holds {held}: leave out {'len' if is_length else 'the last index'}")
        if not is_length:
            # A list that never holds more than one value needs no index.
            longest = max((lengths.max(initial=0) for lengths in column.lengths[len(indices) :]), default=0)
            if longest > 1:
                raise InputError(
                    f"{name} holds {'lists of ' * depth}up to {longest} entries. Write {name}{'[0]' * depth} "
                    f"for the first, or {name}[:]{'[0]' * (depth - 1)} to take each as an event"
                )
            indices += (np.array(0.0),) * (depth - len(indices))
        # None means each row in turn. That saves two passes over the data in the most common case.
        positions = None if self._events_in_row is None else self._row
        for index, lengths, starts in zip(indices, column.lengths, column.starts, strict=False):
            if index is None:
                positions = np.arange(len(self))
                continue
            if np.any(is_fraction := np.floor(index) < index) and len(self):
                raise InputError(f"{self.place(int(is_fraction.argmax()))}: an index of {name} is a fraction")
            if positions is not None:
                # An empty list is added at the end, where the position −1 of a missing value finds it.
                lengths, starts = np.append(lengths, 0)[positions], np.append(starts, 0)[positions]
            steps = np.where((index >= 0) & (index < _LONGEST_LIST), index, _LONGEST_LIST).astype(np.intp)
            positions = np.where(steps < lengths, starts + steps, _MISSING)
        return positions
