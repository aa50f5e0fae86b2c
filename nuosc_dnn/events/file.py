"""An event file of a known format, and the parts that it is read in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.record import Record

# Plain weights whose mean is further from 1 than this factor carry a normalisation, as cross sections do.
_PLAIN_RANGE = 100


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@dataclass(frozen=True)
class FilePart:
    """Consecutive events of one file. It can be pickled, and read by any process that sees the file."""

    path: Path
    first_entry: int
    record: Callable[[], Record]
    weight_unit: float
    provenance: Provenance

    def read(self) -> Events:
        with naming(self.path):
            record = self.record()
            record = replace(record, weight=np.divide(record.weight, self.weight_unit, dtype=float))
            return record.events(self.first_entry, self.provenance)


class EventFile(ABC):
    path: Path
    format: str
    has_particles = True
    weights_are_cross_sections = False

    @abstractmethod
    def pieces(self, size: int) -> Iterator[tuple[int, Callable[[], Record]]]:
        """The first entry of each piece of at most ``size`` events, and a picklable way to read it."""

    @abstractmethod
    def mean_weight(self) -> float:
        """The mean size of the stored weights."""

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.of([self.path])

    @cached_property
    def weight_unit(self) -> float:
        """The stored weight that counts as one event."""
        with naming(self.path):
            mean = self.mean_weight()
        is_plain = not self.weights_are_cross_sections and 1 / _PLAIN_RANGE < mean < _PLAIN_RANGE
        return mean if 0 < mean < np.inf and not is_plain else 1.0

    def parts(self, size: int) -> Iterator[FilePart]:
        weight_unit = self.weight_unit
        with naming(self.path):
            for first_entry, record in self.pieces(size):
                yield FilePart(self.path, first_entry, record, weight_unit, self.provenance)
