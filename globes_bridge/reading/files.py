"""Finding and reading the files of a definition, and naming places in them."""

import filecmp
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from globes_bridge.errors import AedlError, AedlWarning
from globes_bridge.reading import limits


class Place(NamedTuple):
    """A line of a file, which errors and warnings name."""

    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, cause: str) -> AedlError:
        return AedlError(f"{self}: {cause}")

    def warn(self, cause: str) -> None:
        warnings.warn(f"{self}: {cause}", AedlWarning, stacklevel=2)


def search_folders(entry: Path, search_path: Sequence[str | Path]) -> list[Path]:
    """The folders in which a file with a relative name is looked for, in order."""
    from_environment = filter(None, os.environ.get("GLB_PATH", "").split(os.pathsep))
    return list(
        dict.fromkeys(Path(folder).absolute() for folder in (entry.parent, ".", *search_path, *from_environment))
    )


class Files:
    """Finds and reads the files of one definition, and keeps a list of them."""

    def __init__(self, entry: Path, search_path: Sequence[str | Path]) -> None:
        if not entry.is_file():
            raise AedlError(f"{entry}: {'is a folder, not an AEDL file' if entry.is_dir() else 'no such file'}")
        self.entry = entry
        self.folders = search_folders(entry, search_path)
        self.opened: list[Path] = []
        self._bytes = 0

    def find(self, name: str, place: Place) -> Path:
        folders = list(dict.fromkeys([*self.folders, place.path.parent.absolute()]))
        # If a name is too long, os.path.isfile returns False, whereas Path.is_file raises an error.
        found = [folder / name for folder in folders if os.path.isfile(folder / name)]  # noqa: PTH113
        if not found:
            above = self.folders[0].resolve().parent
            hint = f". It is under {above}: add that with --search-path" if os.path.isfile(above / name) else ""  # noqa: PTH113
            searched = "" if Path(name).is_absolute() else f" in {', '.join(map(str, folders))}"
            raise place.error(f"cannot find the file {name!r}{searched}{hint}")
        if Path.cwd() / name in found[1:] and not filecmp.cmp(found[0], name, shallow=False):
            place.warn(f"reading {found[0]}; GLoBES would take the different {name!r} in the working directory")
        return found[0]

    def text(self, path: Path) -> str:
        size = path.stat().st_size
        self._bytes += size
        self.opened.append(path)
        if size > limits.FILE_BYTES:
            raise AedlError(f"{path}: {size:,} bytes is past the limit of {limits.FILE_BYTES:,} for one file")
        if self._bytes > limits.TOTAL_BYTES or len(self.opened) > limits.FILE_READS:
            raise AedlError(
                f"{path}: past the limit of {limits.FILE_READS:,} files or {limits.TOTAL_BYTES:,} bytes in all"
            )
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
