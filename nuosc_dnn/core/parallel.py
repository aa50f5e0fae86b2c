"""Long work in pieces: on threads or on a dask cluster, with checkpoints from which a stopped job resumes."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from nuosc_dnn.core.errors import InputError
from nuosc_dnn.core.output import refuse_unwritable, scratch_folder
from nuosc_dnn.core.progress import log, track
from nuosc_dnn.core.provenance import code_digest

Piece = TypeVar("Piece")
Arrays = Sequence[NDArray[Any]]
Submit = Callable[[Any], Any]  # from a piece to a future


def fingerprint(*inputs: Any) -> str:
    """A hash of arrays, of plain values, and of tuples, lists and mappings of them."""
    digest = hashlib.sha256()
    for each in inputs:
        if isinstance(each, tuple | list | Mapping):
            digest.update(fingerprint(*(each.items() if isinstance(each, Mapping) else each)).encode())
        elif isinstance(each, np.ndarray):
            digest.update(f"{each.shape}{each.dtype}".encode() + each.tobytes())
        else:
            digest.update(f"{each!r},".encode())
    return digest.hexdigest()


def as_array(plain: Any) -> NDArray[Any]:
    """Plain values in the form that a checkpoint holds."""
    return np.array(json.dumps(plain))


def from_array(array: NDArray[Any]) -> Any:
    return json.loads(str(array))


def connect(scheduler: str) -> Any:
    """A dask client for the scheduler at that address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs dask: install nuosc-dnn[dask]") from None
    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers at {scheduler!r}: {error}") from None


def _apply(function: Callable[[Any], Arrays], piece: Any) -> Arrays:
    return function(piece)


@dataclass(frozen=True)
class Compute:
    """Where and how a long calculation runs. The results do not depend on the threads or on the cluster.

    Attributes:
        threads: The number of threads on this machine. By default all of its cores are used.
        client: A dask client, to run on a cluster instead.
        checkpoints: A folder in which each finished piece of work is kept, so that the same job picks up where it
            stopped.
        chunk_size: The number of events in one piece.

    >>> import nuosc_dnn as nd
    >>> nd.chi2_values(nd.load_experiment("dune"), [{"delta_cp": 0}], compute=nd.Compute(threads=1)).shape
    (1,)
    """

    threads: int | None = None
    client: Any = None
    checkpoints: str | Path | None = None
    chunk_size: int = 100_000

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads must be at least 1, not {self.threads}")
        if self.chunk_size < 1:
            raise InputError(f"a chunk must hold at least one event, not {self.chunk_size}")
        if self.checkpoints is not None:
            refuse_unwritable(Path(self.checkpoints))

    @classmethod
    def of(cls, given: Any) -> "Compute":
        """Make a ``Compute`` from anything that a ``compute`` argument takes.

        Args:
            given: A ``Compute``, a number of threads, a dask client, or None for all cores.

        >>> Compute.of(4).threads
        4
        """
        if isinstance(given, Compute):
            return given
        return cls(threads=given) if given is None or isinstance(given, int) else cls(client=given)

    def map(
        self,
        function: Callable[[Piece], Arrays],
        pieces: Iterable[Piece],
        description: str,
        identity: Callable[[], str] | None = None,
    ) -> Iterator[Arrays]:
        """Apply a function to each piece of work, and yield the results in the order of the pieces.

        Args:
            function: It takes one piece, and returns a sequence of arrays.
            pieces: The pieces of work.
            description: What the progress bar says.
            identity: It returns a hash of all that the job depends on. Without it no checkpoints are kept.

        >>> [int(squares.sum()) for (squares,) in Compute(2).map(lambda n: [np.arange(n) ** 2], [3, 4], "Squares")]
        [5, 14]
        """
        total = len(pieces) if isinstance(pieces, Sized) else None
        with ExitStack() as held:
            checkpoints = None
            if self.checkpoints is not None and identity is not None:
                folder = Path(self.checkpoints) / fingerprint(code_digest(), identity())[:20]
                if kept := len(list(folder.glob("*.npz"))):
                    log.info("%s: resuming, with %d pieces done", description, kept)
                folder.mkdir(parents=True, exist_ok=True)
                checkpoints = _Checkpoints(folder, held.enter_context(scratch_folder(folder.parent)))
            submit, ahead = held.enter_context(self._submitter(function, total))
            yield from track(_in_order(submit, pieces, ahead, checkpoints), description, total)

    @contextmanager
    def _submitter(self, function: Callable[[Piece], Arrays], total: int | None) -> Iterator[tuple[Submit, int]]:
        """Give a function that starts a piece, and the number of pieces to have under way at a time."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = self.threads or cores
        if self.client is not None:
            # The function holds the experiment or the network. As a task of its own it travels once, and dask can
            # make it again if its worker dies.
            shared = self.client.submit(lambda: function, pure=False)
            ahead = 4 * max(sum(self.client.nthreads().values()), 8)
            yield lambda piece: self.client.submit(_apply, shared, piece, pure=False), ahead
        elif threads == 1 or total == 1:
            with _blas().limit(limits=1):
                yield lambda piece: _finished(function(piece)), 1
        else:
            with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
                yield lambda piece: pool.submit(function, piece), 2 * threads


@cache
def _blas() -> ThreadpoolController:
    """The libraries for matrix products, which are held to one thread each.

    Threads of their own would fight ours for the cores, and would change how sums are rounded.
    """
    return ThreadpoolController().select(user_api="blas")


def _finished(arrays: Arrays) -> Future[Arrays]:
    future: Future[Arrays] = Future()
    future.set_result(arrays)
    return future


@dataclass(frozen=True)
class _Checkpoints:
    """The finished pieces of one job, by their numbers."""

    folder: Path
    scratch: Path

    def load(self, number: int) -> Arrays | None:
        """A piece's result, or None if it has yet to be done or if a crash cut its file short."""
        try:
            with (self.folder / f"{number}.npz").open("rb") as stream:
                return list(np.load(stream).values())
        except (OSError, EOFError, ValueError, BadZipFile):
            return None

    def save(self, number: int, arrays: Arrays) -> None:
        np.savez(file := self.scratch / f"{number}.npz", *arrays)
        file.replace(self.folder / file.name)


def _in_order(submit: Submit, pieces: Iterable[Any], ahead: int, checkpoints: _Checkpoints | None) -> Iterator[Arrays]:
    """Yield the results in order. Few pieces are under way at a time, which bounds the memory and lets Ctrl-C work."""
    pending: deque[tuple[Any, int, bool]] = deque()

    def oldest() -> Arrays:
        future, number, is_new = pending.popleft()
        arrays = future.result()
        if checkpoints and is_new:
            checkpoints.save(number, arrays)
        return arrays

    try:
        for number, piece in enumerate(pieces):
            stored = checkpoints.load(number) if checkpoints else None
            pending.append((submit(piece) if stored is None else _finished(stored), number, stored is None))
            if len(pending) >= ahead:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for future, *_ in pending:
            future.cancel()
