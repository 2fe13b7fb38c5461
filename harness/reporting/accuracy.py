"""Scores in tables. All the samples of one table have the same metric."""

import numpy as np

from harness.reporting import baseline, verdicts
from harness.reporting import markdown as md
from harness.reporting.contrasts import contrasts
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample
from harness.reporting.verdicts import Origin, Reference, Verdict
from harness.study.records import Study

GAP_HEADS = {Origin.CLAIM: "claim", Origin.RECIPE: "published", Origin.PAPER: "paper"}


def score_table(study: Study, group: list[Sample]) -> Rows:
    """The figures that they are held against, the samples, and the constant answer."""
    leading = [found[0] for sample in group if (found := verdicts.references(sample))]
    origins = {reference.origin for reference in leading}
    gap_head = f"Minus {GAP_HEADS[origins.pop()] if len(origins) == 1 else 'figure'} (90%)"
    heads = ["", "Seeds", "Mean ± sd", "95% interval", "Validation", "Epochs", gap_head]
    heads += ["Against", "Verdict", "Note"]

    rows = [_reference_row(reference) for reference in dict.fromkeys(leading)]
    for sample in group:
        row = {"": sample.label, "Seeds": sample.seeds, "Mean ± sd": sample.figure}
        if sample.scores:
            row |= _details(sample)
        if sample.scores and (references := verdicts.references(sample)):
            verdict = verdicts.judge(sample, references[0])
            row |= {gap_head: _gap(verdict), "Verdict": str(verdict)}
            row["Against"] = references[0].name if len(set(leading)) > 1 else ""
        rows.append(row)
    rows.append({"": "Majority class", "Mean ± sd": baseline.figure(study.data, group[0].metric)})
    table: Rows = [[row.get(head, "") for head in heads] for row in rows]
    return md.without_empty_columns([[*heads], *table])


def _reference_row(reference: Reference) -> dict[str, str]:
    name = reference.name if reference.origin is Origin.RECIPE else reference.name.capitalize()
    figure = reference.figure
    return {"": name, "Seeds": str(figure.runs or ""), "Mean ± sd": str(figure)}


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
    """Each arm against the first under its recipe; each recipe against the first recipe."""
    group = [sample for sample in group if sample.scores]
    pairs = []
    for sample in group[1:]:
        first = next(other for other in group if other.arm.recipe == sample.arm.recipe)
        pairs.append((sample, group[0] if first is sample else first))
    rows: Rows = [
        [c.sample.label, c.base.label, *c.cells, c.changed_predictions] for c in contrasts(pairs)
    ]
    if not rows:
        return []
    return [["", "Minus", "Difference (95%)", "p (Holm)", "Predictions that differ"], *rows]
