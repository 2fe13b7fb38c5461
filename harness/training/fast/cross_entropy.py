"""Accuracy, mean cross-entropy and its gradient, from one kernel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.loop import Trainer
from harness.training.task import Task
from impls.kernels.jit import array, call, kernel
from impls.kernels.simd import NARROW, WIDE, at, exp, load, store


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact where each node has one class."""
    return trainer.batches.device == "cpu" and not trainer.batches.dataset.is_multi_label


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    trainer.task = CompiledTask(trainer.task.metric, trainer.batches.dataset.num_classes)
    return trainer


@dataclass(frozen=True)
class CompiledTask(Task):
    classes: int

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._check(logits, labels)
        return _Loss.apply(logits, labels)

    def score_and_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        self._check(logits, labels)
        accuracy_and_loss, _ = _compute(logits, labels)
        if self.metric == "accuracy":
            return accuracy_and_loss
        return torch.stack([self.score(logits, labels), accuracy_and_loss[1]])

    def _check(self, logits: Tensor, labels: Tensor) -> None:
        """The kernel checks no bounds."""
        if logits.shape != (len(labels), self.classes):
            raise ValueError(f"{len(labels)} nodes got class scores of shape {tuple(logits.shape)}")


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        accuracy_and_loss, ctx.gradient = _compute(logits, labels)
        return accuracy_and_loss[1]

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, None]:
        return ctx.gradient * d_loss, None


def _compute(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """[accuracy in percent, loss], and the loss's gradient by the logits."""
    values = array(logits)
    scores, powers, gradient = np.empty(2), np.empty_like(values), np.empty_like(values)
    call(_cross_entropy, values, array(labels), powers, scores, gradient)
    return torch.from_numpy(scores), torch.from_numpy(gradient)


@kernel
def _cross_entropy(
    logits: np.ndarray,
    labels: np.ndarray,
    powers: np.ndarray,
    scores: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """With p = exp(logits - each row's largest), the gradient is (p / sum(p) - one-hot) / rows."""
    rows, classes = logits.shape
    correct, loss = 0, 0.0
    for row in range(rows):
        best, top = 0, at(logits, row * classes)
        for c in range(1, classes):
            value = at(logits, row * classes + c)
            best, top = (c if value > top else best), max(top, value)
        correct += best == labels[row]
        loss += top - at(logits, row * classes + labels[row])
        for c in range(0, classes, NARROW):
            k = row * classes + c
            store(powers, k, classes - c, load(logits, k, classes - c, NARROW) - top)
    for k in range(0, logits.size, WIDE):
        store(powers, k, logits.size - k, exp(load(powers, k, logits.size - k, WIDE)))
    for row in range(rows):
        norm = 0.0
        for c in range(classes):
            norm += at(powers, row * classes + c)
        loss += math.log(norm)
        for c in range(0, classes, NARROW):
            k = row * classes + c
            shares = load(powers, k, classes - c, NARROW) * (1 / norm / rows)
            store(gradient, k, classes - c, shares)
    for row in range(rows):
        gradient[row, labels[row]] -= 1 / rows
    scores[0], scores[1] = 100 * correct / rows, loss / rows
