"""Jobs that find roughly how long an epoch takes. Their figures are never stored."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.study.jobs.shared import Shared
from harness.study.jobs.training import compile_kernels
from harness.study.worker import deadline
from harness.training.settings import Settings

if TYPE_CHECKING:
    from harness.training.batches import Batch
    from harness.training.loop import Trainer

ENOUGH_SECONDS = 1  # not counting the first call, which has one-off costs
RACE_EPOCHS, PACE_EPOCHS = 6, 3  # at most; a replay is at full speed from the third
RACE_NODES, RACE_EDGES = 4000, 40_000  # enough for a dense layer's N x N to tell


def race(shared: Shared, spec: str, settings: Settings) -> float:
    """Seconds to rank layers by. Of several graphs, a slow layer's epoch could take minutes."""
    if shared.data.graphs is not None:
        shared = replace(shared, dataset=shared.data.within(RACE_NODES, RACE_EDGES))
    return _quickest_epoch(_trainer(shared, spec, settings), RACE_EPOCHS)


def pace(shared: Shared, spec: str, settings: Settings) -> float:
    """Seconds for an epoch. One of many batches is reckoned from a few steps, by their edges."""
    trainer = _trainer(shared, spec, settings)
    batches = trainer.batches
    if batches.is_full_batch:
        return _quickest_epoch(trainer, PACE_EPOCHS)
    steps, edges = _steps(trainer), 0
    next(steps)
    start = time.perf_counter()
    for batch in steps:
        edges += _edges(batch)
        if time.perf_counter() - start > 2 * ENOUGH_SECONDS:
            break
    # Validation has no backward pass, so its edges cost about a third.
    edges_an_epoch = sum(map(_edges, batches.train)) + _edges(batches.val) / 3
    return (time.perf_counter() - start) * edges_an_epoch / edges


def _trainer(shared: Shared, spec: str, settings: Settings) -> "Trainer":
    from harness.training.fast import fast_trainer

    impl = shared.layer(spec)
    compile_kernels(spec == "fused")
    deadline(shared.timeout)
    return fast_trainer(impl, shared.data, settings, 0, device=shared.device)


def _quickest_epoch(trainer: "Trainer", most: int) -> float:
    seconds: list[float] = []
    while len(seconds) < most and sum(seconds[1:]) < ENOUGH_SECONDS:
        start = time.perf_counter()
        trainer.epoch()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _steps(trainer: "Trainer") -> Iterator["Batch"]:
    """Each batch of a few epochs, once its step has ended."""
    for epoch in range(PACE_EPOCHS):
        for batch in trainer.batches.of_epoch(0, epoch):
            trainer.step(batch)
            batch.labels[:1].cpu()  # waits for a GPU
            yield batch


def _edges(batch: "Batch") -> int:
    return len(batch.subgraphs[0].edges)
