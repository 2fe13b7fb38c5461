"""What the network is trained to do: its loss, its metric and its predictions."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from harness.errors import InputError
from harness.training.metrics import METRICS, predictions


@dataclass(frozen=True)
class Task:
    """Giving each node one class."""

    metric: str

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels)

    def score(self, logits: Tensor, labels: Tensor) -> Tensor:
        """In percent."""
        return METRICS[self.metric](logits, labels)

    def score_and_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return torch.stack([self.score(logits, labels), self.loss(logits.double(), labels)])

    def predictions(self, logits: Tensor) -> Tensor:
        return predictions(logits, multi_label=False)

    def require_scorable(self, labels: np.ndarray, part: str) -> None:
        if self.metric == "auc" and (labels == labels[0]).all():
            raise InputError(f"ROC-AUC needs two classes among the {part} nodes")


class MultiLabelTask(Task):
    """Giving each node any number of labels, each a decision of its own."""

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))

    def predictions(self, logits: Tensor) -> Tensor:
        return predictions(logits, multi_label=True)
