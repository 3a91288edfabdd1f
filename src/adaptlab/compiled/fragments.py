"""Compiles a function that only other compiled code will call, as far as LLVM's source and no more.

Numba would optimise it and make its machine code, and then do both again in each of its callers.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Source(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)  # It holds no objects.

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class Fragment(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Source(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


# For `numba.extending.overload`.
INLINED = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": Fragment}
