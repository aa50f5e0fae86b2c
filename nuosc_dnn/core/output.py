"""Writing that overwrites nothing unasked, and leaves nothing half-written or stray."""

import errno
import os
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

from nuosc_dnn.core.errors import InputError

# Some cluster file systems lock only within a machine, so a run judges no other machine's scratch folders.
_SCRATCH = f".nuosc-{platform.node()}-"
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse files that are taken, or cannot be written. Call this before long work, so that none of it is lost."""
    folders = {}
    for path in paths:
        try:
            if path.is_dir():
                raise InputError(f"{path} is a folder, and a file of that name is to be written")
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is a device or a pipe, and a file of that name is to be written")
            if path.exists() and not overwrite:
                raise _taken(path)
            folders[path.parent] = path
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    for folder, path in folders.items():
        refuse_unwritable(folder, path.name)


def refuse_unwritable(folder: Path, name: str = "trial") -> None:
    """Try to write a file for this folder. Permissions alone say nothing of a read-only or a full disk."""
    try:
        with scratch_folder(_existing_ancestor(folder)) as scratch:
            (scratch / name).write_bytes(b"trial")
    except OSError as error:
        raise InputError(f"cannot write into {folder.absolute()}: {error.strerror}") from None


def _taken(path: Path) -> InputError:
    return InputError(f"{path} exists. Choose another place, or pass --overwrite (overwrite=True)")


def _existing_ancestor(path: Path) -> Path:
    ancestor = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    if not ancestor.is_dir():
        raise InputError(f"cannot write into {path}: {ancestor} is a file, not a folder")
    return ancestor


@contextmanager
def output_folder(given: Path | None, default: str) -> Iterator[Path]:
    """The ``given`` folder, or else the first of ``default``, ``default-2``, … that this run can claim for itself."""
    if given is not None:
        yield given
        return
    for number in count(1):
        folder = Path(default if number == 1 else f"{default}-{number}")
        with suppress(OSError):
            if _clear_abandoned(folder):
                folder.rmdir()
        with suppress(FileExistsError):
            folder.mkdir()  # of two runs at once, only one succeeds
            break
    try:
        with scratch_folder(folder):  # if this run is killed, that shows the folder to be abandoned
            yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # only if nothing was written


def _clear_abandoned(parent: Path) -> bool:
    """Remove the scratch folders of runs that were killed, whose locks died with them. Were there any?"""
    were_any = False
    for work in list(parent.glob(f"{_SCRATCH}*/work")):
        with suppress(OSError, NotImplementedError), FileLock(work.with_name("lock"), timeout=0):
            shutil.rmtree(work.parent)
            were_any = True
    return were_any


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder, by default in the temporary one, that is removed after the block.

    If the process is killed, the next run that wants a scratch folder in the same place removes it.
    """
    parent = parent or Path(gettempdir())
    _clear_abandoned(parent)
    with TemporaryDirectory(prefix=_SCRATCH, dir=parent, ignore_cleanup_errors=True) as name, ExitStack() as held:
        try:
            held.enter_context(FileLock(Path(name, "lock")))
            work = Path(name, "work")
        except (OSError, NotImplementedError):  # without locks, as on some clusters, no other run may judge it dead
            work = Path(name, "unlocked")
        work.mkdir()
        with _naming_full_disk(parent):
            yield work


@contextmanager
def _naming_full_disk(place: Path) -> Iterator[None]:
    """A failed write does not name its file, and a library may stumble over it and raise an error of its own."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not _is_out_of_room(cause):
            cause = cause.__context__
        if not isinstance(cause, OSError) or (cause.filename and _SCRATCH not in str(cause.filename)):
            raise
        number = cause.errno or errno.ENOSPC
        raise OSError(number, os.strerror(number), str(place)) from None


def _is_out_of_room(error: BaseException) -> bool:
    # numpy gives a short write no number, and only says how many items were requested and written.
    return isinstance(error, OSError) and (error.errno in _OUT_OF_ROOM or str(error).endswith(" written"))


def _move_all(moves: Mapping[Path, Path], overwrite: bool, spare: Path) -> None:
    """Either every file arrives, or the destinations stay as they were."""
    with ExitStack() as undo:
        for number, (file, destination) in enumerate(moves.items()):
            destination.parent.mkdir(parents=True, exist_ok=True)
            try:
                destination.touch(exist_ok=False)  # another run may have come since the check
                undo.callback(destination.unlink, missing_ok=True)
            except FileExistsError:
                if not overwrite:
                    raise _taken(destination) from None
                if number < len(moves) - 1:
                    undo.callback(destination.replace(spare / str(number)).replace, destination)
            file.replace(destination)
        undo.pop_all()


@contextmanager
def _staged(folder: Path, overwrite: bool, shown: Path) -> Iterator[Path]:
    # On the destination's file system, a move is atomic.
    with scratch_folder(_existing_ancestor(folder)) as scratch, _naming_full_disk(shown):
        (new := scratch / "new").mkdir()
        yield new
        moves = {file: folder / file.relative_to(new) for file in sorted(new.rglob("*")) if file.is_file()}
        if taken := [path for path in moves.values() if path.exists() and not (overwrite and path.is_file())]:
            refuse_existing(taken, overwrite)
        _move_all(moves, overwrite, scratch)


@contextmanager
def staged_directory(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder whose files all move into ``target`` if the block succeeds. Other files there stay."""
    with _staged(Path(target), overwrite, Path(target)) as scratch:
        yield scratch


@contextmanager
def staged_file(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A scratch path that becomes ``target`` only if the block succeeds."""
    refuse_existing([Path(target)], overwrite)
    with _staged(Path(target).parent, overwrite, Path(target)) as scratch:
        yield scratch / Path(target).name
