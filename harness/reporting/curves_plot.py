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
BELOW_PEAKS, FAR_BEHIND = 3, 9  # points
LEGEND_CHARACTERS = 110  # in a line


def is_enlarged(group: list[Sample]) -> bool:
    """A capped run must show whether it had levelled off, and batches of graphs climb for long."""
    scores = [score for each in group for run in each.scores.values() for score in run.val_scores]
    if np.ptp(scores) < 2 * BELOW_PEAKS or all(sample.fails_baseline for sample in group):
        return False
    if metrics.has_several_graphs(group[0].study.data):
        return True
    return any(sample.capped and not sample.fails_baseline for sample in group)


@plots.png
def curves(group: list[Sample]) -> Figure:
    labels = [f" {md.shortened(sample.label, 60)}" for sample in group]  # a leading _ would hide it
    columns = min(len(labels), LEGEND_CHARACTERS // (max(map(len, labels)) + 8))
    figure = Figure(figsize=(9, 3.1 + 0.2 * np.ceil(len(labels) / columns)))
    widths = (2, 2, 3) if is_enlarged(group) else (1, 1)
    loss, score, *top = figure.subplots(1, len(widths), sharex=True, width_ratios=widths)
    lines = []
    for number, sample in enumerate(group):
        run, style = next(iter(sample.scores.values())), _style(group, number)
        marker = "o" if len(run.val_loss) == 1 else ""
        lines += loss.plot(_epochs(run), run.val_loss, marker=marker, **style)
        score.plot(_epochs(run), run.val_scores, marker=marker, **style)
    loss.set(xlabel="Epoch", ylabel="Validation loss")
    loss.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    score.set(xlabel="Epoch", ylabel=f"Validation {metrics.NAMES[group[0].metric]} (%)")
    if top:
        _enlarge(top[0], group)
        top[0].set(xlabel="Epoch", ylabel=f"{score.get_ylabel()}, enlarged")
    figure.legend(lines, labels, loc="outside upper center", ncols=columns)
    return figure


def _epochs(run: Scores) -> np.ndarray:
    return 1 + np.arange(len(run.val_loss)) * run.curve_stride


def _style(group: list[Sample], number: int) -> dict[str, Any]:
    """Of layers under one recipe the earlier are wider, so that all show where they coincide."""
    later = sum(other.arm.recipe == group[number].arm.recipe for other in group[number + 1 :])
    return {"color": f"C{number}", "linewidth": 1.3 + 1.1 * later}


def _enlarge(axes: Any, group: list[Sample]) -> None:
    """From a little below the lowest peak, of those that are not far behind the highest."""
    peaks = []
    for number, sample in enumerate(group):
        first, *others = runs = list(sample.scores.values())[:MOST_SEEDS]
        colour = f"C{number}"
        axes.plot(_epochs(first), first.val_scores, **_style(group, number))
        for run in others:
            axes.plot(_epochs(run), run.val_scores, colour, linewidth=0.5, alpha=0.5, zorder=1)
        if first.val_score is not None:
            axes.scatter(1 + first.kept_epoch, first.val_score, 22, colour, ec="black", zorder=3)
        peaks += [max(*run.val_scores, run.val_score or 0) for run in runs]
    lowest = min(peak for peak in peaks if peak > max(peaks) - FAR_BEHIND)
    axes.set_ylim(lowest - BELOW_PEAKS, max(peaks) + 0.3)
    axes.grid(axis="y", alpha=0.2)
