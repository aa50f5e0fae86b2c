"""An event file of a known format, and the parts that it is read in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from nuosc_dnn.core.errors import naming
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.record import RawEvents

# If the mean weight is further from 1 than this factor, the weights include a normalisation, such as a cross section.
_PLAIN_RANGE = 100


@dataclass(frozen=True)
class EventBlock:
    """Consecutive events that are quickest to read together. ``record`` reads them, and can be pickled."""

    first_entry: int
    count: int
    record: Callable[[], RawEvents]


class _SharedBlock:
    """A block that several parts are cut from. A process reads it once, and frees it after the last part."""

    def __init__(
        self, path: Path, block: EventBlock, weight_unit: float, provenance: Provenance, parts: int = 1
    ) -> None:
        self._recipe = path, block, weight_unit, provenance
        self._parts_left = parts
        self._events: Events | None = None
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _SharedBlock, self._recipe

    def events(self) -> Events:
        with self._lock:
            events = self._read() if self._events is None else self._events
            self._parts_left -= 1
            self._events = events if self._parts_left > 0 else None
        return events

    def _read(self) -> Events:
        path, block, weight_unit, provenance = self._recipe
        with naming(path):
            record = block.record()
            record = replace(record, weight=np.divide(record.weight, weight_unit, dtype=float))
            return record.events(block.first_entry, provenance)


@dataclass(frozen=True)
class FilePart:
    """Consecutive events of one file. It can be pickled, and read by any process that sees the file."""

    block: _SharedBlock
    start: int
    size: int

    def read(self) -> Events:
        events = self.block.events()
        return events if len(events) <= self.size else events[self.start : self.start + self.size]


class EventFile(ABC):
    """One file of generator events. Each family of formats says how the file divides into blocks."""

    path: Path
    format: str
    generator = ""  # its name, if the file shows which generator made it
    has_particles = True
    weights_are_cross_sections = False

    @abstractmethod
    def blocks(self) -> Iterator[EventBlock]: ...

    @abstractmethod
    def mean_weight(self) -> float:
        """The mean of the absolute values of the weights, as the file stores them."""

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.of([self.path])

    @cached_property
    def weight_unit(self) -> float:
        """The stored weight that counts as one event. Weights are divided by it as they are read."""
        with naming(self.path):
            mean = self.mean_weight()
        is_plain = not self.weights_are_cross_sections and 1 / _PLAIN_RANGE < mean < _PLAIN_RANGE
        return mean if 0 < mean < np.inf and not is_plain else 1.0

    def parts(self, size: int) -> Iterator[FilePart]:
        weight_unit = self.weight_unit
        with naming(self.path):
            for block in self.blocks():
                starts = range(0, block.count, size)
                shared = _SharedBlock(self.path, block, weight_unit, self.provenance, len(starts))
                yield from (FilePart(shared, start, size) for start in starts)
