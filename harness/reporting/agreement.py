"""The ladder's findings for all the layers of a study."""

from harness.agreement.findings import RUNGS, Findings
from harness.agreement.wording import errors, failure
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.study.enums import Stage, Status
from harness.study.records import Agreement, Arm
from harness.study.store import Results

EXTERNAL = (Status.aborted, Status.out_of_memory)  # statuses that say nothing about a layer


def findings(results: Results, arm: Arm) -> Findings | None:
    """None if the arm was not checked."""
    record = results.agreements.get(arm.agreement_key)
    if not record or record.status in EXTERNAL or (record.findings and record.findings.unjudged):
        return None
    return record.findings or Findings(problem=record.detail or record.status)


def collect(results: Results) -> dict[str, Findings]:
    """By label, for each arm that was checked."""
    found = {label: findings(results, arm) for label, arm in arms(results).items()}
    return {label: each for label, each in found.items() if each}


def aborted(results: Results) -> dict[str, str]:
    """By label, why a check that began gave no result."""
    return {
        label: f"{record.status}: {record.detail}"
        for label, record in _records(results).items()
        if record.status in EXTERNAL
    }


def unjudged(results: Results) -> dict[str, str]:
    """By label, why a class got no verdict. Checking it again would not help."""
    return {
        label: record.findings.unjudged
        for label, record in _records(results).items()
        if record.findings and record.findings.unjudged
    }


def _records(results: Results) -> dict[str, Agreement]:
    found = {label: results.agreements.get(a.agreement_key) for label, a in arms(results).items()}
    return {label: record for label, record in found.items() if record}


def unchecked(results: Results) -> list[str]:
    """The labels that were to be checked, and were not."""
    due = (
        arms(results)
        if Stage.agreement in results.study.stages
        else aborted(results) | unjudged(results)
    )
    checked = collect(results)
    return [label for label in due if label not in checked]


def arms(results: Results) -> dict[str, Arm]:
    """By label, those that can be checked."""
    able = [arm for arm in results.study.arms if arm.agreement_key]
    one_recipe = len({arm.recipe.label for arm in able}) == 1
    return {arm.impl if one_recipe else f"{arm.impl} under {arm.recipe.label}": arm for arm in able}


def answer(results: Results) -> str:
    """Do the layers agree?"""
    checked, unknown = collect(results), unjudged(results)
    failed = [f"{label} {failure(found)}" for label, found in checked.items() if not found.passed]
    gaps = [f"{label} fits no model that has an oracle." for label in unknown]
    if stopped := [label for label in unchecked(results) if label not in unknown]:
        verb = "was" if len(stopped) == 1 else "were"
        gaps.append(f"{md.listing(stopped)} {verb} not checked, as the check gave no result.")
    if failed:
        return " ".join(["No.", *failed, *gaps])
    if not checked:
        return " ".join(["Not known:", *(gaps or ["agreement was not run."])])
    return " ".join(["Not known:" if gaps else "Yes.", *gaps, _passes(checked)])


def how_classes_train(results: Results) -> dict[str, str]:
    """A question and its answer, if the study trains a user's class."""
    trained = [arm for arm in results.study.arms if arm.key and arm.training]
    ways = {(arm.impl, arm.training): arm for arm in reversed(trained)}
    sentences = []
    for (impl, words), arm in reversed(ways.items()):
        has_one_way = sum(other == impl for other, _ in ways) == 1
        sentences.append(f"{impl}{'' if has_one_way else f' under {arm.recipe.label}'} {words}")
    return {"How is a class trained?": " ".join(sentences)} if sentences else {}


def _passes(checked: dict[str, Findings]) -> str:
    who = (
        md.listing(checked)
        if len(checked) <= 6
        else f"All {len(checked)} checked pairs of layer and recipe"
    )
    steps = [
        r.errors["float64"]
        for f in checked.values()
        for r in f.rungs
        if r.name == "lockstep" and r.errors
    ]
    verb = "passes" if len(checked) == 1 else "pass"
    words = f"{who} {verb} every rung that applies, against a float64 oracle."
    if steps:
        bound = max(*steps, 1e-16)
        words += f" In float64 training, validation loss stays within {bound:.0e} of the oracle's."
    return words


def table(checked: dict[str, Findings], unchecked: list[str]) -> Rows:
    rows: Rows = [["", *map(str.title, RUNGS)]]
    for label, found in checked.items():
        cells = {
            rung.name: {
                "passed": errors(rung) or "passed",
                "failed": "FAILED",
                "not run": "not run",
            }[rung.status]
            for rung in found.rungs
        }
        rows.append([label, *(cells.get(name, "not run") for name in RUNGS)])
    return rows + [[label, *["not checked"] * len(RUNGS)] for label in unchecked]


def remarks(checked: dict[str, Findings], recipe_of: dict[str, str]) -> list[str]:
    """What the table has no room for, said once for all the layers that it holds for."""
    said: dict[str, list[str]] = {}
    for label, found in checked.items():
        details = [f"{r.name.title()} ({r.status}): {r.detail}." for r in found.rungs if r.detail]
        if "model" in found.computes:
            details.append(f"It computes {found.computes['model']}.")
        for remark in details + found.notes:
            said.setdefault(remark, []).append(label)
    recipes = {label: recipe_of[label] for label in checked}
    return [_whom(labels, recipes) + remark for remark, labels in said.items()]


def _whom(labels: list[str], recipes: dict[str, str]) -> str:
    """As briefly as it can be said. `recipes` has that of every checked label."""
    if not (others := [label for label in recipes if label not in labels]):
        return ""
    theirs = dict.fromkeys(recipes[label] for label in labels)
    if not any(recipes[other] in theirs for other in others):
        return f"Under {md.listing(theirs)}: "
    if len(labels) > 2 * len(others):
        return f"All but {md.listing(others)}: "
    return f"{md.listing(labels)}: "
