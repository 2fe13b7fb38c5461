"""The plot of each seed's test score, beside the figure that it is held against."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import median_abs_deviation

from harness.reporting import metrics, plots, verdicts
from harness.reporting.samples import Sample
from harness.reporting.verdicts import Reference
from harness.study.records import Study

OUTLYING_POINTS, OUTLYING_SDS = 5, 4  # below the best mean; both must be passed


@plots.png
def seeds(study: Study, group: list[Sample]) -> Figure:
    """Outliers go to a narrow panel on the left, which has a scale of its own."""
    figure = Figure(figsize=(7.5, 1.5 + 0.38 * len(group)))
    low, high = _main_range(study, group)
    lowest = min(min(sample.test_scores) for sample in group)
    if lowest < low:
        left, main = figure.subplots(1, 2, sharey=True, width_ratios=(1, 3))
        _draw_seeds(left, study, group, below=low)
        _frame_outliers(left, group, lowest, low)
        main.set_xlim(low, high)
        main.tick_params(left=False)
        main.spines["left"].set_linestyle((0, (4, 4)))
    else:
        main = figure.subplots()
    _draw_seeds(main, study, group)
    plots.label_rows(main, [sample.label for sample in group])
    main.set_xlabel(f"Test {metrics.NAMES[group[0].metric]} (%)")
    figure.legend(*main.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _main_range(study: Study, group: list[Sample]) -> tuple[float, float]:
    """It leaves out what lies far below the best row, if that would take most of the width."""
    best = max(group, key=lambda sample: sample.summary.mean)
    spread = median_abs_deviation(best.test_scores, scale="normal")
    cut = np.median(best.test_scores) - max(OUTLYING_POINTS, OUTLYING_SDS * spread)
    values = [value for sample in group for value in sample.test_scores]
    near = [value for value in values if value >= cut] + _band(study, group)
    for sample in group:
        if len(sample.scores) > 1 and np.median(sample.test_scores) >= cut:
            near += [sample.mean.low, sample.mean.high]
    low, high = min(near), max(near + _unbeaten(study, group))
    if low - min(values) <= max(OUTLYING_POINTS, high - low):
        low = min(low, *values)
    pad = max(0.05 * (high - low), 0.1)
    return low - pad, high + pad


def _frame_outliers(axes: Any, group: list[Sample], lowest: float, edge: float) -> None:
    axes.set_xlim(lowest - 0.1 * (edge - lowest), edge)
    axes.set_xlabel("Outliers, on a coarser scale")
    axes.set_facecolor("0.96")
    for row, sample in enumerate(group):
        if sample.summary.mean < edge:
            axes.annotate(
                f"mean {sample.figure}",
                (1, row),
                (14, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                va="center",
                size=8,
                backgroundcolor="white",
            ).set_in_layout(False)
    axes.set_zorder(1)  # so that these labels lie over the main panel


def _reference(group: list[Sample]) -> Reference | None:
    """The first figure that applies to some row."""
    for sample in group:
        for reference in verdicts.references(sample):
            if not verdicts.inapplicable(sample, reference):
                return reference
    return None


def _band(study: Study, group: list[Sample]) -> list[float]:
    """The ends of the verdict's margin, if any row is held against a figure."""
    if not (reference := _reference(group)):
        return []
    return [reference.figure.mean - study.margin, reference.figure.mean + study.margin]


def _unbeaten(study: Study, group: list[Sample]) -> list[float]:
    """The majority-class baseline, if some row does not beat it."""
    score = metrics.constant_score(study.data, group[0].metric)
    return [score] if score is not None and any(s.fails_baseline for s in group) else []


def _draw_seeds(axes: Any, study: Study, group: list[Sample], below: float = math.inf) -> None:
    if reference := _reference(group):
        mean = reference.figure.mean
        label = f"{mean} ({reference.name}), and the verdict's margin of ±{study.margin}"
        axes.axvspan(*_band(study, group), color="C1", alpha=0.18, linewidth=0, label=label)
        axes.axvline(mean, color="C1", linewidth=1)
    for score in _unbeaten(study, group):
        axes.axvline(score, color="C3", linestyle=":", label=f"majority class: {score:.2f}")
    for row, sample in enumerate(group):
        dots, mean_label = ("one seed", "mean, 95% interval") if row == 0 else (None, None)
        plots.seed_dots(axes, sample, row, below, label=dots)
        plots.whiskers(axes, sample.mean, row, color="black", label=mean_label)
