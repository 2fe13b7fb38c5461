"""The plot of each seed's test score, beside the figure that it is held against."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import median_abs_deviation

from harness.reporting import baseline, metrics, plots, verdicts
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
    near = [value for value in values if value >= cut]
    near += [end for each in _references(group).values() for end in _band(study, each)]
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
            ).set_in_layout(False)
    axes.set_zorder(1)  # so that these labels lie over the main panel


def _references(group: list[Sample]) -> dict[int, Reference]:
    """By row, the figure that it is held against, if one applies."""
    found = {}
    for row, sample in enumerate(group):
        references = verdicts.references(sample)
        if references and not verdicts.inapplicable(sample, references[0]):
            found[row] = references[0]
    return found


def _band(study: Study, reference: Reference) -> tuple[float, float]:
    """The ends of the verdict's margin."""
    return reference.figure.mean - study.margin, reference.figure.mean + study.margin


def _unbeaten(study: Study, group: list[Sample]) -> list[float]:
    """The constant answer's score, if some row does not beat it."""
    score = metrics.constant_score(study.data, group[0].metric)
    return [score] if score is not None and any(s.fails_baseline for s in group) else []


def _draw_figures(axes: Any, study: Study, group: list[Sample]) -> None:
    """Each lies behind only the rows that are held against it."""
    references = _references(group)
    names = dict.fromkeys(f"{each.figure.mean} ({each.name})" for each in references.values())
    which = next(iter(names)) if len(names) == 1 else "the row's published figure"
    label = f"{which}, and the verdict's margin of ±{study.margin}"
    for row, reference in references.items():
        low, high = _band(study, reference)
        (band,) = axes.barh(row, high - low, 1, low, color="C1", alpha=0.18, lw=0, label=label)
        band.sticky_edges.x.clear()  # or the axis would end where the band starts
        axes.vlines(reference.figure.mean, row - 0.5, row + 0.5, color="C1", linewidth=1)
        label = ""


def _draw_seeds(axes: Any, study: Study, group: list[Sample], below: float = math.inf) -> None:
    _draw_figures(axes, study, group)
    for score in _unbeaten(study, group):
        label = f"{baseline.row_name(study.data).lower()}: {score:.2f}"
        axes.axvline(score, color="C3", linestyle=":", label=label)
    for row, sample in enumerate(group):
        dots, mean_label = ("one seed", "mean, 95% interval") if row == 0 else (None, None)
        plots.seed_dots(axes, sample, row, below, label=dots)
        plots.whiskers(axes, sample.mean, row, color="black", label=mean_label)
