"""The only reader of the test nodes' labels. It runs after fitting, and never imports torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.data.dataset import Dataset
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.training.loop import Trainer


@dataclass
class Evaluation:
    predictions: np.ndarray
    accuracy: float  # in percent
    score: float  # likewise, in the task's metric


def evaluate(trainer: Trainer, dataset: Dataset, seed: int) -> Evaluation:
    nodes = dataset.split(seed).test
    labels = dataset.labels[nodes]
    logits = trainer.logits(trainer.batches.scoring(nodes))
    if trainer.task.metric == "auc" and len(set(labels)) < 2:
        raise InputError("ROC-AUC needs two classes among the test nodes")
    score = float(trainer.task.score(logits, trainer.batches.tensor(labels)))
    predictions = trainer.task.predictions(logits).cpu().numpy()
    return Evaluation(predictions, 100 * int((predictions == labels).sum()) / len(nodes), score)


def majority(dataset: Dataset) -> dict[str, Any]:
    """The best constant answer on the first seed's test nodes, and how many each class has."""
    counts = np.bincount(dataset.labels[dataset.split(0).test])
    return {
        "class": dataset.names_of_classes[counts.argmax()],
        "accuracy": 100 * int(counts.max()) / int(counts.sum()),
        "counts": counts.tolist(),
    }
