"""Finding libglobes."""

import ctypes.util
import os
import shutil
import subprocess
from pathlib import Path

from globes_bridge.errors import GlobesError

VARIABLE = "NUOSC_LIBGLOBES"
_FILE_NAMES = ("libglobes.so", "libglobes.dylib")


def _under(place: Path) -> str | None:
    candidates = [place, *(place / folder / name for folder in (".", "lib", "lib64") for name in _FILE_NAMES)]
    return next((str(candidate.resolve()) for candidate in candidates if candidate.is_file()), None)


def find_library(library: str | Path | None = None) -> str:
    """Find libglobes, the GLoBES library, or raise ``GlobesError`` if it is not installed.

    Without an argument it tries the environment variable ``NUOSC_LIBGLOBES``, then ``globes-config``, and then the
    system's loader.

    Args:
        library: Where libglobes is: its file, its folder, or GLoBES's install prefix. By default it is searched for.

    Returns:
        The path of the library, or the name by which the loader knows it.

    >>> import globes_bridge
    >>> prefix = getfixture("tmp_path")  # stands for the folder that GLoBES was installed to
    >>> (prefix / "lib").mkdir()
    >>> (prefix / "lib" / "libglobes.so").touch()
    >>> Path(globes_bridge.find_library(prefix)).name
    'libglobes.so'
    """
    if given := library or os.environ.get(VARIABLE):
        if found := _under(Path(given).expanduser()):
            return found
        raise GlobesError(f"{given} ({'--libglobes' if library else VARIABLE}) is not libglobes, nor a folder with it")
    if config := shutil.which("globes-config"):
        flags = subprocess.run([config, "--libs"], capture_output=True, text=True, check=False).stdout.split()
        for flag in flags:
            if flag.startswith("-L") and (found := _under(Path(flag[2:]))):
                return found
    if found := ctypes.util.find_library("globes"):
        return found
    raise GlobesError(
        f"libglobes is not found. Point to it with --libglobes PATH or {VARIABLE}=PATH (the library, or GLoBES's "
        "install prefix), or put globes-config on PATH. GLoBES is at https://www.mpi-hd.mpg.de/personalhomes/globes/"
    )
