"""The ladder's findings for all the layers of a study."""

from harness.agreement.findings import RUNGS, Findings
from harness.agreement.wording import errors, failure
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.study.store import Results


def collect(results: Results) -> dict[str, Findings]:
    """By label, for each arm that was checked."""
    arms = [arm for arm in results.study.arms if arm.agreement_key in results.agreements]
    one_recipe = len({arm.recipe.label for arm in arms}) == 1
    found = {}
    for arm in arms:
        record = results.agreements[arm.agreement_key]
        label = arm.impl if one_recipe else f"{arm.impl} under {arm.recipe.label}"
        found[label] = record.findings or Findings(problem=record.detail)
    return found


def answer(checked: dict[str, Findings]) -> str:
    """Do the layers agree?"""
    if not checked:
        return "Not known: agreement was not run."
    if failed := [
        f"{label} {failure(found)}" for label, found in checked.items() if not found.passed
    ]:
        return " ".join(["No.", *failed])
    who = (
        md.listing(checked)
        if len(checked) <= 6
        else f"All {len(checked)} pairs of layer and recipe"
    )
    steps = [
        r.errors["float64"]
        for f in checked.values()
        for r in f.rungs
        if r.name == "lockstep" and r.errors
    ]
    verb = "passes" if len(checked) == 1 else "pass"
    words = f"Yes. {who} {verb} every rung that applies, against a float64 oracle."
    if steps:
        bound = max(*steps, 1e-16)
        words += f" In float64 training, validation loss stays within {bound:.0e} of the oracle's."
    return words


def table(checked: dict[str, Findings]) -> Rows:
    rows: Rows = [["", *map(str.title, RUNGS)]]
    for label, findings in checked.items():
        cells = {
            rung.name: {
                "passed": errors(rung) or "passed",
                "failed": "FAILED",
                "not run": "not run",
            }[rung.status]
            for rung in findings.rungs
        }
        rows.append([label, *(cells.get(name, "not run") for name in RUNGS)])
    return rows


def remarks(checked: dict[str, Findings]) -> list[str]:
    """What the table has no room for, said once for all the layers that it holds for."""
    said: dict[str, list[str]] = {}
    for label, findings in checked.items():
        details = [
            f"{r.name.title()} ({r.status}): {r.detail}." for r in findings.rungs if r.detail
        ]
        for remark in details + findings.notes:
            said.setdefault(remark, []).append(label)
    return [_whom(labels, list(checked)) + remark for remark, labels in said.items()]


def _whom(labels: list[str], everyone: list[str]) -> str:
    others = [label for label in everyone if label not in labels]
    if len(labels) > 2 * len(others):
        return f"All but {md.listing(others)}: " if others else ""
    return f"{md.listing(labels)}: "
