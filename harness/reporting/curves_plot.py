"""The plot of validation loss and score by epoch."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.reporting import markdown as md
from harness.reporting import metrics, plots
from harness.reporting.samples import Sample
from harness.study.records import Scores

MOST_SEEDS = 5  # in the enlarged panel
BELOW_PEAKS, WIDEST_ENLARGEMENT = 3, 12  # points


@plots.png
def curves(group: list[Sample]) -> Figure:
    labels = [f" {md.shortened(sample.label, 60)}" for sample in group]  # a leading _ would hide it
    columns = min(len(labels), 125 // (max(map(len, labels)) + 8))
    figure = Figure(figsize=(9.5, 3.1 + 0.2 * np.ceil(len(labels) / columns)))
    loss, score, top = figure.subplots(1, 3, sharex=True, width_ratios=(2, 2, 3))
    lines = []
    for number, sample in enumerate(group):
        # Of layers under one recipe the earlier are wider, so that all show where they coincide.
        later = sum(other.arm.recipe == sample.arm.recipe for other in group[number + 1 :])
        style = {"color": f"C{number}", "linewidth": 1.3 + 0.8 * later}
        first, *others = list(sample.scores.values())[:MOST_SEEDS]
        lines += loss.plot(_epochs(first), first.val_loss, **style)
        for axes in (score, top):
            axes.plot(_epochs(first), first.val_scores, **style)
            _mark_kept(axes, first, style["color"])
        for run in others if not later else []:
            top.plot(_epochs(run), run.val_scores, f"C{number}", lw=0.5, alpha=0.5, zorder=1)

    name = metrics.NAMES[group[0].metric]
    loss.set(xlabel="Epoch", ylabel="Validation loss")
    score.set(xlabel="Epoch", ylabel=f"Validation {name} (%)")
    top.set(xlabel="Epoch", ylabel=f"Validation {name} (%), enlarged", ylim=_top_range(group))
    top.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    top.grid(axis="y", alpha=0.2)
    figure.legend(lines, labels, loc="outside upper center", ncols=columns)
    return figure


def _epochs(run: Scores) -> np.ndarray:
    return np.arange(len(run.val_loss)) * run.curve_stride


def _mark_kept(axes: Any, run: Scores, colour: Any) -> None:
    if run.val_score is not None:
        axes.scatter(run.kept_epoch, run.val_score, 22, colour, edgecolors="black", zorder=3)


def _top_range(group: list[Sample]) -> tuple[float, float]:
    """From a little below the lowest peak, of those that are near the highest."""
    peaks = [
        max(*run.val_scores, run.val_score or 0)
        for sample in group
        for run in list(sample.scores.values())[:MOST_SEEDS]
    ]
    near = [peak for peak in peaks if peak > max(peaks) - WIDEST_ENLARGEMENT + BELOW_PEAKS]
    return min(near) - BELOW_PEAKS, max(peaks) + 0.3
