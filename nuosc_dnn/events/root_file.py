"""ROOT files: finding the tree of events, and cutting it into parts."""

import threading
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import uproot

from nuosc_dnn.core.errors import InputError, NuoscWarning
from nuosc_dnn.events.file import EventBlock, EventFile
from nuosc_dnn.events.formats.flat_tree import FlatTree
from nuosc_dnn.events.formats.gibuu import RootTuple
from nuosc_dnn.events.formats.native_trees import Gst, NuWro, RooTracker
from nuosc_dnn.events.formats.reader import Branches, TreeReader
from nuosc_dnn.events.model import CHUNK_SIZE
from nuosc_dnn.events.record import RawEvents

_READERS: tuple[type[TreeReader], ...] = (FlatTree, Gst, RooTracker, NuWro, RootTuple)
_HEAD = 1000  # the first entries, from which a reader learns the file's conventions
_LARGEST_BLOCK = 1_000_000


class _SharedFile(threading.local):
    """A file object for uproot that threads can share. It keeps the file open only while it reads."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, count: int) -> bytes:
        with self._path.open("rb", buffering=0) as stream:
            stream.seek(self._position)
            return stream.read(count)


@lru_cache(maxsize=4)
def _root_file(path: Path, version: tuple[int, ...]) -> Any:
    """Open a file once. Opening it for each chunk would take quadratic time, since its index grows with it.

    ``version`` changes when the file does, so that a stale copy is never used.
    """
    return uproot.open(_SharedFile(path), array_cache=None, use_threads=False)


@contextmanager
def opened_root(path: Path) -> Iterator[Any]:
    status = path.stat()
    try:
        file = _root_file(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        if status.st_size < file.file.fEND:
            raise InputError(f"truncated: it has {status.st_size:,} of {file.file.fEND:,} bytes. Copy or make it again")
        yield file
    except (InputError, MemoryError):
        raise
    except Exception as error:  # uproot and each decompressor report damage in their own ways.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"truncated or damaged ({type(error).__name__}: {cause}). Copy or make it again") from None


def _read(path: Path, tree: str, reader: TreeReader, start: int, stop: int) -> RawEvents:
    with opened_root(path) as file:
        return reader.read(Branches(file[tree], start, stop))


def tree_names(file: Any) -> list[str]:
    # A name without its cycle number means the latest cycle.
    return file.keys(cycle=False, filter_classname=["TTree", "TNtuple*", "ROOT::RNTuple"])


def _find_tree(file: Any) -> tuple[str, type[TreeReader]]:
    names = tree_names(file)
    found = {}
    for name in names:
        tree = file[name]
        if readers := [reader for reader in _READERS if all(branch in tree for branch in reader.signature)]:
            found[name] = readers[0]
    if len(found) > 1:
        raise InputError(f"several trees of events ({', '.join(found)}). Put the one that you mean in its own file")
    if not found and any("gmcrec" in file[name] for name in names):
        raise InputError("a GENIE GHEP file, which only GENIE can read. Convert it to gst: gntpc -i FILE -f gst")
    if not found:
        raise InputError(
            f"no tree of generator events (trees: {', '.join(names) or 'none'}). Known are GENIE gst, RooTracker, "
            "NuWro, NUISANCE flat trees and GiBUU RootTuple; the `columns` response takes reconstructed energies"
        )
    return found.popitem()


def basket_starts(tree: Any, branch: str) -> list[int]:
    """The entry at which each basket begins. A basket is a block of entries that ROOT compresses together."""
    if isinstance(tree, uproot.TTree):
        return [int(entry) for entry in tree[branch].entry_offsets if entry < tree.num_entries]
    return [int(cluster.num_first_entry) for cluster in tree.cluster_summaries]


def basket_ranges(edges: list[int], size: int, largest: int = _LARGEST_BLOCK) -> Iterator[tuple[int, int]]:
    """Split a tree into ranges of about ``size`` entries.

    They end between baskets where possible, since a basket that two ranges share has to be decompressed twice.
    """
    start = 0
    while start < edges[-1]:
        edge = bisect_right(edges, start + size) - 1
        stop = min(edges[edge] if edges[edge] > start else edges[edge + 1], start + largest)
        yield start, stop
        start = stop


class RootFile(EventFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        with opened_root(path) as file:
            self._tree, reader = _find_tree(file)
            tree = file[self._tree]
            self._entries = tree.num_entries
            if not self._entries:
                raise InputError(f"the tree {self._tree} holds no events")
            self._reader = reader(Branches(tree, 0, min(_HEAD, self._entries)))
            self._edges = sorted({0, *basket_starts(tree, reader.signature[0]), self._entries})
        if self._reader.note:
            warnings.warn(f"{path.name}: {self._reader.note}", NuoscWarning, stacklevel=2)
        self.format, self.generator = self._reader.format, self._reader.generator
        self.has_particles = self._reader.has_particles
        self.weights_are_cross_sections = self._reader.weights_are_cross_sections

    def blocks(self) -> Iterator[EventBlock]:
        for start, stop in basket_ranges(self._edges, CHUNK_SIZE):
            yield EventBlock(start, stop - start, partial(_read, self.path, self._tree, self._reader, start, stop))

    def mean_weight(self) -> float:
        with opened_root(self.path) as file:
            ranges = (Branches(file[self._tree], *span) for span in basket_ranges(self._edges, _LARGEST_BLOCK))
            return sum(np.abs(self._reader.weights(span)).sum(dtype=float) for span in ranges) / self._entries
