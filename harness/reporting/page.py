"""What each kind of report hands to its template, and the parts that all kinds share."""

import io
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from harness.console import plural
from harness.reporting import agreement, metrics, timing, trials
from harness.reporting import markdown as md
from harness.reporting.labels import recipe_label
from harness.reporting.samples import distinct, samples
from harness.study.enums import Stage, Status
from harness.study.records import Scores
from harness.study.store import Results
from harness.timing.plan import WHOLE_EPOCH

RUN_COLUMNS = (
    "dataset split recipe changes impl seed status test_accuracy epochs train_seconds detail "
    "metric val_score test_score"
)


@dataclass
class Page:
    title: str
    answers: dict[str, str]  # the first screen, and the terminal's summary: question to answer
    parts: dict[str, Any] = field(default_factory=dict)
    plots: dict[str, bytes] = field(default_factory=dict)
    about_data: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # any others, by name


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{value}" if formula and not value[1:].replace(".", "", 1).isdigit() else value

    words = frame.select_dtypes(exclude="number").map(inert)
    buffer = io.BytesIO()
    frame.assign(**words).to_csv(buffer, index=False, lineterminator="\n")
    return buffer.getvalue()


def runs_csv(results: Results) -> bytes:
    study, rows = results.study, []
    for sample in distinct(samples(results)):
        arm = sample.arm
        for seed in range(study.seeds) if Stage.accuracy in study.stages else sample.runs:
            run = sample.runs.get(seed)
            row = {
                "dataset": sample.study.data["name"],
                "split": sample.study.data["split"],
                "recipe": arm.recipe.name,
                "changes": " ".join(arm.recipe.changes),
                "impl": arm.impl,
                "method": arm.method,
                "seed": seed,
                "status": run.status if run else "not run",
                "detail": run.detail if run else arm.not_run or "the command was stopped",
            }
            rows.append(row | _score_columns(sample.study.data, sample.scores.get(seed)))
    columns = RUN_COLUMNS.split()
    if any(arm.method for arm in study.arms):
        columns += ["method", "parameters"]
    counts = {name: "Int64" for name in ("epochs", "parameters") if name in columns}
    return csv_bytes(pd.DataFrame(rows, columns=columns).astype(counts))


def _score_columns(data: metrics.Facts, scores: Scores | None) -> dict[str, Any]:
    """A share of nodes is one exact division. The other metrics carry noise in their last digit."""
    columns = dict(scores or {})
    if scores and not metrics.is_share_of_nodes(data, scores.metric):
        columns |= {name: round(columns[name], 10) for name in ("val_score", "test_score")}
    return columns


def failures(results: Results) -> list[str]:
    """What was tried and went wrong, a failed agreement ladder aside."""
    found = [f"{who} was not checked, {why}." for who, why in agreement.aborted(results).items()]
    for sample in distinct(samples(results)):
        found += [f"{sample.label}, {line}." for line in trials.failures(results, sample.arm)]
        failed = Counter((run.status, run.detail) for run in sample.runs.values() if not run.scores)
        for (status, detail), count in failed.most_common(3):
            found.append(f"{sample.label}, {plural(count, 'run')}, {status}: {detail}.")
    for title, key in results.study.timing_keys.items():
        if record := results.timings.get(key):
            if record.status is not Status.ok:
                found.append(f"Timing of {title}, {record.status}: {record.detail}.")
            found += [f"Timing of {m.impl}: {m.not_run}." for m in record.measurements if m.failed]
    return list(dict.fromkeys(found))


def not_run(results: Results) -> list[str]:
    study, group = results.study, distinct(samples(results))
    found = [f"{s.label}: {s.arm.not_run}." for s in group if s.arm.not_run]
    for sample in group if Stage.accuracy in study.stages else []:
        if sample.arm.key and (lacking := study.seeds - len(sample.runs)):
            found.append(f"{sample.label}, {plural(lacking, 'run')}: the command was stopped.")
    found += _untrained(results)
    aborted, unjudged = agreement.aborted(results), agreement.unjudged(results)
    found += [
        f"Agreement of {label}: {unjudged.get(label, 'the command was stopped.')}"
        for label in agreement.unchecked(results)
        if label not in aborted
    ]
    sessions = timing.collect(results)
    if study.kind == "run":
        for title, session in sessions.items():
            under = f" under {title}" if len(sessions) > 1 else ""
            for m in session:
                what = "Timing" if m.measure in ("epoch", WHOLE_EPOCH) else "Stock timing"
                if m.not_run and not m.failed:
                    found.append(f"{what} of {m.impl}{under}: {m.not_run}.")
        done = {
            Stage.agreement: agreement.collect(results) or aborted,
            Stage.accuracy: any(s.runs for s in group),
            Stage.timing: sessions,
        }
        found += [
            f"{stage.title()}: not asked for (see --only)."
            for stage, has_results in done.items()
            if not has_results and stage not in study.stages
        ]
    return list(dict.fromkeys(found))


def _untrained(results: Results) -> list[str]:
    """The layers that could train a recipe, and left that to the fastest."""
    study = results.study
    if study.kind != "run" or Stage.accuracy not in study.stages:
        return []
    passed_over: dict[tuple[str, bool], list[str]] = {}
    for arm in study.arms:
        if not (arm.key or arm.not_run):
            was_checked = agreement.findings(results, arm) is not None
            passed_over.setdefault((recipe_label(study, arm), was_checked), []).append(arm.impl)
    recipes: dict[tuple[str, bool], list[str]] = {}
    for (recipe, was_checked), impls in passed_over.items():
        recipes.setdefault((md.listing(impls), was_checked), []).append(recipe)
    return [
        f"{impls} under {md.listing(labels)}: {'checked, but ' if was_checked else ''}not trained, "
        "since only the fastest layer trains each recipe (see --train)."
        for (impls, was_checked), labels in recipes.items()
    ]


def environments(results: Results) -> list[str]:
    found = set()
    for origin in results.provenances():
        versions = ", ".join(map(" ".join, sorted(origin.versions.items())))
        device = "" if origin.device == "cpu" else f" with {timing.gpu(origin)}"
        commit = f"; commit {origin.commit}" if origin.commit else ""
        found.add(f"{versions}; {origin.cpu}{device}{commit}")
    return sorted(found)
