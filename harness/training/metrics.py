"""Scores in percent, of logits [nodes, classes] against labels [nodes].

Each is a float64 tensor on the logits' device, and none waits for that device.
"""

import torch
from torch import Tensor


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    return 100 * (logits.argmax(1) == labels).sum(dtype=torch.float64) / len(labels)


def macro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean F1 of the classes that occur, as a label or as a prediction."""
    true, predicted = _one_hot(labels, logits), _one_hot(logits.argmax(1), logits)
    occurrences = true.sum(1) + predicted.sum(1)
    f1 = 2 * (true * predicted).sum(1) / occurrences
    return 100 * f1.nanmean()


def auc(logits: Tensor, labels: Tensor) -> Tensor:
    """ROC-AUC, by the ranks of a class's nodes. Of three classes or more, the mean one-vs-rest."""
    true, logits = _one_hot(labels, logits), logits.double()
    if len(true) == 2:  # the difference cannot saturate into ties, as a probability can
        true, scores = true[1:], (logits[:, 1] - logits[:, 0])[None]
    else:
        scores = logits.log_softmax(1).T.contiguous()
    ordered = scores.sort(1).values
    below = torch.searchsorted(ordered, scores)
    ranks = (below + torch.searchsorted(ordered, scores, right=True) + 1).double() / 2
    positives = true.sum(1)
    pairs_in_order = (ranks * true).sum(1) - positives * (positives + 1) / 2
    return 100 * (pairs_in_order / (positives * (len(labels) - positives))).nanmean()


def _one_hot(classes: Tensor, logits: Tensor) -> Tensor:
    """[classes, nodes]"""
    return (classes == torch.arange(logits.shape[1], device=logits.device)[:, None]).double()


# Where each node has one class, micro-F1 is accuracy.
METRICS = {"accuracy": accuracy, "auc": auc, "macro-f1": macro_f1, "micro-f1": accuracy}
