"""A trained run's attention: as a table, against uniform attention, and around one node."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import entr

from harness.reporting import baseline, data_section, metrics, plots, symptoms
from harness.reporting.page import Page, csv_bytes
from harness.study.records import Scores
from harness.training.recipe import Recipe

TYPICAL_DEGREE, MOST_NEIGHBOURS = 10, 40


def relative_entropy(target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each node with a neighbour and each head: 1 for uniform attention, 0 for one edge."""
    degree = np.bincount(target)
    entropy = np.stack([np.bincount(target, entr(head)) for head in weights.T], axis=1)
    return entropy[degree > 1] / np.log(degree[degree > 1])[:, None]


def build(
    title: str,
    ids: list[str],
    node: str | None,
    scores: Scores,
    edges: np.ndarray,
    layers: list[np.ndarray],
) -> tuple[Page, dict[str, bytes]]:
    """The page, and the CSV file. Each of `layers` is [edges, heads]."""
    source, target = edges
    # Each is a column of `weights`: [edges, all layers' heads].
    heads = [(depth, head) for depth, layer in enumerate(layers) for head in range(layer.shape[1])]
    weights = np.hstack(layers)

    centre = ids.index(node) if node else np.abs(np.bincount(target) - TYPICAL_DEGREE).argmin()
    around = np.flatnonzero(target == centre)
    around = around[np.argsort(-weights[around].mean(1), kind="stable")][:MOST_NEIGHBOURS]
    neighbours = [f"{ids[j]} (itself)" if j == centre else ids[j] for j in source[around]]
    columns = [f"{depth + 1}.{head}" for depth, head in heads]
    images = {"neighbourhood": _neighbourhood(ids[centre], neighbours, columns, weights[around])}

    answer = "No node has a neighbour."
    if len(source) > len(ids):
        entropies = [relative_entropy(target, layer) for layer in layers]
        images["entropy"] = _entropy(entropies)
        shares = ", ".join(f"{e.mean():.2%} in layer {n}" for n, e in enumerate(entropies, 1))
        answer = f"Its entropy is, on average, this share of uniform attention's: {shares}."
    test = metrics.percent(f"{scores.test_score:.1f}", scores.metric)
    answer += f" The run scores {test}, and {scores.val_score:.1f}% on the validation nodes."
    answers = {"How far is attention from uniform?": answer}
    return Page(title, answers, {}, images), {"attention.csv": _csv(ids, edges, heads, weights)}


def _csv(
    ids: list[str], edges: np.ndarray, heads: list[tuple[int, int]], weights: np.ndarray
) -> bytes:
    """Every head has the same edges, so their rows are written once, as a template."""
    names = [name.replace("%", "%%") for name in ids]
    source, target = (pd.Categorical.from_codes(ends, names) for ends in edges)
    numbers = {"weight": "%.9g", "layer": "%d", "head": "%d"}  # nine digits give a float32 back
    text = csv_bytes(pd.DataFrame({"source": source, "target": target} | numbers))
    header, newline, template = text.partition(b"\n")
    parts = [header, newline]
    for (depth, head), column in zip(heads, weights.T, strict=True):
        values = [0, depth + 1, head] * len(column)
        values[::3] = column.tolist()
        parts.append(template % tuple(values))
    return b"".join(parts)


def with_baseline(
    page: Page, data: metrics.Facts, recipe: Recipe, score: float, val_loss: Sequence[float]
) -> Page:
    """The page, with what every report of scores says. `val_loss` has a value for each epoch."""
    answers, metric = {}, metrics.in_force(recipe.settings.metric, data)
    if not metrics.beats_constant(score, data, metric):
        unbeaten = baseline.unbeaten(data, metric, {"This run": f"{score:.2f}"})
        answers[baseline.LEARNS] = f"No. {unbeaten}"
    answers |= page.answers
    limits = baseline.untrained(data)
    if symptoms.cut_short(val_loss, 1, len(val_loss), recipe.settings.max_epochs):
        limits.append(baseline.capped(1, 1))
    if limits:
        answers[baseline.LIMITS] = " ".join(limits)
    return replace(page, answers=answers, about_data=data_section.notes(data, [recipe]))


@plots.png
def _entropy(entropies: list[np.ndarray]) -> Figure:
    figure = Figure(figsize=(7.5, 3.2))
    axes = figure.subplots()
    bins = np.linspace(min(0.99, *(entropy.min() for entropy in entropies)), 1, 60).tolist()
    for number, entropy in enumerate(entropies, 1):
        axes.hist(entropy.ravel().clip(max=1), bins, histtype="step", label=f"layer {number}")
    axes.axvline(1, color="black", linestyle="--", linewidth=1, label="uniform attention")
    plots.log_scale(axes.yaxis)
    axes.set(xlabel="Entropy over that of uniform attention", ylabel="Nodes × heads")
    axes.legend(loc="upper left")
    return figure


@plots.png
def _neighbourhood(
    node: str, neighbours: list[str], heads: list[str], weights: np.ndarray
) -> Figure:
    figure = Figure(figsize=(max(6, 2.5 + 0.5 * min(len(heads), 32)), 1.5 + 0.28 * len(neighbours)))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(weights, cmap="Blues", vmin=0, aspect="auto"), label="Attention")
    for (row, column), weight in np.ndenumerate(weights[:, :32]):
        colour = "white" if weight > 0.6 * weights.max() else "black"
        axes.text(column, row, f"{weight:.3f}", ha="center", va="center", size=7, color=colour)
    axes.set_xticks(range(len(heads)), heads)
    axes.set_yticks(range(len(neighbours)), neighbours)
    axes.set(title=f"What node {node} attends to", xlabel="Layer.head", ylabel="Source")
    return figure
