"""Shorter ways through Numba's compiler, for quicker first runs.

A function that only other compiled code will call is a *fragment*, and is compiled only as far as
LLVM's source. Numba would optimise it and make its machine code, and then do both again in each of
its callers.
"""

from types import CodeType, SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes


class _OptimisedOnce(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Source(_OptimisedOnce):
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


class OptimisedOnce(Compiler):
    """Numba optimises three times over. Code in lanes is made of vectors, and needs only one."""

    library: type = _OptimisedOnce

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()  # Numba does this only for its own libraries.
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        """Less two slow passes: for whole-array expressions, and for closures if there are none."""
        nested = any(isinstance(each, CodeType) for each in self.state.func_id.code.co_consts)
        needless = {NopythonRewrites} if nested else {NopythonRewrites, InlineClosureLikes}
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
        pipeline.finalize()
        return [pipeline]


class Fragment(OptimisedOnce):
    library = _Source


class Callee(CPUDispatcher):
    """Numba would compile a function again for a literal argument, such as a counter's first 0."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


# For `numba.extending.overload`.
INLINED = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": Fragment}
