"""The report of `harness.faults`: which broken layers would still reproduce the paper?"""

from harness.layers import FAULT_PREFIX
from harness.reporting import accuracy, plots
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.page import Page, data_name
from harness.reporting.samples import contrasts, samples
from harness.study.store import Results


def page(results: Results) -> Page:
    study, title = results.study, f"Known faults on {data_name(results)}"
    right, *broken = samples(results)
    right.label = f"right ({right.arm.impl})"
    for sample in broken:
        sample.label = sample.arm.impl.removeprefix(FAULT_PREFIX)
    if not (tested := contrasts([(sample, right) for sample in broken])):
        return Page(title, {"Does accuracy show faults?": "Not known: too few runs finished."})
    tested.sort(key=lambda contrast: -contrast.estimate.value)

    rows: Rows = [["Layer", "Seeds", "Mean ± sd", "Minus right (95%)", "p (Holm)", "Verdict"]]
    rows.append([right.label, right.seeds, right.figure, "", "", right.verdict[0]])
    rows += [
        [c.sample.label, c.sample.seeds, c.sample.figure, *c.cells, c.sample.verdict[0]]
        for c in tested
    ]

    rows = rows if study.paper else [row[:-1] for row in rows]

    costly = [c.sample.label for c in tested if c.significant and c.estimate.value < 0]
    answers = {
        "Does accuracy show faults?": f"{len(costly)} of {len(tested)} lower it significantly"
        + (f": {md.listing(costly)}." if costly else ".")
        + f" The right layer scores {right.figure}%."
    }
    if right.verdict[1]:
        passing = sum(c.sample.verdict[0] == "reproduced" for c in tested)
        answers["Would a broken layer reproduce the paper?"] = (
            f"{passing} of {len(tested)} get the verdict 'reproduced' "
            f"against {accuracy.paper_figure(study)}%."
        )
    image = plots.seeds(study, [right, *(contrast.sample for contrast in tested)])
    return Page(title, answers, {"faults": rows}, {"seeds": image})
