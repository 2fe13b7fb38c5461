"""How kernels are compiled, called and spread over threads."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numba
import numpy as np
import torch

from impls.kernels.cache import KernelCache
from impls.kernels.threads import in_parallel, thread_count

tape: ContextVar[list[Callable[[], Any]] | None] = ContextVar("tape", default=None)
inlined = numba.njit(forceinline=True, error_model="numpy", _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use. Kernels allocate nothing, so they need no reference counting."""
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    compiled._cache = KernelCache(function)
    return compiled


def array(tensor: torch.Tensor) -> np.ndarray:
    """A tensor's memory in the contiguous form that kernels read."""
    return tensor.contiguous().numpy(force=True)


def empty(like: np.ndarray, *shape: int) -> np.ndarray:
    """An array that starts on a cache line. NumPy puts large ones on huge pages unasked."""
    memory = np.empty(math.prod(shape) * like.itemsize + 64, np.uint8)
    return np.ndarray(shape, like.dtype, memory.data, -memory.ctypes.data % 64)


def call(work: Callable[..., Any], *arguments: Any) -> None:
    """Do work on arrays, in place. Work done any other way would be missing from a replay."""
    work(*arguments)
    if (calls := tape.get()) is not None:
        calls.append(partial(work, *arguments))


def over_blocks(work: Callable[..., None], bounds: np.ndarray, *arguments: Any) -> None:
    """Call `work(bounds, block, *arguments)` for each block of rows, on torch's threads.

    Blocks are fixed by the data and write apart, so the thread count cannot change a result.
    """
    blocks = range(len(bounds) - 1)
    if len(blocks) > 1 and thread_count() > 1:
        call(in_parallel, lambda block: work(bounds, block, *arguments), blocks)
    else:
        for block in blocks:
            call(work, bounds, block, *arguments)
