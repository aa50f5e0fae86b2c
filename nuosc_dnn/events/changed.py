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
    """Each chunk of ``source`` after ``change``, which treats every event by itself. ``provenance`` records it."""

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
