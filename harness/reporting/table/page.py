"""The report of `harness.table`, put together."""

from functools import partial

from harness.agreement.findings import Findings
from harness.console import plural
from harness.reporting import data_section, plots
from harness.reporting.page import Page
from harness.reporting.table import answers, figures, latex, sheets, tables
from harness.reporting.table.ranking import Column, columns
from harness.study.enums import Status
from harness.study.store import Results
from impls import BUILT_IN


def page(results: Results) -> Page:
    group = columns(results)
    budget = max(len(arm.candidates) for arm in results.study.arms)
    overview, caption = tables.overview(group), _caption(budget, results.study.seeds)
    files = {
        "trials.csv": sheets.trials_csv(group),
        "table.tex": latex.document(overview, caption),
    }
    drawings = {}
    if any(column.trained for column in group):
        drawings["scores"] = figures.scores
    if budget > 1:
        drawings["budget"] = figures.budget
    for name, draw in drawings.items():
        for ending in ("png", "pdf"):
            files[f"{name}.{ending}"] = plots.image(partial(draw, group), ending)

    checked = group[0].methods.values()  # each is checked once, on the first data set
    answered = answers.answers(group)
    parts = {
        "answers": answered,
        "budget": budget,
        "overview": overview,
        "caption": caption,
        "drawn": list(drawings),
        "failed": {s.label: _faults(s.findings) for s in checked if s.findings and s.wrong},
        "notes": {
            s.label: " ".join(s.findings.notes)
            for s in checked
            if s.findings and s.findings.notes and s.arm.impl not in BUILT_IN
        },
        "sections": [_section(column) for column in group],
        "spaces": tables.spaces(group) if budget > 1 else [],
    }
    methods, data_sets = plural(len(group[0].methods), "method"), plural(len(group), "data set")
    title = f"{methods} on {data_section.name(group[0].data) if len(group) == 1 else data_sets}"
    summary = {question: " ".join(words) for question, words in answered.items()}
    return Page(title, summary, parts, files=files)


def _faults(findings: Findings) -> list[str]:
    if findings.problem:
        return [f"The check did not finish: {findings.problem}."]
    return [f"{rung.name.capitalize()}: {rung.detail}." for rung in findings.failures]


def _caption(budget: int, seeds: int) -> str:
    words = f"Test scores in percent, as mean ± sd over {plural(seeds, 'seed')}."
    if budget > 1:
        words += f" Each method is tuned on validation data, with {budget} trials."
    else:
        words += " No method is tuned."
    if seeds > 1:
        words += (
            " Bold marks the best, and whatever cannot be told from it "
            "(paired t-tests at 5%, with Holm's correction)."
        )
    return words


def _section(column: Column) -> dict[str, object]:
    recipes = [sample.arm.first_recipe for sample in column.methods.values()]
    diverged = {
        name: count
        for name, trials in column.trials.items()
        if (count := sum(t.failure.status is Status.diverged for t in trials if t.failure))
    }
    return {
        "name": data_section.name(column.data),
        "differences": tables.differences(column) if column.trained else [],
        "uncertainty": answers.uncertainty(column),
        "published": tables.published(column),
        "chosen": tables.chosen(column),
        "diverged": diverged,
        "costs": tables.costs(column),
        "data": data_section.table(column.data),
        "about_data": data_section.notes(column.data, recipes),
    }
