"""Plots, as bytes that depend on the data alone."""

import io
import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from harness.reporting import markdown as md
from harness.reporting import timing
from harness.reporting.samples import Sample
from harness.reporting.statistics import Estimate
from harness.timing.plan import MEASURES, Measurement

P = ParamSpec("P")
GOLDEN_RATIO = 0.618  # its multiples spread evenly, modulo 1
STYLE = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
# No date or version, so that the same results give the same bytes.
METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"Creator": None, "Producer": None, "CreationDate": None},
}


def image(draw: Callable[[], Figure], file_format: str) -> bytes:
    with matplotlib.style.context(["default", "tableau-colorblind10", STYLE]):
        content = io.BytesIO()
        draw().savefig(content, format=file_format, dpi=110, metadata=METADATA[file_format])
    return content.getvalue()


def png(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> bytes:
        return image(partial(draw, *args, **kwargs), "png")

    return render


def log_scale(axis: Any, label: Callable[[float], str] = "{:,g}".format) -> None:
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    axis.set_major_formatter(lambda value, _: label(value))
    axis.set_minor_formatter(NullFormatter())


def label_rows(axes: Any, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [md.shortened(label, 50) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)


def whiskers(axes: Any, found: Estimate, row: float, **style: Any) -> None:
    reach = (
        None if math.isnan(found.low) else [[found.value - found.low], [found.high - found.value]]
    )
    axes.errorbar(found.value, row, xerr=reach, fmt="o", capsize=3, markersize=4, **style)


def seed_dots(axes: Any, sample: Sample, row: int, below: float = math.inf, **style: Any) -> None:
    """Each seed has its own height within the row, so that equal scores do not hide each other."""
    scores = np.array(sample.test_scores)
    heights = row + (np.array(list(sample.scores)) * GOLDEN_RATIO % 1 - 0.5) * 0.6
    shown = scores < below
    axes.scatter(scores[shown], heights[shown], 9, "C0", alpha=0.45, lw=0, **style)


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
        axes.margins(x=0.22)
        axes.grid(axis="y", alpha=0.2)
    label_rows(panels[0], impls)
    return figure


@png
def effects(labels: list[str], series: dict[str, list[Estimate | None]], title: str) -> Figure:
    figure = Figure(figsize=(7.5, 1.3 + 0.4 * len(labels)))
    axes = figure.subplots()
    axes.axvline(0, color="grey", linewidth=1)
    for number, (name, estimates) in enumerate(series.items()):
        shift = 0.25 * (number - (len(series) - 1) / 2)
        for count, (row, found) in enumerate((r, e) for r, e in enumerate(estimates) if e):
            whiskers(axes, found, row + shift, color=f"C{number}", label=None if count else name)
    label_rows(axes, labels)
    axes.set_xlabel(title)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
