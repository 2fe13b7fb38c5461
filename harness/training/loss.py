"""Accuracy, mean cross-entropy and its gradient, in one kernel."""

import math

import numpy as np
import torch
from torch import Tensor

from impls.kernels.jit import array, call, kernel
from impls.kernels.lanes import NARROW, WIDE, at, exp, load, store


def cross_entropy(logits: Tensor, labels: np.ndarray) -> tuple[np.ndarray, Tensor]:
    """[accuracy in percent, loss], and the loss's gradient by the logits."""
    if logits.dim() != 2 or len(logits) != len(labels) or logits.shape[1] <= labels.max():
        raise ValueError(f"{len(labels)} nodes got class scores of shape {tuple(logits.shape)}")
    values = array(logits)
    scores, scratch, gradient = np.empty(2), np.empty_like(values), np.empty_like(values)
    call(_cross_entropy, values, labels, scratch, scores, gradient)
    return scores, torch.from_numpy(gradient).to(logits.device)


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
