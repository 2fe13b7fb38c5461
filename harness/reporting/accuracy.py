"""Test accuracy in tables, and in a sentence."""

import numpy as np

from harness.console import plural
from harness.reporting import baseline
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample, contrasts
from harness.study.records import Study
from impls import BUILT_IN

REPRODUCED = "Is the paper reproduced?"
NEAR = 0.25  # points; layers whose means are this close share a sentence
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
        ["", "Seeds", "Mean ± sd", "95% interval", "Epochs", "Minus paper (90%)", "Verdict", "Note"]
    ]
    if study.paper:
        rows.append(["The paper", study.paper.runs, paper_figure(study), "", "", "", "", ""])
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
                verdict if study.paper else "",
                sample.notes,
            ]
        )
    rows.append(["Majority class", "", baseline.figure(study.data), "", "", "", "", ""])
    return md.without_empty_columns(rows)


def published_table(group: list[Sample]) -> Rows:
    rows: Rows = [
        ["Recipe", "Its own figure", "Measured", "Minus paper (90%)", "Verdict", "Note", "Source"]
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
                sample.notes,
                recipe.source,
            ]
        )
    return md.without_empty_columns(rows)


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


def answers(study: Study, group: list[Sample]) -> dict[str, str]:
    """Only the paper's model is asked whether it reproduces the paper."""
    trained = [sample for sample in group if sample.scores]
    if not trained:
        reason = "no run finished" if "accuracy" in study.stages else "accuracy was not run"
        question = "How accurate is it?" if all(s.departure for s in group) else REPRODUCED
        return {question: f"Not known: {reason}."}
    gats = [sample for sample in trained if not sample.departure]
    others = [sample for sample in trained if sample.departure]
    found = {}
    if gats:
        found[REPRODUCED] = [_lead(study, gats, others), *_sentences(gats)]
    if others:
        found["How accurate are the others?" if gats else "How accurate is it?"] = _sentences(
            others
        )
    next(iter(found.values())).append(baseline.sentence(study.data))
    return {question: " ".join(sentences) for question, sentences in found.items()}


def _lead(study: Study, gats: list[Sample], others: list[Sample]) -> str:
    if not study.paper:
        return "No verdict: the paper has no figure for this data and split."
    verdicts = {_verdict(sample) for sample in gats}
    lead = "It depends." if len(verdicts) > 1 else LEADS[_verdict(gats[0])]
    wrong = {sample.arm.impl: None for sample in others if sample.wrong}
    unknown = {s.arm.impl: None for s in gats if not s.findings and s.arm.impl not in BUILT_IN}
    if verdicts == {"reproduced"} and unknown:
        lead = f"In accuracy only: no check shows {md.listing(unknown)} to be the paper's layer."
    elif verdicts == {"reproduced"} and wrong:
        lead = f"Not by {md.listing(wrong)}, but by the rest."
    return f"{lead} The paper reports {paper_figure(study)}%."


def _verdict(sample: Sample) -> str:
    return sample.verdict[0].partition(":")[0]


def _sentences(group: list[Sample]) -> list[str]:
    clusters: list[list[Sample]] = []
    for sample in group:
        if cluster := next((each for each in clusters if _alike(each[0], sample)), None):
            cluster.append(sample)
        else:
            clusters.append([sample])
    return [_sentence(*cluster) for cluster in clusters]


def _alike(a: Sample, b: Sample) -> bool:
    traits = [(s.arm.recipe.label, _verdict(s), s.departure, len(s.scores)) for s in (a, b)]
    return traits[0] == traits[1] and abs(a.summary.mean - b.summary.mean) <= NEAR


def _sentence(first: Sample, *others: Sample) -> str:
    words = f"With the recipe {first.arm.recipe.label}, {first.arm.impl} scores {first.figure}%"
    words += f" over {plural(len(first.scores), 'seed')}"
    if missing := first.study.seeds - len(first.scores):
        words += f" ({missing} missing)"
    if first.departure:
        words += f" ({first.departure})"
    elif first.study.paper:
        words += f" ({first.verdict[0].replace('none:', 'no verdict:')})"
    if not others:
        return f"{words}."
    spread = max(abs(other.summary.mean - first.summary.mean) for other in others)
    nearness = f"within {spread:.2f} of that" if spread > 0.005 else "the same"
    names = md.listing(other.arm.impl for other in others)
    return f"{words}; {names} {'score' if others[1:] else 'scores'} {nearness}."
