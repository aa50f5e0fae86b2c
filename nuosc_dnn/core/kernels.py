"""How numba compiles this package's kernels."""

from typing import Any

import numba
from numba.core import event

from nuosc_dnn.core.progress import log

# Sums may be reordered, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_FROM_KERNELS_ONLY: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Called from Python. The cache notices a change in the kernel's own file only.
kernel: Any = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
# Called from kernels. These allocate nothing, so they can skip the reference counting of their arrays.
routine: Any = numba.njit(_nrt=False, **_OPTIONS, **_FROM_KERNELS_ONLY)
inline: Any = numba.njit(_nrt=False, forceinline=True, **_OPTIONS, **_FROM_KERNELS_ONLY)


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("nuosc_dnn."):
            self.given = True
            log.info("Compiling the kernels for this machine. This happens once, and takes 10 to 20 s.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
