"""Does B fail a rung that A did not?"""

from harness.agreement.findings import Findings
from harness.reporting import agreement
from harness.reporting import markdown as md
from harness.reporting.gates.gate import Gate, Name, Pairing
from harness.reporting.markdown import Rows
from harness.study.store import Results


def gate(a: Results, b: Results, pairing: Pairing) -> Gate:
    before, after, found = _checks(a), _checks(b), Gate()
    partners = pairing(before, after)
    earlier = {partner: before[name][1] for name, partner in partners.items()}
    if lacking := [label for name, (label, was) in before.items() if was and name not in partners]:
        found.untested.append(f"A checked {md.listing(lacking)}, and B did not")

    unjudged = agreement.unjudged(b)
    rows: Rows = [["", "A", "B"]]
    for name, (label, now) in after.items():
        was = earlier.get(name)
        rows.append([label, _outcome(was), _outcome(now)])
        if label in unjudged:
            found.untested.append(f"B's check could not judge {label}; B's report says why")
        elif not now:
            found.untested.append(f"B's check of {label} was cut off; run B's command again")
        elif _flaws(now) - _flaws(was or Findings()):
            found.regressions.append(f"{label} fails the agreement ladder")
        elif now.problem:
            found.untested.append(f"the check of {label} did not finish in either study")
        found.compared += bool(was and now)
    found.paragraphs = [md.table(rows, escape=False) if after else "No checks in B."]
    return found


def _checks(results: Results) -> dict[Name, tuple[str, Findings | None]]:
    """The label and findings of each arm that was checked, or was meant to be."""
    checked, unchecked = agreement.collect(results), agreement.unchecked(results)
    return {
        Name.of(arm): (label, checked.get(label))
        for label, arm in agreement.arms(results).items()
        if label in checked or label in unchecked
    }


def _flaws(findings: Findings) -> set[str]:
    return {"did not finish"} if findings.problem else {rung.name for rung in findings.failures}


def _outcome(findings: Findings | None) -> str:
    if not findings:
        return "not checked"
    if findings.problem:
        return "did not finish"
    failed = [rung.name for rung in findings.failures]
    return f"fails {md.listing(failed)}" if failed else "passes"
