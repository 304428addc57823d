"""Compiles the kernels that only other kernels call as far as LLVM's IR, and no further.

By default numba optimises every function together with all that it calls, and makes machine code of it, so a deep
kernel is compiled again for each of its callers. Here that happens once, for the entry point.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler
from numba.core.typed_passes import NopythonRewrites

from cfsolve.support.jit_indexing import UnsignedIndices


class _LinkedLibrary(codegen.JITCodeLibrary):
    """This code is only ever linked into other libraries."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        # Once the code is final, numba would register its environment with the engine, which has never seen it.
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else self._codegen


class LinkingCompiler(compiler.Compiler):
    """This is numba's own pipeline, with unsigned indices, writing to a library that is never run."""

    def __init__(self, typing: Any, target: Any, _library: Any, *arguments: Any) -> None:
        super().__init__(typing, target, _LinkedLibrary(target.codegen(), "kernel"), *arguments)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(UnsignedIndices, NopythonRewrites)
        pipeline.finalize()
        return [pipeline]
