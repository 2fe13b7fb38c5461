"""Plots, as PNG bytes that depend on the data alone."""

import io
import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from scipy.stats import median_abs_deviation

from harness.reporting import markdown as md
from harness.reporting import timing
from harness.reporting.samples import Sample
from harness.reporting.statistics import Estimate
from harness.study.records import Study
from harness.timing.plan import MEASURES, Measurement

P = ParamSpec("P")
OUTLYING_POINTS, OUTLYING_SDS = 5, 4  # below the best mean; both must be passed
STYLE = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
}


def png(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> bytes:
        with matplotlib.style.context(["default", "tableau-colorblind10", STYLE]):
            image = io.BytesIO()
            draw(*args, **kwargs).savefig(image, format="png", dpi=110, metadata={"Software": None})
        return image.getvalue()

    return render


def log_scale(axis: Any, label: Callable[[float], str] = "{:,g}".format) -> None:
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_formatter(lambda value, _: label(value))
    axis.set_minor_formatter(NullFormatter())


def _rows(axes: Any, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [md.shortened(label, 50) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)


def _whiskers(axes: Any, found: Estimate, row: float, **style: Any) -> None:
    reach = (
        None if math.isnan(found.low) else [[found.value - found.low], [found.high - found.value]]
    )
    axes.errorbar(found.value, row, xerr=reach, fmt="o", capsize=3, markersize=4, **style)


@png
def seeds(study: Study, group: list[Sample]) -> Figure:
    """Outliers go to a narrow panel on the left, which has a scale of its own."""
    figure = Figure(figsize=(7.5, 1.5 + 0.38 * len(group)))
    low, high = _main_range(study, group)
    lowest = min(min(sample.accuracies) for sample in group)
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
    _rows(main, [sample.label for sample in group])
    main.set_xlabel("Test accuracy (%)")
    figure.legend(*main.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _main_range(study: Study, group: list[Sample]) -> tuple[float, float]:
    """It leaves out what lies far below the best row, if that would take most of the width."""
    best = max(group, key=lambda sample: sample.summary.mean)
    spread = median_abs_deviation(best.accuracies, scale="normal")
    cut = np.median(best.accuracies) - max(OUTLYING_POINTS, OUTLYING_SDS * spread)
    values = [value for sample in group for value in sample.accuracies]
    near = [value for value in values if value >= cut] + _band(study, group)
    for sample in group:
        if len(sample.scores) > 1 and np.median(sample.accuracies) >= cut:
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


def _band(study: Study, group: list[Sample]) -> list[float]:
    """The ends of the verdict's margin, if any row is held against the paper."""
    if not study.paper or all(sample.departure for sample in group):
        return []
    return [study.paper.mean - study.margin, study.paper.mean + study.margin]


def _unbeaten(study: Study, group: list[Sample]) -> list[float]:
    """The majority-class baseline, if some row does not beat it."""
    if "majority" in study.data and any(sample.fails_baseline for sample in group):
        return [study.data["majority"]["accuracy"]]
    return []


def _draw_seeds(axes: Any, study: Study, group: list[Sample], below: float = math.inf) -> None:
    if band := _band(study, group):
        paper = sum(band) / 2
        label = f"the paper's {paper:.1f}, and the verdict's margin of ±{study.margin}"
        axes.axvspan(*band, color="C1", alpha=0.18, linewidth=0, label=label)
        axes.axvline(paper, color="C1", linewidth=1)
    for score in _unbeaten(study, group):
        axes.axvline(score, color="C3", linestyle=":", label=f"majority class: {score:.2f}")
    for row, sample in enumerate(group):
        values = np.array(sample.accuracies)
        heights = row + (np.array(list(sample.scores)) * 0.618 % 1 - 0.5) * 0.6
        shown, first = values < below, row == 0
        axes.scatter(
            values[shown], heights[shown], 9, "C0", alpha=0.45, lw=0, label="one seed" * first
        )
        _whiskers(axes, sample.mean, row, color="black", label="mean, 95% interval" * first)


@png
def curves(group: list[Sample]) -> Figure:
    figure = Figure(figsize=(7.5, 3.3))
    loss, accuracy = figure.subplots(1, 2)
    lines = []
    for number, sample in enumerate(group):
        scores = next(iter(sample.scores.values()))
        epochs = np.arange(len(scores.val_loss)) * scores.curve_stride
        # Earlier lines are wider, so that all stay visible where they coincide.
        style = {
            "linewidth": 1 + 4 * (len(group) - 1 - number) / len(group),
            "marker": "o" * (len(epochs) == 1),
        }
        lines += loss.plot(epochs, scores.val_loss, **style)
        accuracy.plot(epochs, scores.val_scores, **style)
    loss.set(xlabel="Epoch", ylabel="Validation loss")
    accuracy.set(xlabel="Epoch", ylabel="Validation accuracy (%)")
    labels = [f" {sample.label}" for sample in group]  # a leading _ would hide a label
    figure.legend(
        lines, labels, loc="outside upper center", ncols=5 if max(map(len, labels)) < 14 else 3
    )
    return figure


@png
def times(session: list[Measurement]) -> Figure:
    impls = list(dict.fromkeys(m.impl for m in session))
    figure = Figure(figsize=(9, 1.2 + 0.3 * len(impls)))
    panels = figure.subplots(1, len(MEASURES), sharey=True, sharex=True)
    for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
        for impl, measurement in timing.timed(session, measure).items():
            row, typical = impls.index(impl), timing.typical(measurement)
            axes.scatter(
                np.array(timing.rounds(measurement)) * 1000,
                [row] * len(measurement.samples),
                14,
                "C0",
                alpha=0.5,
            )
            axes.annotate(
                md.seconds(typical),
                (typical * 1000, row),
                (0, 5),
                textcoords="offset points",
                ha="center",
                size=7,
            )
        log_scale(axes.xaxis)
        axes.set(title=title, xlabel="ms; a dot per round")
        axes.margins(x=0.15)
        axes.grid(axis="y", alpha=0.2)
    _rows(panels[0], impls)
    return figure


@png
def effects(labels: list[str], series: dict[str, list[Estimate | None]], title: str) -> Figure:
    figure = Figure(figsize=(7.5, 1.3 + 0.4 * len(labels)))
    axes = figure.subplots()
    axes.axvline(0, color="grey", linewidth=1)
    for number, (name, estimates) in enumerate(series.items()):
        shift = 0.25 * (number - (len(series) - 1) / 2)
        for count, (row, found) in enumerate((r, e) for r, e in enumerate(estimates) if e):
            _whiskers(axes, found, row + shift, color=f"C{number}", label=name * (count == 0))
    _rows(axes, labels)
    axes.set_xlabel(title)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
