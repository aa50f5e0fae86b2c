"""A source whose events are changed as they stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.model import CHUNK_SIZE, Events
from nuosc_dnn.events.source import EventFiles, Part, Source

Change = Callable[[Events], Events]


@dataclass(frozen=True)
class _ChangedPart:
    part: Part
    change: Change

    def read(self) -> Events:
        return self.change(self.part.read())


@dataclass(frozen=True)
class ChangedEvents:
    """A ``Source`` whose events are those of another one, changed chunk by chunk as they are read.

    Attributes:
        source: The original events.
        change: A function that takes events and returns the changed ones. It must treat every event by itself.
        provenance: The record of the original events and of the change.
    """

    source: Source
    change: Change
    provenance: Provenance

    def parts(self, size: int = CHUNK_SIZE) -> Iterator[Part]:
        return (_ChangedPart(part, self.change) for part in self.source.parts(size))

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[Events]:
        return map(self.change, self.source.chunks(size))


def file_digests(source: Source) -> list[str] | None:
    """The hash of each file behind a source, in order; None for events in memory, which may be any part of a file."""
    if isinstance(source, ChangedEvents):
        return file_digests(source.source)
    if isinstance(source, EventFiles):
        return [digest for file in source.files for digest in file.provenance.inputs.values()]
    return None
