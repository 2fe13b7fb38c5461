"""One layer's findings in words."""

import json

from harness.agreement.findings import Counterexample, Findings, Rung
from harness.console import plural

MOST_SHOWN = 40  # numbers of one input; the JSON has them all


def failure(findings: Findings) -> str:
    if findings.problem:
        return f"did not finish: {findings.problem.rstrip('.')}."
    first = findings.failures[0]
    fault = f" {findings.fault.title}." if findings.fault else ""
    return f"fails the {first.name} rung: {first.detail}.{fault}"


def errors(rung: Rung) -> str:
    return " / ".join(
        f"{rung.errors[d]:.0e}" if rung.errors[d] else "0" for d in sorted(rung.errors)
    )


def explanation(findings: Findings) -> list[str]:
    """For a layer that failed: the mistake, the smallest failing graph, and what to change."""
    if findings.problem:
        return [f"The check {failure(findings)}"]
    example, fault = findings.counterexample, findings.fault
    if fault:
        lines = [f"Known mistake ({fault.name}): {fault.title}."]
    elif example:
        lines = [
            f"Unknown mistake: no known fault gives these values. It fails the {example.rung} rung."
        ]
    else:
        lines = [f"The layer {failure(findings)}"]
    if example:
        lines += ["", *_example(example)]
    return [*lines, "", f"What to change: {fault.fix}"] if fault else lines


def _example(example: Counterexample) -> list[str]:
    inputs = dict(example.inputs)
    edges = [f"{source}>{target}" for source, target in zip(*inputs.pop("edge_index"), strict=True)]
    more = f" and {len(edges) - MOST_SHOWN:,} more" if len(edges) > MOST_SHOWN else ""
    rows = {"edges (source>target)": " ".join(edges[:MOST_SHOWN]) + more}
    rows |= {name: _numbers(value) for name, value in inputs.items() if value != "masked"}
    what = example.quantity + (str(example.index) if example.index else "")
    rows |= {
        f"expected {what}": _numbers(example.expected),
        f"actual {what}": _numbers(example.actual),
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


def check_report(name: str, findings: Findings) -> str:
    lines = [f"{name} is {'right' if findings.passed else 'WRONG'}.", ""]
    if not findings.passed:
        lines += [*explanation(findings), ""]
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
