"""Fitting one seed. The test nodes' labels are hidden from all of it."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from harness.adapters.implementation import Implementation
from harness.data.dataset import Dataset
from harness.training.checkpoint import State, restore, snapshot
from harness.training.fast import fast_trainer
from harness.training.loop import History, Trainer
from harness.training.settings import Settings


@dataclass
class Fitted:
    trainer: Trainer  # at the end, its network has the kept weights
    history: History
    seconds: float

    @property
    def val_score(self) -> float:
        return self.history.score[self.history.kept_epoch]

    def snapshot(self) -> State:
        return snapshot(self.trainer, self.history) | {"seconds": self.seconds}


def fit(
    impl: Implementation,
    dataset: Dataset,
    settings: Settings,
    seed: int,
    device: str = "cpu",
    saved: State | None = None,
    after_epoch: Callable[[Fitted], None] = lambda _: None,
) -> Fitted:
    """It goes on from `saved`, which is a snapshot of what `after_epoch` was given."""
    start = time.perf_counter() - (saved["seconds"] if saved else 0)
    trainer = fast_trainer(impl, dataset, settings, seed, device=device)
    # A layer that draws its own masks must not depend on the runs before it. A module that it
    # builds on first use draws numbers too, so let that happen before seeding.
    trainer.validate(trainer.batches.val)
    for reseed in (torch.manual_seed, np.random.seed, random.seed):
        reseed(seed)

    def fitted(history: History) -> Fitted:
        return Fitted(trainer, history, time.perf_counter() - start)

    so_far = restore(trainer, saved) if saved else None
    return fitted(trainer.fit(so_far, lambda history: after_epoch(fitted(history))))
