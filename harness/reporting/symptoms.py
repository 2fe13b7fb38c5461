"""What a run's stored curves and predictions show about its training."""

import math
from collections.abc import Sequence

import numpy as np

from harness.study.records import Scores, unpack

LAST_EPOCHS = 10  # "the end" of a run is its last tenth, and at least this long
FALL = 10  # points
ROUNDING = 5e-6  # in validation loss, which is stored to six places


def collapsed(scores: Scores, answers_per_node: int = 1) -> bool:
    """Whether it gives every test node the same class, or the same labels."""
    predictions = unpack(scores.predictions).reshape(-1, answers_per_node)
    return len(predictions) > 1 and bool((predictions == predictions[0]).all())


def cut_short(curve: Sequence[float], stride: int, epochs: int, max_epochs: int) -> bool:
    """Whether it hit the cap with a curve, such as its loss, still reaching new lows at the end."""
    if epochs < max_epochs:
        return False
    best_epoch = int(np.argmin(curve)) * stride
    return best_epoch >= epochs - max(LAST_EPOCHS, epochs // 10)


def peaked_early(scores: Scores) -> bool:
    """Whether the validation score ended far below the kept weights', though the loss was lower."""
    if scores.val_score is None:
        return False
    has_fallen = scores.val_scores[-1] < scores.val_score - FALL
    at_the_peak = scores.val_loss[scores.kept_epoch // scores.curve_stride]
    return has_fallen and scores.val_loss[-1] < at_the_peak


def coincide(a: Scores, b: Scores, until: float = math.inf) -> bool:
    """Whether two runs' validation losses differ only by rounding, before the epoch `until`."""
    if min(a.epochs, until) != min(b.epochs, until):
        return False
    ours, theirs = (
        {point * run.curve_stride: loss for point, loss in enumerate(run.val_loss)}
        for run in (a, b)
    )
    shared = [epoch for epoch in ours if epoch in theirs and epoch < until]
    return all(abs(ours[epoch] - theirs[epoch]) < ROUNDING for epoch in shared)
