"""Compiles kernels with less of LLVM's work than numba asks for, and to code that runs as fast.

By default numba optimises every function together with all that it calls, and makes machine code of it, so a deep
kernel is compiled again for each of its callers. Here that happens once, for the entry point.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler
from numba.core.typed_passes import NopythonRewrites

from cfsolve.support.jit_indexing import UnsignedIndices


class _EntryLibrary(codegen.JITCodeLibrary):
    """This code is optimised in one round, as it counts no references, and its short loops are not unrolled."""

    def _pass_builder(self) -> Any:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_unrolling, options.loop_interleaving = True, False, False
        return llvm.create_pass_builder(self._codegen._tm, options)

    def _optimize_functions(self, ll_module: Any) -> None:
        """Only put the variables in registers, which makes a kernel much smaller before it is copied into others."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.run(function, self._pass_builder())

    def _optimize_final_module(self) -> None:
        builder = self._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkedLibrary(_EntryLibrary):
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


class EntryCompiler(compiler.Compiler):
    """This is numba's own pipeline, with unsigned indices and a library of ours."""

    _library_type = _EntryLibrary

    def __init__(self, typing: Any, target: Any, _library: Any, *arguments: Any) -> None:
        library = self._library_type(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *arguments)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(UnsignedIndices, NopythonRewrites)
        pipeline.finalize()
        return [pipeline]


class LinkingCompiler(EntryCompiler):
    """This one writes to a library that is never run."""

    _library_type = _LinkedLibrary
