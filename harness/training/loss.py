"""Accuracy, mean cross-entropy and its gradient. On the CPU, one kernel gives all three."""

import math

import numpy as np
import torch
from torch import Tensor

from impls.kernels.jit import array, call, kernel
from impls.kernels.lanes import NARROW, WIDE, at, exp, load, store


class CrossEntropy:
    """Against one set of labels, on the device that the logits are on."""

    def __init__(self, labels: np.ndarray, device: str) -> None:
        self._labels, self._classes = labels, labels.max() + 1
        self._on_device = torch.as_tensor(labels, device=device)[:, None]

    def __call__(self, logits: Tensor) -> tuple[np.ndarray | Tensor, Tensor]:
        """[accuracy in percent, loss], and the loss's gradient by the logits."""
        nodes = len(self._labels)
        if logits.dim() != 2 or len(logits) != nodes or logits.shape[1] < self._classes:
            raise ValueError(f"{nodes} nodes got class scores of shape {tuple(logits.shape)}")
        if not logits.is_cpu:
            return in_torch(logits.detach(), self._on_device)
        values = array(logits)
        scores, scratch, gradient = np.empty(2), np.empty_like(values), np.empty_like(values)
        call(_cross_entropy, values, self._labels, scratch, scores, gradient)
        return scores, torch.from_numpy(gradient)


def in_torch(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The same for any device. `labels` is [nodes, 1]."""
    logarithms = logits.log_softmax(1)
    correct = (logits.argmax(1, keepdim=True) == labels).sum(dtype=torch.float64)
    loss = -logarithms.gather(1, labels).mean(dtype=torch.float64)
    is_label = labels == torch.arange(logits.shape[1], device=logits.device)
    gradient = (logarithms.exp() - is_label.to(logits.dtype)) / len(labels)
    return torch.stack([100 * correct / len(labels), loss]), gradient


@kernel
def _cross_entropy(
    logits: np.ndarray,
    labels: np.ndarray,
    powers: np.ndarray,
    scores: np.ndarray,
    gradient: np.ndarray,
) -> None:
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
            store(
                gradient, k, classes - c, load(powers, k, classes - c, NARROW) * (1 / norm / rows)
            )
    for row in range(rows):
        gradient[row, labels[row]] -= 1 / rows
    scores[0], scores[1] = 100 * correct / rows, loss / rows
