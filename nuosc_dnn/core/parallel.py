"""Where long work runs, and how it resumes."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import staged_file
from nuosc_dnn.core.progress import log, track

Piece = TypeVar("Piece")
Arrays = Sequence[NDArray[Any]]


def fingerprint(*inputs: Any) -> str:
    """A hash of arrays, of plain values, and of tuples and lists of them."""
    digest = hashlib.sha256()
    for each in inputs:
        if isinstance(each, tuple | list):
            digest.update(fingerprint(*each).encode())
        else:
            digest.update(
                f"{each.shape}".encode() + each.tobytes() if isinstance(each, np.ndarray) else repr(each).encode()
            )
    return digest.hexdigest()


def _apply(function: Callable[[Any], Arrays], piece: Any) -> Arrays:
    return function(piece)


@dataclass(frozen=True)
class Compute:
    """``threads`` on this machine (by default all of its cores), or a dask ``client``. Results do not depend on either.

    With a ``checkpoints`` folder, each finished piece is kept there, and the same job picks up where it stopped.
    """

    threads: int | None = None
    client: Any = None
    checkpoints: str | Path | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads must be at least 1, not {self.threads}")

    @classmethod
    def of(cls, given: Any) -> "Compute":
        """Wherever ``compute`` is taken, a number of threads or a dask client will do as well."""
        if isinstance(given, Compute):
            return given
        return cls(threads=given) if given is None or isinstance(given, int) else cls(client=given)

    def map(
        self,
        function: Callable[[Piece], Arrays],
        pieces: Sequence[Piece],
        description: str,
        identity: Callable[[], str] | None = None,
    ) -> Iterator[Arrays]:
        """``function`` of each piece, in order. ``identity`` hashes all that the job depends on; without it none is kept."""
        if self.checkpoints is None or identity is None:
            yield from track(self._run(function, pieces), description, len(pieces))
            return
        folder = Path(self.checkpoints) / fingerprint(version("nuosc-dnn"), identity(), len(pieces))[:20]
        files = [folder / f"{number}.npz" for number in range(len(pieces))]
        is_kept = [file.exists() for file in files]
        if any(is_kept):
            log.info("%s: resuming with %d of %d pieces done", description, sum(is_kept), len(pieces))
        missing = [piece for piece, kept in zip(pieces, is_kept, strict=True) if not kept]
        fresh = track(self._run(function, missing), description, len(missing))
        for file, kept in zip(files, is_kept, strict=True):
            if not kept:
                with staged_file(file, overwrite=True) as scratch:
                    np.savez(scratch, *next(fresh))
            with np.load(file) as stored:
                yield list(stored.values())

    def _run(self, function: Callable[[Piece], Arrays], pieces: Sequence[Piece]) -> Iterator[Arrays]:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = min(self.threads or cores, len(pieces))
        if self.client is not None and pieces:
            # The function holds the experiment or the network. As a task of its own it travels once, and dask can
            # make it again if its worker dies.
            shared = self.client.submit(lambda: function, pure=False)
            ahead = 4 * max(sum(self.client.nthreads().values()), 8)
            yield from _in_order(lambda piece: self.client.submit(_apply, shared, piece, pure=False), pieces, ahead)
        elif threads <= 1:
            yield from map(function, pieces)
        else:
            with ThreadPoolExecutor(threads) as pool:
                yield from _in_order(lambda piece: pool.submit(function, piece), pieces, 4 * threads)


def _in_order(submit: Callable[[Piece], Any], pieces: Sequence[Piece], ahead: int) -> Iterator[Arrays]:
    """Only a few pieces are under way at a time, which bounds the memory and lets Ctrl-C end the rest."""
    pending: deque[Any] = deque()
    try:
        for piece in pieces:
            pending.append(submit(piece))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
