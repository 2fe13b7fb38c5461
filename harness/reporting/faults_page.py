"""The report of `harness.faults`: which broken layers would still reproduce the paper?"""

from harness.adapters.specs import FAULT_PREFIX
from harness.reporting import baseline, data_section, metrics, seeds_plot, symptoms, verdicts
from harness.reporting import markdown as md
from harness.reporting.contrasts import Contrast, contrasts
from harness.reporting.markdown import Rows
from harness.reporting.page import Page
from harness.reporting.samples import Sample, samples
from harness.reporting.statistics import Equivalence
from harness.study.store import Results

EARLY_EPOCHS = 100  # after these, float32 rounding alone often parts two runs


def page(results: Results) -> Page:
    study, title = results.study, f"Known faults on {data_section.name(results.study.data)}"
    right, *broken = samples(results)
    right.label = f"right ({right.arm.impl})"
    for sample in broken:
        sample.label = sample.arm.impl.removeprefix(FAULT_PREFIX)
    first = baseline.first_answer(study.data, [right])
    limits = data_section.caveat(study.data) | baseline.limits(study.data, [right])
    about = data_section.notes(study.data, [right.arm.recipe])
    question = f"Does {metrics.NAMES[right.metric]} show faults?"
    if not (tested := contrasts([(sample, right) for sample in broken])):
        unknown = {question: "Not known: too few runs finished."}
        return Page(title, first | unknown | limits, about_data=about)

    tested.sort(key=lambda contrast: -contrast.estimate.value)
    dormant, active = [], []
    for contrast in tested:
        if _never_triggered(contrast.sample, right):
            dormant.append(contrast)
        else:
            active.append(contrast)

    answers = {question: _costs(right, active, dormant)}
    if verdicts.leading(right).outcome and active:
        passing = [verdicts.leading(c.sample).outcome for c in active].count(Equivalence.REPRODUCED)
        answers["Would a broken layer reproduce the paper?"] = (
            f"{passing} of the {len(active)} that are triggered get the verdict 'reproduced' "
            f"against {study.paper}%."
        )
    parts = {
        "metric": metrics.NAMES[right.metric],
        "faults": _table(right, active),
        "dormant": _dormant_table(dormant) if dormant else [],
    }
    image = seeds_plot.seeds(study, [right, *(contrast.sample for contrast in active)])
    return Page(title, first | answers | limits, parts, {"seeds": image}, about)


def _never_triggered(fault: Sample, right: Sample) -> bool:
    """Whether it trains as the right layer does: on most seeds at first, and on some to the end."""
    if len(fault.scores) < len(fault.runs):
        return False
    if fault.label == "reversed-edges" and not fault.study.directed:
        return True  # the graph is its own reverse; the curves part only as masks change places
    pairs = [(run, right.scores[seed]) for seed, run in fault.shared_with(right).scores.items()]
    early = sum(symptoms.coincide(*pair, until=EARLY_EPOCHS) for pair in pairs)
    return early > len(pairs) / 2 and any(symptoms.coincide(*pair) for pair in pairs)


def _costs(right: Sample, active: list[Contrast], dormant: list[Contrast]) -> str:
    costly = [c.sample.label for c in active if c.significant and c.estimate.value < 0]
    words = f"{len(costly)} of the {len(active)} that this data triggers lower it significantly"
    words += f": {md.listing(costly)}." if costly else "."
    if dormant:
        names = md.listing(c.sample.label for c in dormant)
        words += f" Never triggered here, and so not counted: {names}."
    words += f" The right layer scores {metrics.percent(right.figure, right.metric)}."
    return f"{words} {baseline.sentence(right.study.data, right.metric)}"


def _table(right: Sample, group: list[Contrast]) -> Rows:
    heads = ["Layer", "Seeds", "Mean ± sd", "Validation", "Minus right (95%)", "p (Holm)"]
    rows: Rows = [[*heads, "Verdict", "Note"]]
    for sample, cells in [(right, ["", ""]), *((c.sample, c.cells) for c in group)]:
        verdict = str(verdicts.leading(sample)) if sample.study.paper else ""
        scores = [sample.figure, sample.val_figure]
        rows.append([sample.label, sample.seeds, *scores, *cells, verdict, sample.notes])
    return md.without_empty_columns(rows)


def _dormant_table(group: list[Contrast]) -> Rows:
    rows: Rows = [["Layer", "Seeds", "Mean ± sd", "Minus right (95%)"]]
    return rows + [[c.sample.label, c.sample.seeds, c.sample.figure, c.cells[0]] for c in group]
