"""The plots of a table, with a panel for each data set."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.reporting import markdown as md
from harness.reporting import metrics, plots
from harness.reporting.table.ranking import Column

PANELS_IN_A_ROW = 2
DASHES = ("-", "--", "-.", ":")  # so that methods differ in print too


def scores(columns: list[Column]) -> Figure:
    names = list(columns[0].methods)
    figure, panels = _panels(columns, 1.0 + 0.32 * len(names))
    for axes, column in zip(panels, columns, strict=True):
        for sample in column.trained:
            row = names.index(sample.label)
            fill = "black" if column.is_leader(sample) else "white"
            plots.seed_dots(axes, sample, row)
            plots.whiskers(axes, sample.mean, row, color="black", markerfacecolor=fill)
        plots.label_rows(axes, names)
        axes.set_xlabel(f"Test {metrics.NAMES[column.metric]} (%)")
    return figure


def budget(columns: list[Column]) -> Figure:
    """The best mean validation score among the first so many trials."""
    figure, panels = _panels(columns, 2.9)
    names, lines = list(columns[0].methods), {}
    for axes, column in zip(panels, columns, strict=True):
        for name, trials in column.trials.items():
            found = np.array([trial.val_score for trial in trials], float)  # None becomes NaN
            number = names.index(name)
            (lines[name],) = axes.step(
                np.arange(1, len(found) + 1),
                np.fmax.accumulate(found),
                where="post",
                color=f"C{number}",
                linestyle=DASHES[number % len(DASHES)],
                marker="o",  # or a gain in the last trial would be a step of no width
                markevery=[-1],
            )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Trials", ylabel=f"Best validation {metrics.NAMES[column.metric]} (%)")
    labels = [f" {md.shortened(name, 30)}" for name in lines]  # a leading _ would hide a label
    most = 6 if max(map(len, labels)) < 12 else 3
    figure.legend(lines.values(), labels, loc="outside upper center", ncols=most)
    return figure


def _panels(columns: list[Column], height: float) -> tuple[Figure, list[Any]]:
    across = min(len(columns), PANELS_IN_A_ROW)
    down = math.ceil(len(columns) / across)
    figure = Figure(figsize=(7.5, 0.3 + height * down))
    panels = [
        figure.add_subplot(down, across, number, title=md.shortened(column.title, 40))
        for number, column in enumerate(columns, 1)
    ]
    return figure, panels
