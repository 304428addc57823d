"""A compiler pass that reads every computed index of an array as unsigned.

numba tests each signed index for counting from the end, which takes a quarter of a search's time. Kernels count from
the end only with a literal, as in `start[-1]`, which this leaves alone. `NUMBA_BOUNDSCHECK=1` shows any that does not.
"""

from typing import Any, cast

from numba.core import ir, types
from numba.core.compiler_machinery import FunctionPass, register_pass


@register_pass(mutates_CFG=False, analysis_only=False)
class UnsignedIndices(FunctionPass):
    """Rewrites the signature of each access, to which numba then casts the index."""

    _name = "cfsolve_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for access, signature in list(state.calltypes.items()):
            if _is_computed_access(access) and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[access]
                state.calltypes[access] = signature.replace(args=(array, _unsigned(index), *value))
        return True


def _is_computed_access(node: Any) -> bool:
    return isinstance(node, ir.SetItem) or (isinstance(node, ir.Expr) and node.op == "getitem")


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.BaseTuple):
        return types.BaseTuple.from_types([_unsigned(part) for part in cast(Any, index)])
    return types.uintp if isinstance(index, types.Integer) else index
