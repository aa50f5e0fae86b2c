"""How numba compiles this package's kernels."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from nuosc_dnn.core.progress import log

_njit: Any = numba.njit  # its type hints lack some of the options
# Sums may be reordered, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_FROM_KERNELS_ONLY: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _compiled_modules(name: str, found: set[str]) -> set[str]:
    """This module, and those whose compiled functions it imports, at any depth."""
    found.add(name)
    for value in list(vars(sys.modules[name]).values()):
        home = value.__module__ if type(value).__module__.startswith("numba.") else ""
        if home.startswith("nuosc_dnn.") and home not in found:
            _compiled_modules(home, found)
    return found


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    # numba's cache would miss a change in another file, so the name that it files the kernel under covers them all.
    files = (Path(inspect.getfile(sys.modules[name])) for name in sorted(_compiled_modules(function.__module__, set())))
    function.__qualname__ += "_" + hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    compiled = _njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, as in some containers: each run then compiles anew
        compiled.enable_caching()
    return compiled


# Called from kernels. These allocate nothing, so they can skip the reference counting of their arrays.
routine = _njit(_nrt=False, **_OPTIONS, **_FROM_KERNELS_ONLY)
inline = _njit(_nrt=False, forceinline=True, **_OPTIONS, **_FROM_KERNELS_ONLY)


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("nuosc_dnn."):
            self.given = True
            log.info("Compiling the kernels for this machine. This happens once, and takes 10 to 20 s.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
