"""Training side by side in float64: a layer with its speed tricks, and the oracle with none."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from harness.adapters.implementation import Implementation
from harness.agreement.blame import layers_work, training
from harness.agreement.candidate import answer
from harness.agreement.frame import BARE, Frame
from harness.agreement.oracle import oracle
from harness.data.dataset import Dataset
from harness.operators import Operator
from harness.training.fast import fast_trainer
from harness.training.loop import Trainer
from harness.training.plain import plain_trainer
from harness.training.settings import Settings

TOLERANCE = 1e-9  # in validation loss
EPOCHS, EPOCHS_FOR_PLAIN_LAYERS = 50, 20
MAX_NODES, MAX_EDGES, MAX_NODES_QUADRATIC = 4000, 40_000, 300  # the oracle is slow


@lru_cache(maxsize=4)
def manageable(dataset: Dataset, operator: Operator) -> Dataset:
    return dataset.within(MAX_NODES_QUADRATIC if operator.is_quadratic else MAX_NODES, MAX_EDGES)


def lockstep(
    impl: Implementation, dataset: Dataset, settings: Settings, device: str, frame: Frame = BARE
) -> tuple[int, float]:
    """The epochs trained, and the largest difference in validation loss."""

    def layer(*arguments: Any) -> torch.Tensor:
        with layers_work():
            return answer(impl.layer, *arguments)["output"]

    epochs = EPOCHS if "target_rows" in impl.supports else EPOCHS_FOR_PLAIN_LAYERS
    epochs = min(epochs, settings.max_epochs)
    expected = _oracles_losses(dataset, settings.model_dump_json(), epochs, frame)
    with training():
        checked = replace(impl, layer=layer)
        build = fast_trainer if frame.size is None else plain_trainer  # a class has no shortcuts
        actual = _losses(build(checked, dataset, settings, 0, torch.float64, device), epochs)
    difference = np.abs(actual - expected)
    return epochs, float(np.nan_to_num(difference, nan=np.inf, posinf=np.inf).max())


@lru_cache(maxsize=8)
def _oracles_losses(dataset: Dataset, settings: str, epochs: int, frame: Frame) -> np.ndarray:
    reference = Implementation(frame.around(oracle))
    recipe = Settings.model_validate_json(settings)
    return _losses(plain_trainer(reference, dataset, recipe, 0, torch.float64), epochs)


def _losses(trainer: Trainer, epochs: int) -> np.ndarray:
    return np.array([trainer.epoch()[1] for _ in range(epochs)])
