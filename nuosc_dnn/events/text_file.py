"""Event files in text, plain or compressed: recognising their format, and cutting them into blocks of whole events."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.events.file import EventBlock, EventFile
from nuosc_dnn.events.formats.gibuu import FinalEvents
from nuosc_dnn.events.formats.nuhepmc import NuHepMC
from nuosc_dnn.events.formats.reader import LineError, TextReader
from nuosc_dnn.events.record import RawEvents

_READERS: tuple[type[TextReader], ...] = (NuHepMC, FinalEvents)
_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_HEAD = 2**20  # bytes, as are the next two
_BLOCK = 2**23
_LONGEST_EVENT = 2**25


def _slice_of(path: Path, start: int, stop: int) -> bytes:
    with path.open("rb") as stream:
        stream.seek(start)
        return stream.read(stop - start)


@contextmanager
def opened_bytes(path: Path) -> Iterator[Any]:
    """The file's content, unpacked if it is compressed."""
    unpack = _UNPACKERS.get(_slice_of(path, 0, 2))
    with path.open("rb") as stream:
        try:
            yield unpack(stream) if unpack else stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"truncated or damaged ({error}). Copy or make it again") from None


def _plain(text: bytes, line_end: bytes) -> bytes:
    """Turn bare carriage returns into line feeds, and a byte-order mark into blanks. No byte changes its position."""
    text = text if line_end == b"\n" else text.replace(line_end, b"\n")
    return text if text.isascii() else text.replace(codecs.BOM_UTF8, b"   ")


@contextmanager
def _naming_line(text: bytes, first_line: int) -> Iterator[None]:
    """Put the line's number in front of the message of any ``LineError`` in the block."""
    try:
        yield
    except LineError as error:
        # A reader may have repaired the line by adding a blank or an exponent's E, so those are ignored.
        lines = text.translate(None, b" \t\rE").split(b"\n")
        wanted = error.text.translate(None, b" \t\rE")
        place = f"line {first_line + lines.index(wanted)}" if wanted in lines else f"after line {first_line}"
        raise InputError(f"{place}: {error}") from None


def _read(reader: TextReader, fetch: Callable[[], bytes], line_end: bytes, first_line: int) -> RawEvents:
    with _naming_line(text := _plain(fetch(), line_end), first_line):
        return reader.read(text)


class TextFile(EventFile):
    weights_are_cross_sections = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unpack = _UNPACKERS.get(_slice_of(path, 0, 2))
        with opened_bytes(self.path) as stream:
            head = stream.read(_HEAD)
        if head.startswith(b"root\0"):
            raise InputError("a ROOT file inside a compressed one. Unpack it first")
        self._line_end = b"\r" if head.count(b"\r") > 2 * head.count(b"\n") else b"\n"
        head = _plain(head, self._line_end)
        readers = [reader for reader in _READERS if reader.signature.search(head)]
        if not readers:
            raise InputError(
                "not a file of generator events: neither ROOT, nor NuHepMC, nor GiBUU's FinalEvents.dat. "
                "The `columns` response takes tables of reconstructed energies"
                if head
                else "the file is empty"
            )
        with _naming_line(head, 1):
            self._reader = readers[0](head)
        self.format, self.generator = self._reader.format, self._reader.generator
        if not self._unpack:
            size = path.stat().st_size
            self._check_end(_plain(_slice_of(path, max(size - _HEAD, 0), size), self._line_end))

    def _check_end(self, tail: bytes) -> None:
        footer = self._reader.footer
        if footer not in tail[tail.rfind(b"\nE ") + 1 :]:
            raise InputError(f"truncated: it does not end with {footer.decode()}. Copy or make it again")

    def _texts(self, size: int) -> Iterator[tuple[int, int, bytes, int]]:
        """Give runs of whole events of about ``size`` bytes, as (offset, line number, text, events)."""
        offset, line, rest = 0, 1, b""
        with opened_bytes(self.path) as stream:
            is_last = False
            while not is_last:
                text = _plain(rest + stream.read(size), self._line_end)
                is_last = not stream.peek(1)
                edges = self._reader.event_starts(text if is_last else text[: text.rfind(b"\n") + 1])
                if is_last:
                    self._check_end(text)
                    edges.append(len(text))
                # The last event may go on in the next text.
                start, stop = (edges[0], edges[-1]) if edges else (0, 0)
                if stop > start:
                    yield offset + start, line + text.count(b"\n", 0, start), text[start:stop], len(edges) - 1
                offset, line, rest = offset + stop, line + text.count(b"\n", 0, stop), text[stop:]
                if len(rest) > _LONGEST_EVENT:
                    raise InputError(f"line {line}: no event begins in the next {_LONGEST_EVENT >> 20} MB")

    def blocks(self, size: int = _BLOCK) -> Iterator[EventBlock]:
        entry = 0
        for offset, line, text, count in self._texts(size):
            # A compressed file cannot be read from the middle, so each of its blocks carries its own text along.
            fetch = partial(bytes, text) if self._unpack else partial(_slice_of, self.path, offset, offset + len(text))
            yield EventBlock(entry, count, partial(_read, self._reader, fetch, self._line_end, line))
            entry += count
        if not entry:
            raise InputError("the file holds no events")

    def mean_weight(self) -> float:
        # Only the first events are used, since a pass over all of them would double the time of reading.
        return float(np.abs(next(self.blocks(_HEAD)).record().weight).mean())
