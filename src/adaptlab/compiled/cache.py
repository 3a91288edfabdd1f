"""The disk cache of compiled code. Whatever goes wrong with it costs time, and nothing else."""

from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all its implementations, which only compiling needs.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # A full disk, or an index that is still damaged.
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return codegen.magic_tuple()  # The processor. All else is in the function's name.


def cache_for(function: Any) -> Any:
    """A cache for one specialisation of a function, whose name must tell it from all others."""
    try:
        return _Cache(function)
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return NullCache()
