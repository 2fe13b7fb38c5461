"""Scores in tables. All the samples of one table have the same metric."""

import numpy as np

from harness.console import plural
from harness.reporting import baseline, verdicts
from harness.reporting import markdown as md
from harness.reporting.contrasts import contrasts
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample
from harness.reporting.verdicts import Origin, Reference, Verdict
from harness.study.records import Study

GAP_HEADS = {
    Origin.CLAIM: "claim",
    Origin.RECIPE: "published",
    Origin.PAPER: "paper",
    Origin.CONTROL: "paper",
}


def score_table(study: Study, group: list[Sample]) -> Rows:
    """The figures that they are held against, the samples, and the constant answer."""
    leading = [found[0] for sample in group if (found := verdicts.references(sample))]
    origins = {reference.origin for reference in leading}
    gap_head = f"Minus {GAP_HEADS[origins.pop()] if len(origins) == 1 else 'figure'} (90%)"
    heads = ["", "Seeds", "Mean ± sd", "95% interval", "Validation", "Epochs", "Against", gap_head]
    heads += ["Verdict", "Note"]

    # One figure has a row of its own. Of several, each stands beside what is held against it.
    has_one_figure = len(set(leading)) == 1
    rows = [_reference_row(leading[0])] if has_one_figure else []
    for sample in group:
        row = {"": sample.label, "Seeds": sample.seeds, "Mean ± sd": sample.figure}
        if sample.scores:
            row |= _details(sample)
        if sample.scores and (references := verdicts.references(sample)):
            verdict = verdicts.judge(sample, references[0])
            row |= {gap_head: _gap(verdict), "Verdict": str(verdict)}
            if not has_one_figure:
                row["Against"] = _against(sample, references[0])
        rows.append(row)
    constant = baseline.figure(study.data, group[0].metric)
    rows.append({"": baseline.row_name(study.data), "Mean ± sd": constant})
    table: Rows = [[row.get(head, "") for head in heads] for row in rows]
    return md.without_empty_columns([[*heads], *table])


def _reference_row(reference: Reference) -> dict[str, str]:
    name = reference.name if reference.origin is Origin.RECIPE else reference.name.capitalize()
    figure = reference.figure
    return {"": name, "Seeds": str(figure.runs or ""), "Mean ± sd": str(figure)}


def _against(sample: Sample, reference: Reference) -> str:
    if reference.origin is Origin.PAPER and sample.departure:
        return "no figure"
    whose = "its own" if reference.origin is Origin.RECIPE else reference.name
    runs = f", {plural(reference.figure.runs, 'run')}" if reference.figure.runs else ""
    return f"{reference.figure} ({whose}{runs})"


def _details(sample: Sample) -> dict[str, str]:
    return {
        "95% interval": sample.interval,
        "Validation": sample.val_figure,
        "Epochs": f"{np.mean([scores.epochs for scores in sample.scores.values()]):.0f}",
        "Note": sample.notes,
    }


def _gap(verdict: Verdict) -> str:
    return md.difference(verdict.gap) if verdict.gap else ""


def published_table(group: list[Sample]) -> Rows:
    """Each published recipe against the paper."""
    heads = ["Recipe", "Its own figure", "Measured", "Validation", "Minus paper (90%)", "Verdict"]
    rows: Rows = [[*heads, "Note", "Source"]]
    for sample in group:
        recipe, paper = sample.arm.recipe, verdicts.paper(sample.study)
        verdict = verdicts.judge(sample, paper) if paper else Verdict()
        own = "none"
        if recipe.published:
            own = str(recipe.published) if recipe.published.sd else f"about {recipe.published}"
        measured = [sample.figure, sample.val_figure, _gap(verdict), str(verdict)]
        rows.append([recipe.label, own, *measured, sample.notes, recipe.source])
    return md.without_empty_columns(rows)


def paired_table(group: list[Sample]) -> Rows:
    """Each arm against the first under its recipe, and each recipe against the first recipe.

    But a uniform control is held against the recipe that it controls.
    """
    group = [sample for sample in group if sample.scores]
    pairs = []
    for sample in group[1:]:
        first = next(other for other in group if other.arm.recipe == sample.arm.recipe)
        base = next((other for other in group if sample.is_control_of(other)), group[0])
        pairs.append((sample, base if first is sample else first))
    rows: Rows = [
        [c.sample.label, c.base.label, *c.cells, c.changed_predictions] for c in contrasts(pairs)
    ]
    if not rows:
        return []
    return [["", "Minus", "Difference (95%)", "p (Holm)", "Predictions that differ"], *rows]
