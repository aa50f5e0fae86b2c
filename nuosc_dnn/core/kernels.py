"""How numba compiles this package's numerical code.

Python calls a ``kernel``, and a kernel calls ``routine`` and ``inline`` functions. A kernel is compiled at its first
use, with all that it calls, and is then cached on disk. A user waits for that once after installing, so code that few
experiments need is a kernel of its own, which the others call by its address.
"""

import ctypes
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
from numba.core import cgutils, codegen, compiler, event, types
from numba.extending import intrinsic

from nuosc_dnn.core import structs
from nuosc_dnn.core.progress import log
from nuosc_dnn.core.structs import Struct

_njit: Any = numba.njit  # its type hints lack some of the options
# Sums may be reordered, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_PASSES_FOR_ARRAYS = ("inline_closure_likes", "nopython_rewrites")


class _RoutineLibrary(codegen.JITCodeLibrary):
    """The code of a routine, which is only ever linked into kernels.

    numba would turn it into machine code of its own, which nothing runs. A function that is always inlined need not be
    optimised by itself either. Should numba rename these methods, compiling takes longer and gives the same result.
    """

    is_inlined = False

    def _optimize_final_module(self) -> None:
        if not self.is_inlined:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LeanCompiler(compiler.Compiler):
    """numba's compiler, without two passes that only code which makes arrays or lists has any use for."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _PASSES_FOR_ARRAYS]
        pipeline.finalize()
        return [pipeline]


class _RoutineCompiler(_LeanCompiler):
    """The same, stopped before it makes machine code."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _RoutineLibrary(context.codegen(), function.__qualname__)
        self.state.library.is_inlined = self.state.flags.forceinline
        self.state.flags.no_compile = True
        result = super().compile_extra(function)
        # numba files a function under its entry point. A routine has none, so any new built-in method stands in.
        result = result._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def _compiled_modules(name: str, found: set[str]) -> set[str]:
    """This module, and those whose compiled functions it imports, at any depth."""
    found.add(name)
    for value in list(vars(sys.modules[name]).values()):
        home = value.__module__ if type(value).__module__.startswith("numba.") else ""
        if home.startswith("nuosc_dnn.") and home not in found:
            _compiled_modules(home, found)
    return found


def _name_by_sources(function: Callable[..., Any]) -> None:
    """Put a hash of all the files that a kernel is made from into its name.

    numba's cache notices a change only in the kernel's own file, and would otherwise hand out stale code.
    """
    modules = _compiled_modules(function.__module__, {__name__, structs.__name__})
    sources = b"".join(Path(inspect.getfile(sys.modules[name])).read_bytes() for name in sorted(modules))
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(sources).hexdigest()[:8]}"


def kernel(function: Callable[..., Any], allocates: bool = True) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    _name_by_sources(function)
    pipeline = compiler.Compiler if allocates else _LeanCompiler
    compiled = _njit(nogil=True, _nrt=allocates, no_cfunc_wrapper=True, pipeline_class=pipeline, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, as in some containers: each run then compiles anew
        compiled.enable_caching()
    return compiled


# These allocate no memory, so they can skip the reference counting of their arrays.
lean_kernel = partial(kernel, allocates=False)
_called_by_kernels = partial(
    _njit, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, pipeline_class=_RoutineCompiler, **_OPTIONS
)
routine = _called_by_kernels(forceinline=False)  # else it would inherit this option from its caller
inline = _called_by_kernels(forceinline=True)


def address_of(compiled: Any, *arguments: Any) -> int:
    """Where a kernel's machine code is, for ``call_kernel``. It is compiled now, if it has not been yet.

    Each of the ``arguments`` is a struct, or else numba's type for what the kernel will be given.
    """
    return _address_for(compiled, tuple(each._numba_type_ if isinstance(each, Struct) else each for each in arguments))


@cache
def _address_for(compiled: Any, kinds: tuple[Any, ...]) -> int:
    compiled.compile(kinds)
    result = compiled.overloads[kinds]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@intrinsic
def _call_kernel(typing_context: Any, address: Any, *arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = list(signature.args[1])
        target = builder.inttoptr(values[0], context.call_conv.get_function_type(types.float64, kinds).as_pointer())
        given = cgutils.unpack_tuple(builder, values[1])
        return context.call_conv.call_function(builder, target, types.float64, kinds, given)[1]

    return types.float64(types.int64, types.StarArgTuple.from_types(arguments)), emit


call_kernel: Any = _call_kernel
"""In a kernel, ``call_kernel(address, *arguments)`` runs another one, and gives the float that it may return.

Nothing checks the arguments. They must have the types that ``address_of`` was given, and the kernel must not raise.
"""


# What a kernel with one argument looks like from C: it also takes places for its result and for an exception, and it
# returns 0 if it has raised none.
_AS_KERNEL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


class HookAddress(NamedTuple):
    """In a kernel, ``call_kernel(address.function, address.argument)`` runs the hook."""

    function: int
    argument: int = 0


class Hook:
    """A function that a kernel calls by its ``address``, so that one compiled kernel works with any such function.

    It is a kernel with a struct as its ``argument``, or else a Python function without arguments. Python can call
    either kind. An exception cannot pass through a kernel, so it is kept for ``check``.
    """

    def __init__(self, function: Callable[..., None], argument: Struct | None = None) -> None:
        errors: list[BaseException] = []

        def guarded(*_: Any) -> int:
            try:
                if not errors:
                    function()
            except BaseException as error:
                errors.append(error)
            return 0

        self._errors, self._run = errors, partial(function, argument) if argument else function
        if argument:
            self.address = HookAddress(address_of(function, argument), argument.address)
        else:
            self._callback = _AS_KERNEL(guarded)
            self.address = HookAddress(ctypes.c_void_p.from_buffer(self._callback).value or 0)

    def check(self) -> None:
        """Raise what the function has raised while a kernel was calling it."""
        if self._errors:
            raise self._errors.pop()

    def __call__(self) -> None:
        self._run()


class _CompilationNotice(event.Listener):
    """Tells the user, once, why the first run takes longer."""

    is_given = False

    def on_start(self, started: event.Event) -> None:
        if not self.is_given and started.data["dispatcher"].py_func.__module__.startswith("nuosc_dnn."):
            self.is_given = True
            log.info("Compiling the kernels for this machine. This happens once, and takes some seconds.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
