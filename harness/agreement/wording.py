"""One layer's findings in words."""

import json

from harness.agreement.findings import Counterexample, Diagnosis, Findings, Rung, Step, Verdict
from harness.console import plural

MOST_SHOWN = 40  # numbers of one input; the JSON has them all
DEPARTURES = {
    Step.PROJECTION: "where all nodes have the same features, it does not give their projection",
    Step.SCORES: "it is right where all scores are equal, but weights the neighbours otherwise",
    Step.SOFTMAX: "a node's weights do not sum to 1 over its own neighbours",
    Step.SUM: "even where all scores are equal, it does not give the mean of a node's neighbours",
}
MODEL_TITLES = {
    "gatv2": "GATv2",
    "dot": "dot-product attention",
    "global": "global attention, which ignores the edges",
}


def failure(findings: Findings) -> str:
    if findings.problem:
        return f"did not finish: {findings.problem.rstrip('.')}."
    first = findings.failures[0]
    titles = "".join(f" {diagnosis.title}." for diagnosis in findings.diagnoses)
    return f"fails the {first.name} rung: {first.detail}.{titles}"


def errors(rung: Rung) -> str:
    return " / ".join(
        f"{rung.errors[d]:.0e}" if rung.errors[d] else "0" for d in sorted(rung.errors)
    )


def explanation(findings: Findings) -> list[str]:
    """For a layer that failed: each mistake, its smallest failing graph, and what to change."""
    if findings.problem:
        return [f"The check {failure(findings)}"]
    example = findings.counterexample
    if findings.diagnoses:
        first, *others = findings.diagnoses
        parts = [_mistake(first, example), *(_mistake(d, d.counterexample) for d in others)]
        return [line for part in parts for line in ["", *part]][1:]
    if example:
        unknown = "Unknown mistake: no known fault gives these values."
        lines = [f"{unknown} It fails the {example.rung} rung."]
    else:
        lines = [f"The layer {failure(findings)}"]
    if findings.step:
        lines += [
            f"The first step that departs is the {findings.step}: {DEPARTURES[findings.step]}."
        ]
    return [*lines, "", *_example(example)] if example else lines


def _mistake(diagnosis: Diagnosis, example: Counterexample | None) -> list[str]:
    lines = [f"Known mistake ({diagnosis.name}): {diagnosis.title}."]
    if diagnosis.line:
        lines += [f"See {diagnosis.line}"]
    if example:
        lines += ["", *_example(example)]
    return [*lines, "", f"What to change: {diagnosis.fix}"]


def _example(example: Counterexample) -> list[str]:
    inputs = dict(example.inputs)
    edges = [f"{source}>{target}" for source, target in zip(*inputs.pop("edge_index"), strict=True)]
    more = f" and {len(edges) - MOST_SHOWN:,} more" if len(edges) > MOST_SHOWN else ""
    rows = {"edges (source>target)": " ".join(edges[:MOST_SHOWN]) + more}
    rows |= {name: _numbers(value) for name, value in inputs.items() if value != "masked"}
    what = example.quantity + (str(example.index) if example.index else "")
    rows |= {
        f"expected {what}": _numbers(example.expected),
        f"actual {what}": example.raised or _numbers(example.actual),
    }
    width = max(map(len, rows))
    title = f"Smallest failing graph ({plural(len(inputs['x']), 'node')}, {example.dtype}):"
    return [title, *(f"  {name:<{width}}  {value}" for name, value in rows.items())]


def _numbers(value: object) -> str:
    rounded = json.loads(
        json.dumps(value), parse_float=lambda number: float(f"{float(number):.7g}")
    )
    parts = str(rounded).split(", ")
    return ", ".join(parts[:MOST_SHOWN]) + (", ..." if len(parts) > MOST_SHOWN else "")


def _headline(name: str, findings: Findings) -> str:
    model = f", as {MODEL_TITLES[findings.model]}" if findings.model in MODEL_TITLES else ""
    if findings.verdict == Verdict.DIFFERS and findings.computes:
        return f"{name} DIFFERS from {MODEL_TITLES.get(findings.model, 'GAT')}."
    return f"{name} is {'right' if findings.passed else 'WRONG'}{model}."


def check_report(name: str, findings: Findings) -> str:
    lines = [_headline(name, findings), ""]
    if not findings.passed:
        lines += [*explanation(findings), ""]
    if findings.computes:
        width = max(map(len, findings.computes))
        rows = [f"  {topic:<{width}}  {words}" for topic, words in findings.computes.items()]
        lines += ["What it computes:", *rows, ""]
    said = set()
    for rung in findings.rungs:
        cause = rung.detail.rpartition(", it ")[2]  # "on PROBE, it raised ...", less the place
        detail = (
            "as on an earlier rung" if rung.status == "failed" and cause in said else rung.detail
        )
        said.add(cause)
        measured = (
            f"{plural(rung.cases, 'case')}, largest error {errors(rung)}" if rung.errors else ""
        )
        details = [measured if rung.status == "passed" else "", detail]
        lines.append(f"  {rung.name:<10} {rung.status:<8} {'; '.join(filter(None, details))}")
    lines += [f"  {note}" for note in findings.notes]
    if findings.conventions:
        lines += ["", "Outside the contract, where libraries differ (never a failure):"]
        lines += [f"  {case}: {behaviour}" for case, behaviour in findings.conventions.items()]
    return "\n".join(lines).rstrip()
