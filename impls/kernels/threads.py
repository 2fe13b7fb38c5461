"""Running a kernel on torch's own OpenMP threads.

After each of torch's operations they spin for a while, so a second pool would fight them for cores.
"""

import ctypes
import os
from collections.abc import Callable, Iterable

import torch

_Body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# Found among the libraries that torch has loaded. Without it, one thread does all the work.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_home = os.getpid()  # a forked child has OpenMP's pool, but none of its threads


def thread_count() -> int:
    return torch.get_num_threads() if _parallel and os.getpid() == _home else 1


def in_parallel(work: Callable[[int], None], items: Iterable[int]) -> None:
    """Each thread takes the next item that is left. `work` must release the GIL to gain."""
    waiting, errors = iter(items), []

    def take_items(_: None) -> None:
        try:
            for item in waiting:
                work(item)
        except BaseException as error:  # ctypes would print it, and go on
            errors.append(error)

    assert _parallel
    _parallel(_Body(take_items), None, thread_count(), 0)
    if errors:
        raise errors[0]
