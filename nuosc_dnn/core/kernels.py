"""How numba compiles this package's kernels."""

import ctypes
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic
from numpy.typing import NDArray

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


def _name_by_sources(function: Callable[..., Any]) -> None:
    """numba's cache would miss a change in another file, so the name that it files a function under covers them all."""
    files = (Path(inspect.getfile(sys.modules[name])) for name in sorted(_compiled_modules(function.__module__, set())))
    function.__qualname__ = (
        function.__name__ + "_" + hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    )


def kernel(function: Callable[..., Any], allocates: bool = True) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    _name_by_sources(function)
    compiled = _njit(nogil=True, _nrt=allocates, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, as in some containers: each run then compiles anew
        compiled.enable_caching()
    return compiled


# Called from kernels. These allocate nothing, so they can skip the reference counting of their arrays.
lean_kernel = partial(kernel, allocates=False)
routine = _njit(_nrt=False, **_OPTIONS, **_FROM_KERNELS_ONLY)
inline = _njit(_nrt=False, forceinline=True, **_OPTIONS, **_FROM_KERNELS_ONLY)


_HOOK = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))


def callback(function: Callable[..., Any]) -> Any:
    """Compile a function of a pointer to integers now, for a ``Hook``, and cache it on disk."""
    _name_by_sources(function)
    compile_ = partial(numba.cfunc, types.void(types.CPointer(types.int64)), **_OPTIONS)
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # no folder is writable
        return compile_()(function)


class Hook:
    """A function that kernels call by its ``address``, so that they need not be compiled for it. Python can too.

    ``context`` is its only argument, and ``owner`` keeps alive whatever that points to.
    """

    def __init__(self, function: Any, context: NDArray[np.int64], owner: object = None) -> None:
        self._function, self._context, self._owner = ctypes.cast(function, _HOOK), context, owner
        self._errors: list[BaseException] = []
        self.address = (ctypes.cast(function, ctypes.c_void_p).value or 0, context.ctypes.data)

    @classmethod
    def of_python(cls, function: Callable[[], None]) -> "Hook":
        """An exception cannot pass through a kernel. It is kept for ``check``."""
        context: NDArray[np.int64] = np.zeros(1, np.int64)
        errors: list[BaseException] = []

        def guarded(_: Any) -> None:
            try:
                if not errors:
                    function()
            except BaseException as error:
                errors.append(error)

        hook = cls(_HOOK(guarded), context)
        hook._errors = errors
        return hook

    def check(self) -> None:
        """Raise what the function has raised."""
        if self._errors:
            raise self._errors.pop()

    def __call__(self) -> None:
        self._function(self._context.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)))
        self.check()


@intrinsic
def _call(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function, argument = (builder.extract_value(arguments[0], place) for place in range(2))
        integers = ir.IntType(64).as_pointer()
        target = builder.inttoptr(function, ir.FunctionType(ir.VoidType(), [integers]).as_pointer())
        builder.call(target, [builder.inttoptr(argument, integers)])
        return context.get_dummy_value()

    return types.none(address), emit


def address_of(compiled: Any, *arguments: Any) -> int:
    """Where a kernel's code is, for ``call_kernel``. It is compiled for such arguments, if it has not been yet."""
    if not compiled.overloads:
        compiled.compile(tuple(map(numba.typeof, arguments)))
    return _first_address(compiled)


@cache
def _first_address(compiled: Any) -> int:
    result = next(iter(compiled.overloads.values()))
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def _call_kernel(typing_context: Any, address: Any, *arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = list(signature.args[1])
        target = builder.inttoptr(values[0], context.call_conv.get_function_type(types.float64, kinds).as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, target, types.float64, kinds, given)[1]

    return types.float64(types.int64, types.StarArgTuple.from_types(arguments)), emit


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


call: Any = _call
"""In a kernel, ``call(hook.address)`` runs the hook."""
call_kernel: Any = _call_kernel
"""In a kernel, ``call_kernel(address, *arguments)`` runs another that returns a float and raises nothing."""
pointer: Any = _pointer
"""In a kernel, ``pointer(address)`` is what ``numba.carray`` takes."""


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("nuosc_dnn."):
            self.given = True
            log.info("Compiling the kernels for this machine. This happens once, and takes 10 to 20 s.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
