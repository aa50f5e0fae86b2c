"""The event files that come with the package.

Every simulated response reads them, if only to size its uncertainty. They are small and never change, so a process
opens and decompresses each of them once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from nuosc_dnn.events.file import EventBlock, FilePart
from nuosc_dnn.events.model import Events
from nuosc_dnn.events.record import RawEvents
from nuosc_dnn.events.root_file import RootFile

SHIPPED_GENERATORS = ("nuwro", "genie_ar23", "gibuu")

_FOLDER = Path(__file__).parents[1] / "data" / "events"


@dataclass(frozen=True)
class ShippedPart:
    """A part of a shipped file. Parts with the same events are equal, so that work on them can be cached."""

    path: Path
    number: int
    size: int
    part: FilePart = field(compare=False)

    def read(self) -> Events:
        return self.part.read()


class _ShippedFile(RootFile):
    def parts(self, size: int) -> Iterator[ShippedPart]:  # type: ignore[override]
        return (ShippedPart(self.path, number, size, part) for number, part in enumerate(super().parts(size)))

    def blocks(self) -> Iterator[EventBlock]:
        for number, block in enumerate(super().blocks()):
            yield replace(block, record=partial(_stored_record, self.path, number))


@cache
def _stored_record(path: Path, number: int) -> RawEvents:
    return list(RootFile.blocks(shipped_file(path)))[number].record()


@cache
def shipped_file(path: Path) -> RootFile:
    return _ShippedFile(path)


def shipped_paths(generator: str) -> list[Path]:
    return sorted(_FOLDER.glob(f"{generator}_*.root"))
