"""Entry points into compiled code, each specialised on its argument types and cached on disk."""

import gc
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import event
from numba.core.compiler import Compiler
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from adaptlab.compiled.binding import OPTIONS, bind_function, digest, toolchain
from adaptlab.compiled.cache import cache_for
from adaptlab.compiled.diagnosis import explain
from adaptlab.compiled.fragments import OptimisedOnce
from adaptlab.progress import say_once

_compiling = threading.Lock()


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        say_once("adaptlab: compiling; later runs will load the result from the cache")

    def on_end(self, _: Any) -> None:
        pass


class _Code(NamedTuple):
    entry_point: Callable[..., Any]
    address: int
    owner: Any  # Keeps the machine code in memory.


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Numba makes so many objects that searching them for cycles would add a sixth to its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Kernel:
    """A plain function that runs compiled, with the GIL released. Use it as a decorator."""

    pipeline: type = Compiler

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiled: dict[Any, _Code] = {}
        self._entry_points: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.specialised(*arguments)(*arguments)

    def specialised(self, *examples: Any) -> Callable[..., Any]:
        """The compiled function for arguments of these kinds. It does not check them again."""
        if (key := _kind_of(examples)) not in self._entry_points:
            kinds = tuple(map(numba.typeof, examples))
            self._entry_points[key] = self._specialise(kinds, nogil=True).entry_point
        return self._entry_points[key]

    def address(self, *kinds: Any) -> int:
        """Where the function lies, for `call_through`, when compiled for these Numba types."""
        return self._specialise(kinds, no_cpython_wrapper=True).address

    def _specialise(self, kinds: tuple[Any, ...], **options: bool) -> _Code:
        if (key := (kinds, *options)) not in self._compiled:
            # Ctrl-C reaches only the main thread, so no call to LLVM is made there. In one, it
            # could be lost, or leave LLVM's lock held.
            compiler = ThreadPoolExecutor(1)
            finished = compiler.submit(self._compile, key, kinds, options)
            compiler.shutdown(wait=False)
            finished.result()
        return self._compiled[key]

    def _compile(self, key: Any, kinds: tuple[Any, ...], options: dict[str, bool]) -> None:
        with _compiling, event.install_listener("numba:compile", _Announcer()):
            if key in self._compiled:
                return
            bound = bind_function(self.function)
            # Numba names cache files after the function. With a name for each specialisation,
            # stale code is never found and concurrent processes never share an index.
            name = digest(toolchain(), bound.fingerprint, str(kinds), options)
            bound.value.__qualname__ = f"{self.function.__name__}_{name}"
            dispatcher = numba.njit(
                no_cfunc_wrapper=True, pipeline_class=self.pipeline, **options, **OPTIONS
            )(bound.value)
            if bound.lasting and all(getattr(kind, "lasting", True) for kind in kinds):
                dispatcher._cache = cache_for(bound.value)
            try:
                with _without_collecting():
                    dispatcher.compile(kinds)
            except (NumbaError, UnsupportedBytecodeError) as error:
                raise explain(error) from None
            (compiled,) = dispatcher.overloads.values()
            if _holds_named_tuple(compiled.signature.return_type):
                raise TypeError("a kernel that returns a named tuple would crash on Ctrl-C")
            address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
            self._compiled[key] = _Code(compiled.entry_point, address, compiled)


class LanesKernel(Kernel):
    """A kernel that works on lanes, which is quicker to compile."""

    pipeline = OptimisedOnce


def _kind_of(value: Any) -> Any:
    """A cheap key for an argument's Numba type. `numba.typeof` is too slow for every call."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if type(value) is tuple:
        return tuple(map(_kind_of, value))
    return value._numba_type_.name if hasattr(value, "_numba_type_") else type(value)


def _holds_named_tuple(kind: Any) -> bool:
    """Numba builds one by running Python code, and does not expect a pending signal there."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return True
    return isinstance(kind, numba.types.BaseTuple) and any(map(_holds_named_tuple, kind))
