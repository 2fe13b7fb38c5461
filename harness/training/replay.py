"""Record a computation once, then repeat only its arithmetic, as a CUDA graph does.

On Cora, two thirds of a `fused` epoch would otherwise go to Python, autograd and allocation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from impls.kernels.jit import tape

T = TypeVar("T")
aten = torch.ops.aten
_ALLOCATIONS = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided}
# The commonest operations, in a form that writes in place and is cheaper to call.
_DIRECT: dict[Any, Any] = {
    aten.mm.default: torch.mm,
    aten.mul.Tensor: torch.mul,
    aten.add.Tensor: torch.add,
}


class Replay(Generic[T]):
    """Stands in for a function whose inputs are changed in place and whose steps never vary."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function: Callable[[], T] | None = function
        self._calls: list[Callable[[], Any]] = []

    def __call__(self) -> T:
        if self._function is None:
            with torch.no_grad():
                for call in self._calls:
                    call()
            return self._result
        token = tape.set(self._calls)
        try:
            with _Recorder(self._calls):
                self._result: T = self._function()
        finally:
            tape.reset(token)
        self._function = None
        return self._result


class _Recorder(TorchDispatchMode):
    """Puts torch's operations on the tape, between the kernels' calls."""

    def __init__(self, calls: list[Callable[[], Any]]) -> None:
        super().__init__()
        self._calls = calls

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch spends seconds importing its compiler, to turn it off

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if op._schema.is_mutable and torch.Tag.inplace_view not in op.tags:
            self._calls.append(partial(op, *args, **kwargs))
        elif not isinstance(result, Tensor) or op._schema.is_mutable:
            raise TypeError(f"{op} cannot be replayed; take 'replay' out of the layer's supports")
        elif op in _DIRECT:
            self._calls.append(partial(_DIRECT[op], *args, **kwargs, out=result))
        elif op.overloadpacket not in _ALLOCATIONS and not _is_view(result, args):
            self._calls.append(lambda: result.copy_(op(*args, **kwargs)))
        return result


def _is_view(result: Tensor, arguments: Any) -> bool:
    memory = result.untyped_storage().data_ptr()
    return any(
        isinstance(a, Tensor) and a.untyped_storage().data_ptr() == memory for a in arguments
    )
