"""Training side by side in float64: a layer with its speed tricks, and the oracle with none."""

import math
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
from harness.console import plural
from harness.data.dataset import Dataset
from harness.training.fast import fast_trainer
from harness.training.loop import Trainer
from harness.training.plain import plain_trainer
from harness.training.settings import Settings, metric_in_force

TOLERANCE = 1e-9  # in validation loss
STEADY = TOLERANCE / 100  # the most that rounding alone may move it, in an epoch that counts
STEPS, STEPS_FOR_PLAIN_LAYERS = 50, 20  # rounded up to whole epochs


def planned_epochs(impl: Implementation, dataset: Dataset, settings: Settings) -> int:
    steps = STEPS if "target_rows" in impl.supports else STEPS_FOR_PLAIN_LAYERS
    return min(math.ceil(steps / _batches_per_epoch(dataset, settings)), settings.max_epochs)


def _batches_per_epoch(dataset: Dataset, settings: Settings) -> int:
    if dataset.graphs is None or not settings.graphs_per_batch:
        return 1
    training_graphs = np.unique(dataset.graphs[dataset.split(0).train])
    return math.ceil(len(training_graphs) / settings.graphs_per_batch)


def lockstep(
    impl: Implementation, dataset: Dataset, settings: Settings, device: str, frame: Frame = BARE
) -> tuple[int, float]:
    """The epochs compared, and the largest difference in validation loss.

    Under some recipes, training magnifies rounding past the tolerance. A layer that is off is then
    compared only for as long as the oracle can repeat itself, which may be no epoch at all.
    """

    def layer(*arguments: Any) -> torch.Tensor:
        with layers_work():
            return answer(impl.layer, *arguments)["output"]

    if metric_in_force(settings.metric, dataset.suitable_metric) == "auc":
        # Only losses are compared, and a part's validation nodes may all be of one class.
        settings = settings.model_copy(update={"metric": "micro-f1"})
    epochs = planned_epochs(impl, dataset, settings)
    expected = _oracles_losses(dataset, settings.model_dump_json(), epochs, frame)
    with training():
        checked = replace(impl, layer=layer)
        build = fast_trainer if frame.size is None else plain_trainer  # a class has no shortcuts
        actual = _losses(build(checked, dataset, settings, 0, torch.float64, device), epochs)
    differences = np.nan_to_num(np.abs(actual - expected), nan=np.inf, posinf=np.inf)
    if differences.max() > TOLERANCE:
        again = _oracles_losses(dataset, settings.model_dump_json(), epochs, frame, rounded=True)
        epochs = int(np.cumprod(np.abs(again - expected) <= STEADY).sum())
    return epochs, float(differences[:epochs].max(initial=0))


def extent(epochs: int, dataset: Dataset, settings: Settings, whole: bool) -> str:
    """How long it trained and on what, in words."""
    words = plural(epochs, "epoch")
    if (batches := _batches_per_epoch(dataset, settings)) > 1:
        words += f" of {batches} batches"
    if whole:
        return f"{words} on {dataset.name}"
    graphs = "" if dataset.graphs is None else f" from {dataset.graphs.max() + 1} graphs"
    return f"{words} on {dataset.num_nodes:,} nodes{graphs} of {dataset.name}"


@lru_cache(maxsize=8)
def _oracles_losses(
    dataset: Dataset, settings: str, epochs: int, frame: Frame, rounded: bool = False
) -> np.ndarray:
    """With `rounded`, each of its outputs is off by up to one rounding."""
    exact, generator = frame.around(oracle), torch.Generator().manual_seed(0)

    def layer(*arguments: Any) -> torch.Tensor:
        out = exact(*arguments)
        noise = torch.rand(out.shape, generator=generator, dtype=out.dtype) * 2 - 1
        return out * (1 + torch.finfo(out.dtype).eps * noise)

    reference = Implementation(layer if rounded else exact)
    recipe = Settings.model_validate_json(settings)
    return _losses(plain_trainer(reference, dataset, recipe, 0, torch.float64), epochs)


def _losses(trainer: Trainer, epochs: int) -> np.ndarray:
    return np.array([trainer.epoch()[1] for _ in range(epochs)])
