"""Writing files safely: nothing is overwritten unless the user asks, and a failure leaves no half-written file.

Output is first written to a hidden scratch folder beside its destination, and moved into place when it is complete.
"""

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

# On some clusters a lock holds only within one machine. So a scratch folder bears its machine's name, and a run only
# ever clears away those of its own machine.
_SCRATCH = f".nuosc-{platform.node()}-"
_OUT_OF_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    """Raise an error if a file exists already or cannot be written. Call this before any long work."""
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
    """Test a folder by writing a small file. Its permissions would not show a read-only or a full disk."""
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
    """Give the folder for a command's output.

    That is the ``given`` one, or else the first of ``default``, ``default-2``, … that does not exist yet.
    """
    if given is not None:
        yield given
        return
    for number in count(1):
        folder = Path(default if number == 1 else f"{default}-{number}")
        with suppress(OSError):
            if _clear_abandoned(folder):
                folder.rmdir()
        with suppress(FileExistsError):
            folder.mkdir()  # if two runs try at the same time, only one succeeds
            break
    try:
        with scratch_folder(folder):  # if this run is killed, this marks the folder as free for the next
            yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()  # this succeeds only if nothing was written


def _clear_abandoned(parent: Path) -> bool:
    """Remove the scratch folders of killed runs, which no longer hold their lock. Return whether any were."""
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
        except (OSError, NotImplementedError):  # without locks, another name keeps other runs from removing it
            work = Path(name, "unlocked")
        work.mkdir()
        with _naming_full_disk(parent):
            yield work


@contextmanager
def _naming_full_disk(place: Path) -> Iterator[None]:
    """If the block fails because the disk is full, raise an error that says so and names the place.

    A failed write does not name its file, and a library may hide it behind an error of its own.
    """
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
    # When numpy can write only part of an array, it gives no error number, but says how many items were written.
    return isinstance(error, OSError) and (error.errno in _OUT_OF_ROOM or str(error).endswith(" written"))


def _move_all(moves: Mapping[Path, Path], overwrite: bool, spare: Path) -> None:
    """Move the files to their destinations. If one cannot be moved, all destinations are put back as they were."""
    with ExitStack() as undo:
        for number, (file, destination) in enumerate(moves.items()):
            destination.parent.mkdir(parents=True, exist_ok=True)
            try:
                destination.touch(exist_ok=False)  # another run may have made this file since it was checked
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
    # The scratch folder is on the destination's file system, where a move happens either completely or not at all.
    with scratch_folder(_existing_ancestor(folder)) as scratch, _naming_full_disk(shown):
        (new := scratch / "new").mkdir()
        yield new
        moves = {file: folder / file.relative_to(new) for file in sorted(new.rglob("*")) if file.is_file()}
        if taken := [path for path in moves.values() if path.exists() and not (overwrite and path.is_file())]:
            refuse_existing(taken, overwrite)
        _move_all(moves, overwrite, scratch)


@contextmanager
def staged_directory(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a scratch folder whose files move into ``target`` if the block succeeds. Other files there stay."""
    with _staged(Path(target), overwrite, Path(target)) as scratch:
        yield scratch


@contextmanager
def staged_file(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a scratch path to write to, which becomes ``target`` only if the block succeeds."""
    refuse_existing([Path(target)], overwrite)
    with _staged(Path(target).parent, overwrite, Path(target)) as scratch:
        yield scratch / Path(target).name
