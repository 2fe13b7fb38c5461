"""A run: train one seed, then score the kept weights on the test nodes, once."""

import random
import time
from dataclasses import dataclass

import numpy as np
import torch

from harness.data.dataset import Dataset
from harness.layers import Implementation
from harness.training.loop import History, Trainer
from harness.training.recipe import Settings


@dataclass
class Finished:
    trainer: Trainer
    history: History
    seconds: float
    predictions: np.ndarray
    test_accuracy: float  # in percent


def run(
    impl: Implementation, dataset: Dataset, settings: Settings, seed: int, device: str = "cpu"
) -> Finished:
    start = time.perf_counter()
    trainer = Trainer(impl, dataset, settings, seed, device=device)
    # A layer that draws its own masks must not depend on the runs before it. A module that it
    # builds on first use draws numbers too, so let that happen before seeding.
    trainer.validate()
    for reseed in (torch.manual_seed, np.random.seed, random.seed):
        reseed(seed)
    history = trainer.fit()
    seconds = time.perf_counter() - start
    test = trainer.split.test
    predictions = trainer.predict(test)
    correct = int((predictions == dataset.labels[test]).sum())
    return Finished(trainer, history, seconds, predictions, 100 * correct / len(test))
