"""Record a computation once, then repeat only its arithmetic.

On Cora, two thirds of a `fused` epoch would otherwise go to Python, autograd and allocation.
"""

from collections.abc import Callable
from functools import cache, partial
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


def replayed(function: Callable[[], T], device: str) -> Callable[[], T]:
    """Stands in for a function whose inputs are changed in place and whose steps never vary."""
    return _Tape(function) if device == "cpu" else _CudaGraph(function, device)


class _CudaGraph(Generic[T]):
    """The first call is plain, so that compiling and preparing are over before the recording."""

    def __init__(self, function: Callable[[], T], device: str) -> None:
        self._function, self._device, self._calls = function, device, 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> T:
        self._calls += 1
        if self._calls == 1:
            return self._function()
        with torch.cuda.device(self._device):
            if self._calls == 2:
                with torch.cuda.graph(self._graph, stream=_recording_stream(self._device)):
                    self._result: T = self._function()
            self._graph.replay()
        return self._result


@cache
def _recording_stream(device: str) -> torch.cuda.Stream:
    """One for each device: cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)


class _Tape(Generic[T]):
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
            raise TypeError(f"{op} cannot be replayed")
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
