"""Training a layer and the oracle side by side in float64, from one seed."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from harness.agreement.blame import layers_work, training
from harness.agreement.oracle import oracle
from harness.agreement.trial import answer
from harness.data.dataset import Dataset
from harness.layers import SHORTCUTS, Implementation
from harness.training.loop import Trainer
from harness.training.recipe import Settings
from impls.contract import CAPABILITIES

TOLERANCE = 1e-9  # in validation loss
EPOCHS, EPOCHS_FOR_PLAIN_LAYERS = 50, 20
MAX_NODES, MAX_EDGES, MAX_NODES_GLOBAL = 4000, 40_000, 300  # the oracle is slow
_ORACLE = Implementation(oracle, frozenset(CAPABILITIES) - SHORTCUTS)


@lru_cache(maxsize=4)
def manageable(dataset: Dataset, attention: str) -> Dataset:
    return dataset.within(MAX_NODES_GLOBAL if attention == "global" else MAX_NODES, MAX_EDGES)


def lockstep(
    impl: Implementation, dataset: Dataset, settings: Settings, device: str
) -> tuple[int, float]:
    """The epochs trained, and the largest difference in validation loss."""

    def layer(*arguments: Any) -> torch.Tensor:
        with layers_work():
            return answer(impl.layer, *arguments)["output"]

    epochs = EPOCHS if "target_rows" in impl.supports else EPOCHS_FOR_PLAIN_LAYERS
    epochs = min(epochs, settings.max_epochs)
    expected = _oracles_losses(dataset, settings.model_dump_json(), epochs)
    with training():
        actual = _losses(replace(impl, layer=layer), dataset, settings, epochs, device)
    difference = np.abs(actual - expected)
    return epochs, float(np.nan_to_num(difference, nan=np.inf, posinf=np.inf).max())


@lru_cache(maxsize=8)
def _oracles_losses(dataset: Dataset, settings: str, epochs: int) -> np.ndarray:
    return _losses(_ORACLE, dataset, Settings.model_validate_json(settings), epochs, "cpu")


def _losses(
    impl: Implementation, dataset: Dataset, settings: Settings, epochs: int, device: str
) -> np.ndarray:
    trainer = Trainer(impl, dataset, settings, 0, torch.float64, device)
    return np.array([trainer.epoch()[1] for _ in range(epochs)])
