"""Record a computation once, then repeat only its arithmetic.

On Cora, two thirds of a `fused` epoch would otherwise go to Python, autograd and allocation.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from harness.adapters.implementation import Implementation
from harness.training.batches import Batch
from harness.training.fast.lean_step import LeanStep
from harness.training.loop import Trainer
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


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact only if every call does the same work, and all of it in torch or our kernels.

    No check can prove that of a user's layer, so only a built-in one may declare `replay`.
    A recording holds all its buffers, which for many batches would be too much.
    """
    return "replay" in impl.supports and trainer.batches.is_full_batch


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    return Replayed(trainer.network, trainer.task, trainer.batches, trainer.settings)


class Replayed(LeanStep):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._warmed_up: set[tuple[str, Batch]] = set()
        self._replays: dict[tuple[str, Batch], Callable[[], Any]] = {}

    def step(self, batch: Batch) -> None:
        self._call(super().step, batch)

    def validate(self, batch: Batch) -> Tensor:
        return self._call(super().validate, batch)

    def _call(self, method: Callable[[Batch], T], batch: Batch) -> T:
        """The first call is plain, so that what is done only once stays out of the recording."""
        key, device = (method.__name__, batch), self.batches.device
        if key in self._replays:
            return self._replays[key]()
        if key not in self._warmed_up:
            self._warmed_up.add(key)
            return method(batch)
        work = partial(method, batch)
        result, self._replays[key] = _on_tape(work) if device == "cpu" else _in_graph(work, device)
        return result


def _in_graph(work: Callable[[], T], device: str) -> tuple[T, Callable[[], T]]:
    """Do the work as a CUDA graph. Gives its result, and a function that updates that in place."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=_recording_stream(device)):
        result = work()

    def replay() -> T:
        with torch.cuda.device(device):
            graph.replay()
        return result

    return replay(), replay


@cache
def _recording_stream(device: str) -> torch.cuda.Stream:
    """One for each device: cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)


def _on_tape(work: Callable[[], T]) -> tuple[T, Callable[[], T]]:
    """Likewise on the CPU, as a list of calls on fixed buffers."""
    calls: list[Callable[[], Any]] = []
    token = tape.set(calls)
    try:
        with _Recorder(calls):
            result = work()
    finally:
        tape.reset(token)

    def replay() -> T:
        with torch.no_grad():
            for call in calls:
                call()
        return result

    return result, replay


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
        elif isinstance(result, list) and all(_is_view(part, args) for part in result):
            pass  # views follow their buffer by themselves
        elif not isinstance(result, Tensor | tuple) or op._schema.is_mutable:
            raise TypeError(f"{op} cannot be replayed")
        elif isinstance(result, tuple):
            self._calls.append(lambda: _copy_each(result, op(*args, **kwargs)))
        elif op in _DIRECT:
            self._calls.append(partial(_DIRECT[op], *args, **kwargs, out=result))
        elif op.overloadpacket not in _ALLOCATIONS and not _is_view(result, args):
            self._calls.append(lambda: result.copy_(op(*args, **kwargs)))
        return result


def _copy_each(held: tuple[Tensor | None, ...], new: tuple[Tensor, ...]) -> None:
    for tensor, value in zip(held, new, strict=True):
        if tensor is not None:
            tensor.copy_(value)


def _is_view(result: Tensor, arguments: Any) -> bool:
    memory = result.untyped_storage().data_ptr()
    return any(
        isinstance(a, Tensor) and a.untyped_storage().data_ptr() == memory for a in arguments
    )
