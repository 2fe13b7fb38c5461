"""What a user's module is built and called in, so that code for their machine runs on this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from typing import IO, Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from harness.adapters.tracebacks import load_error

CPU = torch.device("cpu")
TENSOR_TYPES = ("FloatTensor", "LongTensor", "ByteTensor", "BoolTensor")
MASKED_FILLS = (Tensor.masked_fill, Tensor.masked_fill_, torch.masked_fill)
GPUS = ("cuda", "mps")


@contextmanager
def surroundings(
    name: str, dtype: torch.dtype = torch.float32, device: torch.device = CPU, redirect: bool = True
) -> Iterator["Redirection"]:
    """Silences prints, and makes `dtype` the default. Redirecting slows each operation a little."""
    redirection, default = Redirection(dtype, device), torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        with ExitStack() as stack:
            stack.enter_context(redirect_stdout(_nowhere()))
            if redirect:
                stack.enter_context(redirection)
            if redirect and device == CPU:
                stack.enter_context(_cpu_tensor_types())
            yield redirection
    except ModuleNotFoundError as error:
        raise load_error(name, error) from None
    finally:
        torch.set_default_dtype(default)


@contextmanager
def _cpu_tensor_types() -> Iterator[None]:
    """`torch.cuda.FloatTensor(...)` is no torch function, so it cannot be redirected."""
    before = {name: getattr(torch.cuda, name) for name in TENSOR_TYPES}
    vars(torch.cuda).update({name: getattr(torch, name) for name in TENSOR_TYPES})
    try:
        yield
    finally:
        vars(torch.cuda).update(before)


@cache
def _nowhere() -> IO[str]:
    return open(os.devnull, "w", errors="ignore")


class Redirection(TorchFunctionMode):
    """Sends what is meant for a GPU to `device`, and what is meant for float32 to `dtype`.

    It also takes uint8 masks, as torch once did.
    """

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        super().__init__()
        self.dtype, self.device = dtype, device
        self.was_needed = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is Tensor.cuda:
            self.was_needed = True
            return args[0].to(self.device)
        if func is Tensor.float:
            return args[0].to(self.dtype)
        if func is Tensor.type and any(each is torch.FloatTensor for each in args):
            self.was_needed = True
            return args[0].to(self.device, self.dtype)
        if func in MASKED_FILLS and args[1:] and args[1].dtype == torch.uint8:
            self.was_needed = True
            args = [args[0], args[1].bool(), *args[2:]]
        if func in (Tensor.to, Tensor.type):
            args = [args[0], *map(self._redirected, args[1:])]
        for key in kwargs.keys() & {"device", "dtype"}:
            kwargs[key] = self._redirected(kwargs[key])
        return func(*args, **kwargs)

    def _redirected(self, place: Any) -> Any:
        if place is torch.float32:
            return self.dtype
        is_named_gpu = isinstance(place, str | torch.device) and str(place).startswith(GPUS)
        is_elsewhere = isinstance(place, torch.device) and place != self.device
        if is_named_gpu or is_elsewhere or type(place) is int:
            self.was_needed = True
            return self.device
        return place
