"""The only reader of the test nodes' labels. It runs after fitting, and never imports torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.data.dataset import Dataset

if TYPE_CHECKING:
    from harness.training.loop import Trainer


@dataclass
class Evaluation:
    predictions: np.ndarray
    accuracy: float  # in percent; with several labels a node, of the single decisions
    score: float  # likewise, in the task's metric


def evaluate(trainer: Trainer, dataset: Dataset, seed: int) -> Evaluation:
    nodes = dataset.split(seed).test
    labels = dataset.labels[nodes]
    logits = trainer.logits(trainer.batches.scoring(nodes))
    trainer.task.require_scorable(labels, "test")
    score = float(trainer.task.score(logits, trainer.batches.tensor(labels)))
    predictions = trainer.task.predictions(logits).cpu().numpy()
    return Evaluation(predictions, 100 * int((predictions == labels).sum()) / labels.size, score)


def majority(dataset: Dataset) -> dict[str, Any]:
    """A constant answer's score on the first seed's test nodes, and how many each class has."""
    labels = dataset.labels[dataset.split(0).test]
    if dataset.is_multi_label:
        counts = labels.sum(0)
        micro_f1 = 100 * 2 * int(counts.sum()) / (int(counts.sum()) + labels.size)
        return {"class": "every label", "accuracy": micro_f1, "counts": counts.tolist()}
    counts = np.bincount(labels)
    return {
        "class": dataset.names_of_classes[counts.argmax()],
        "accuracy": 100 * int(counts.max()) / int(counts.sum()),
        "counts": counts.tolist(),
    }
