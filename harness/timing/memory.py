"""Peak memory of one case. On the CPU it is meant for a fresh process."""

import ctypes
import threading
from contextlib import suppress

import psutil
import torch

from harness.data.dataset import Dataset
from harness.timing.plan import COMPILED, WHOLE_EPOCH, Case, Plan
from harness.timing.workloads import Work, prepare


def peak_memory(plan: Plan, case: Case, dataset: Dataset) -> int:
    """Above what was held before the call; for a whole epoch, with data, model and libraries."""
    work = prepare(plan, case, dataset)
    if case.impl == COMPILED:
        work()  # compiles for this size
    else:  # load libraries and kernels on a small input, so that they are there before
        graph = plan.graph and plan.graph.model_copy(update={"edges": 1000})
        prepare(plan.model_copy(update={"graph": graph}), case, dataset.within(100, 1000))()
    before, peak = _resident(work) if plan.device == "cpu" else _allocated(work, plan.device)
    return peak if case.measure == WHOLE_EPOCH else peak - before


def _allocated(work: Work, device: str) -> tuple[int, int]:
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    work()
    return before, torch.cuda.max_memory_allocated(device)


def _resident(work: Work) -> tuple[int, int]:
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # or glibc would serve the work from memory freed earlier
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.0005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return sizes[0], max(*sizes, process.memory_info().rss)
