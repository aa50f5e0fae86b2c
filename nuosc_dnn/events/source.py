"""Where events come from: files, read as they are needed, or memory."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

from nuosc_dnn.core.errors import InputError, NuoscWarning, naming
from nuosc_dnn.core.provenance import Provenance
from nuosc_dnn.events.file import EventFile
from nuosc_dnn.events.model import CHUNK_SIZE, Events, check_chunk_size
from nuosc_dnn.events.root_file import RootFile
from nuosc_dnn.events.shipped import SHIPPED_GENERATORS, shipped_file, shipped_paths
from nuosc_dnn.events.text_file import TextFile

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""A path, a pattern such as ``events/*.root``, or several of those."""

_SAME_UNIT = 1.5  # files whose units of weight differ by more than this factor are normalised differently


class Part(Protocol):
    """A piece of a source that can be sent to a thread or a dask worker, which then reads it."""

    def read(self) -> Events: ...


@runtime_checkable
class Source(Protocol):
    """Events that can be read in chunks, in the same order and as often as needed, without all being in memory.

    ``open_events`` and ``reweight`` give sources, and ``Events`` are one too.

    >>> import nuosc_dnn as nd
    >>> [len(chunk) for chunk in nd.read_events()[:250].chunks(100)]
    [100, 100, 50]
    """

    @property
    def provenance(self) -> Provenance:
        """The record of the files and settings behind the events."""
        ...

    def parts(self, size: int = CHUNK_SIZE) -> Iterator[Part]:
        """Split the events into pieces that a thread or a dask worker can read by itself.

        Args:
            size: The largest number of events in a piece.

        >>> import nuosc_dnn as nd
        >>> [len(part.read()) for part in nd.read_events()[:150].parts(100)]
        [100, 50]
        """
        ...

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[Events]:
        """Read the events, one chunk after the other.

        Args:
            size: The largest number of events in a chunk.

        >>> import nuosc_dnn as nd
        >>> sum(len(chunk) for chunk in nd.read_events()[:150].chunks(100))
        150
        """
        ...


def _open_file(path: Path) -> EventFile:
    with naming(path), path.open("rb") as stream:
        return RootFile(path) if stream.read(5) == b"root\0" else TextFile(path)


class EventFiles:
    """Event files, of any formats, that are read only as their events are asked for."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = tuple(paths)

    def __repr__(self) -> str:
        return f"<events in {', '.join(path.name for path in self.paths)}>"

    @cached_property
    def files(self) -> tuple[EventFile, ...]:
        return tuple(map(_open_file, self.paths))

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance().including(*(file.provenance for file in self.files))

    @cached_property
    def _checked_files(self) -> tuple[EventFile, ...]:
        for file in self.files:
            if not file.has_particles:
                raise InputError(
                    f"{file.path}: the tree has no particles, so no detector can be applied to it. "
                    "Give the generator's own file, or a flat tree from `nuisflat -f GenericVectors`"
                )
        units = [file.weight_unit for file in self.files]
        if max(units) > _SAME_UNIT * min(units):
            message = (
                "the files' weights are normalised differently; they were scaled so that each event counts about once"
            )
            warnings.warn(message, NuoscWarning, stacklevel=2)
        return self.files

    def parts(self, size: int = CHUNK_SIZE) -> Iterator[Part]:
        """Split the files into pieces of at most ``size`` events. A piece's ``read()`` gives its events."""
        check_chunk_size(size)
        return (part for file in self._checked_files for part in file.parts(size))

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[Events]:
        """Read the events in order, at most ``size`` at a time. No chunk spans two files."""
        return (part.read() for part in self.parts(size))


class _ShippedFiles(EventFiles):
    @cached_property
    def files(self) -> tuple[EventFile, ...]:
        return tuple(map(shipped_file, self.paths))


def _matches(pattern: Path) -> list[Path]:
    if pattern.is_dir():
        raise InputError(f"{pattern} is a folder. Name the files in it, such as '{pattern / '*.root'}'")
    if pattern.exists():
        return [pattern]
    matches = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    if files := sorted(path for path in matches if path.is_file()):
        return files
    raise InputError(f"{pattern}: {'no file matches' if glob.has_magic(str(pattern)) else 'no such file'}")


def find_files(paths: Paths) -> list[Path]:
    """List the files that paths or patterns name, as absolute paths. A file that is named twice counts once.

    Args:
        paths: A path, a pattern such as ``events/*.root``, or a list of those.

    >>> import nuosc_dnn as nd
    >>> folder = getfixture("tmp_path")
    >>> (folder / "numu.root").touch()
    >>> [file.name for file in nd.find_files([folder / "*.root", folder / "numu.root"])]
    ['numu.root']
    """
    patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not patterns:
        raise InputError("no files were given")
    files: dict[Path, Path] = {}
    for pattern in patterns:
        for path in _matches(Path(pattern).expanduser()):
            # Absolute, since a worker may run in another folder.
            files.setdefault(path.resolve(), path.absolute())
    return list(files.values())


def open_events(paths: Paths) -> EventFiles:
    """Open files of generator events so that they can be read in chunks, however large they are.

    Args:
        paths: A path, a pattern such as ``events/*.root``, or a list of those.

    Returns:
        A ``Source``, which every function that takes ``events`` accepts.

    >>> import nuosc_dnn as nd
    >>> from importlib.resources import files
    >>> source = nd.open_events(files("nuosc_dnn") / "data/events/nuwro_numu_sample.root")
    >>> len(next(iter(source.chunks(1000))))
    1000
    """
    return EventFiles(find_files(paths))


def read_events(paths: Paths | Source | None = None) -> Events:
    """Read all the events of some files into memory. For files that are too large for that, use ``open_events``.

    Args:
        paths: A path, a pattern, a list of those, or a ``Source``. By default the shipped sample is read.

    >>> import nuosc_dnn as nd
    >>> nd.read_events()[:100].energy.shape
    (100,)
    """
    return Events.concatenate(as_source(paths).chunks())


def shipped_generators() -> list[Source]:
    """The shipped samples of NuWro, of GENIE with DUNE's tune, and of GiBUU. No shipped network was trained on them."""
    return [_ShippedFiles(shipped_paths(name)) for name in SHIPPED_GENERATORS]


def as_source(events: Paths | Source | None) -> Source:
    """Give the events that a user means as a ``Source``: paths are opened, and None is the shipped sample."""
    if events is None:
        return _ShippedFiles(shipped_paths("nuwro"))
    return events if isinstance(events, Source) else open_events(events)
