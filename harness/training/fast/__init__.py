"""Speed tricks. Each swaps one part of a plain trainer for a quicker one with the same result.

A trick is a module with two functions: `applies`, which says when it is exact and possible, and
`apply`. Any subset of them may be used, in the order of `TRICKS`.
"""

from collections.abc import Sequence
from typing import Protocol

import torch

from harness.adapters.implementation import Implementation
from harness.data.dataset import Dataset
from harness.training.fast import (
    biased_elu,
    chunks,
    compiled_masks,
    cross_entropy,
    lean_step,
    numpy_products,
    receptive_fields,
    replay,
    sparse_features,
    sparse_products,
)
from harness.training.loop import Trainer
from harness.training.plain import plain_trainer
from harness.training.settings import Settings


class Trick(Protocol):
    def applies(self, impl: Implementation, trainer: Trainer) -> bool: ...
    def apply(self, impl: Implementation, trainer: Trainer) -> Trainer: ...


TRICKS: list[Trick] = [
    sparse_features,
    sparse_products,
    receptive_fields,
    numpy_products,
    chunks,
    compiled_masks,
    biased_elu,
    cross_entropy,
    lean_step,
    replay,
]


def fast_trainer(
    impl: Implementation,
    dataset: Dataset,
    settings: Settings,
    seed: int,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
    tricks: Sequence[Trick] = TRICKS,
) -> Trainer:
    trainer = plain_trainer(impl, dataset, settings, seed, dtype, device)
    for trick in tricks:
        if trick.applies(impl, trainer):
            trainer = trick.apply(impl, trainer)
    return trainer
