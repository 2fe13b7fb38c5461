"""What the network is trained to do: its loss, its metric and its predictions."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from harness.training.metrics import METRICS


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
        return logits.argmax(1)
