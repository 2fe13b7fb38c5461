"""Peak memory of one case, above what its process held before. Meant for a fresh process."""

import ctypes
import threading
from contextlib import suppress

import psutil
import torch

from harness.data.dataset import Dataset
from harness.timing.plan import COMPILED, Case, Plan
from harness.timing.workloads import prepare


def peak_memory(plan: Plan, case: Case, dataset: Dataset) -> int:
    work = prepare(plan, case, dataset)
    if case.impl == COMPILED:
        work()  # compiles for this size
    else:  # load libraries and kernels on a small input, so that they do not count
        graph = plan.graph and plan.graph.model_copy(update={"edges": 1000})
        prepare(plan.model_copy(update={"graph": graph}), case, dataset.within(100, 1000))()
    if plan.device != "cpu":
        torch.cuda.reset_peak_memory_stats(plan.device)
        before = torch.cuda.memory_allocated(plan.device)
        work()
        return torch.cuda.max_memory_allocated(plan.device) - before

    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # or glibc would serve the work from memory freed above
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.0005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    work()
    done.set()
    return max(*sizes, process.memory_info().rss) - sizes[0]
