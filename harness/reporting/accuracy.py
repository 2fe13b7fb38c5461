"""Test accuracy in tables, and in a sentence."""

import numpy as np

from harness.console import plural
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample, contrasts
from harness.study.records import Study

LEADS = {
    "reproduced": "Yes.",
    "differs": "No.",
    "inconclusive": "Not settled.",
    "none": "No verdict.",
}


def paper_figure(study: Study) -> str:
    return f"{study.paper.mean} ± {study.paper.sd}" if study.paper else ""


def accuracy_table(study: Study, group: list[Sample]) -> Rows:
    rows: Rows = [
        ["", "Seeds", "Mean ± sd", "95% interval", "Epochs", "Minus paper (90%)", "Verdict"]
    ]
    if study.paper:
        rows.append(["The paper", study.paper.runs, paper_figure(study), "", "", "", ""])
    for sample in group:
        verdict, gap = sample.verdict
        interval = epochs = ""
        if sample.scores:
            mean = sample.mean
            interval = f"{mean.low:.2f} to {mean.high:.2f}" if len(sample.scores) > 1 else ""
            epochs = f"{np.mean([scores.epochs for scores in sample.scores.values()]):.0f}"
        rows.append(
            [
                sample.label,
                sample.seeds,
                sample.figure,
                interval,
                epochs,
                md.difference(gap) if gap else "",
                verdict,
            ]
        )
    return rows if study.paper else [row[:5] for row in rows]


def published_table(group: list[Sample]) -> Rows:
    rows: Rows = [
        ["Recipe", "Its own figure", "Measured", "Minus paper (90%)", "Verdict", "Source"]
    ]
    for sample in group:
        recipe, (verdict, gap) = sample.arm.recipe, sample.verdict
        own = recipe.published
        figure = "none" if not own else f"{own.mean} ± {own.sd}" if own.sd else f"about {own.mean}"
        rows.append(
            [
                recipe.label,
                figure,
                sample.figure,
                md.difference(gap) if gap else "",
                verdict,
                recipe.source,
            ]
        )
    return rows


def paired_table(group: list[Sample]) -> Rows:
    """Each arm against the first under its recipe; each recipe against the first recipe."""
    group = [sample for sample in group if sample.scores]
    pairs = []
    for sample in group[1:]:
        first = next(other for other in group if other.arm.recipe == sample.arm.recipe)
        pairs.append((sample, group[0] if first is sample else first))
    rows: Rows = [
        [c.sample.label, c.base.label, *c.cells, c.changed_predictions] for c in contrasts(pairs)
    ]
    return (
        [["", "Minus", "Difference (95%)", "p (Holm)", "Predictions that differ"], *rows]
        if rows
        else []
    )


def answer(study: Study, group: list[Sample]) -> str:
    """Is the paper reproduced?"""
    alike: dict[tuple[str, str], list[Sample]] = {}
    for sample in group:
        if sample.scores:
            verdict = sample.verdict[0].partition(":")[0]
            alike.setdefault((sample.arm.recipe.label, verdict), []).append(sample)
    if not alike:
        reason = "no run finished" if "accuracy" in study.stages else "accuracy was not run"
        return f"Not known: {reason}."
    sentences = [_sentence(*layers) for layers in alike.values()]
    if not study.paper:
        lead = "No verdict: the paper has no figure for this data and split."
    else:
        verdict, *others = {verdict for _, verdict in alike}
        lead = "It depends." if others else LEADS[verdict]
        lead += f" The paper reports {paper_figure(study)}%."
    return " ".join([lead, *sentences])


def _sentence(first: Sample, *others: Sample) -> str:
    """For layers with one recipe and one verdict."""
    words = f"With the recipe {first.arm.recipe.label}, {first.arm.impl} scores {first.figure}%"
    words += f" over {plural(len(first.scores), 'seed')}"
    if missing := first.study.seeds - len(first.scores):
        words += f" ({missing} missing)"
    if first.study.paper:
        words += f" ({first.verdict[0].replace('none:', 'no verdict:')})"
    if not others:
        return f"{words}."
    spread = max(abs(other.summary.mean - first.summary.mean) for other in others)
    nearness = f"within {spread:.2f} of that" if spread > 0.005 else "the same"
    names = md.listing(other.arm.impl for other in others)
    return f"{words}; {names} {'score' if others[1:] else 'scores'} {nearness}."
