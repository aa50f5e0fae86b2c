"""Writing that overwrites nothing unasked and leaves nothing half-written."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from nuosc_dnn.core.errors import InputError


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    """Call this before long work too, so that the refusal does not come at its end."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a file of that name is to be written")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another place, or pass --overwrite (overwrite=True)")
        if not (ancestor := _existing_ancestor(path.parent)).is_dir():
            raise InputError(f"cannot write {path}: {ancestor} is a file, not a folder")


def unused_path(name: str) -> Path:
    """``name``, or else the first of ``name-2``, ``name-3``, … that does not exist."""
    candidates = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in candidates if not path.exists())


def _existing_ancestor(path: Path) -> Path:
    return next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())


@contextmanager
def staged_directory(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into ``target`` only if the block succeeds."""
    ancestor = _existing_ancestor(Path(target))
    if not ancestor.is_dir():
        raise InputError(f"cannot write into {target}: {ancestor} is a file, not a folder")
    # On the target's file system, a move is atomic.
    with TemporaryDirectory(prefix=".nuosc-", dir=ancestor) as scratch:
        yield Path(scratch)
        moves = {file: Path(target) / file.relative_to(scratch) for file in Path(scratch).rglob("*") if file.is_file()}
        refuse_existing(moves.values(), overwrite)
        for file, destination in moves.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)


@contextmanager
def staged_file(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """A scratch path that becomes ``target`` only if the block succeeds."""
    refuse_existing([Path(target)], overwrite)
    with staged_directory(Path(target).parent, overwrite) as scratch:
        yield scratch / Path(target).name
