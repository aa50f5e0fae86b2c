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

    >>> from functools import partial
    >>> import nuosc_dnn as nd
    >>> events = nd.read_events()[:100]
    >>> change = partial(nd.move_proton_energy_to_neutrons, fraction=0.2)
    >>> changed = nd.ChangedEvents(events, change, events.provenance.including(moved=0.2))
    >>> len(nd.read_events(changed))
    100
    """

    source: Source
    change: Change
    provenance: Provenance

    def parts(self, size: int = CHUNK_SIZE) -> Iterator[Part]:
        """Split the events into pieces that a thread or a dask worker can read and change by itself.

        Args:
            size: The largest number of original events in a piece.

        >>> import nuosc_dnn as nd
        >>> every_other = nd.ChangedEvents(nd.read_events()[:30], lambda x: x[x.entry % 2 == 0], nd.Provenance())
        >>> [len(part.read()) for part in every_other.parts(20)]
        [10, 5]
        """
        return (_ChangedPart(part, self.change) for part in self.source.parts(size))

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[Events]:
        """Read and change the events, one chunk after the other.

        Args:
            size: The largest number of original events in a chunk.

        >>> import nuosc_dnn as nd
        >>> every_other = nd.ChangedEvents(nd.read_events()[:30], lambda x: x[x.entry % 2 == 0], nd.Provenance())
        >>> [len(chunk) for chunk in every_other.chunks(20)]
        [10, 5]
        """
        return map(self.change, self.source.chunks(size))


def file_digests(source: Source) -> list[str] | None:
    """The hash of each file behind a source. It is None for events in memory, which may be any part of one."""
    if isinstance(source, ChangedEvents):
        return file_digests(source.source)
    if isinstance(source, EventFiles):
        return [digest for file in source.files for digest in file.provenance.inputs.values()]
    return None
