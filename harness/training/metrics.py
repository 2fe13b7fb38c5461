"""Scores in percent, of logits [nodes, classes] against labels.

Labels are [nodes], each node's class, or [nodes, classes], with a 1 for each that it has. A score
is a float64 tensor on the logits' device, and none waits for that device.
"""

import torch
from torch import Tensor


def predictions(logits: Tensor, multi_label: bool) -> Tensor:
    """Shaped as the labels are."""
    return logits > 0 if multi_label else logits.argmax(1)


def accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    is_right = predictions(logits, labels.dim() == 2) == labels
    return 100 * is_right.sum(dtype=torch.float64) / labels.numel()


def micro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """The F1 of all decisions pooled. Where each node has one class, that is accuracy."""
    hits, occurrences = _counts(logits, labels)
    return 100 * 2 * hits.sum() / occurrences.sum().clamp(min=1)


def macro_f1(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean F1 of the classes that occur, as a label or as a prediction."""
    hits, occurrences = _counts(logits, labels)
    return 100 * (2 * hits / occurrences).nanmean().nan_to_num()


def auc(logits: Tensor, labels: Tensor) -> Tensor:
    """ROC-AUC, by the ranks of a class's nodes. Of several classes, the mean one-vs-rest."""
    true, logits = _by_class(labels, logits).double(), logits.double()
    if labels.dim() == 2:
        scores = logits.T.contiguous()
    elif len(true) == 2:  # the difference cannot saturate into ties, as a probability can
        true, scores = true[1:], (logits[:, 1] - logits[:, 0])[None]
    else:
        scores = logits.log_softmax(1).T.contiguous()
    ordered = scores.sort(1).values
    below = torch.searchsorted(ordered, scores)
    ranks = (below + torch.searchsorted(ordered, scores, right=True) + 1).double() / 2
    positives = true.sum(1)
    pairs_in_order = (ranks * true).sum(1) - positives * (positives + 1) / 2
    return 100 * (pairs_in_order / (positives * (len(labels) - positives))).nanmean()


def _counts(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each class: its true positives, and its labels and predictions together."""
    true = _by_class(labels, logits)
    predicted = _by_class(predictions(logits, labels.dim() == 2), logits)
    return (true & predicted).sum(1).double(), (true.sum(1) + predicted.sum(1)).double()


def _by_class(labels: Tensor, logits: Tensor) -> Tensor:
    """[classes, nodes]: whether each node has each class."""
    if labels.dim() == 2:
        return labels.T.bool()
    return labels == torch.arange(logits.shape[1], device=logits.device)[:, None]


METRICS = {"accuracy": accuracy, "auc": auc, "macro-f1": macro_f1, "micro-f1": micro_f1}
