"""Is B's test score shown to be no worse than A's?"""

from harness.console import plural
from harness.reporting import markdown as md
from harness.reporting import metrics, statistics, symptoms
from harness.reporting.agreement import EXTERNAL
from harness.reporting.contrasts import Contrast, contrasts
from harness.reporting.gates.gate import Gate, Name, Pairing
from harness.reporting.markdown import Rows
from harness.reporting.samples import Sample, distinct, samples
from harness.study.enums import Stage
from harness.study.store import Results
from harness.training.figures import default_margin


def gate(a: Results, b: Results, pairing: Pairing, max_drop: float) -> Gate:
    before, after, found = _trained(a), _trained(b), Gate()
    partners = pairing(before, after)
    earlier = {partner: before[name] for name, partner in partners.items()}
    if lacking := [s.label for name, s in before.items() if s.scores and name not in partners]:
        found.untested.append(f"A trained {md.listing(lacking)}, and B did not")
    for name, sample in after.items():
        _look_for_gaps(found, sample, earlier.get(name))

    heads = ["", "Metric", "Seeds", "A", "B", "B minus A (95%)", "p (Holm)"]
    rows: Rows = [[*heads, "Predictions that differ", "Validation of A, B"]]
    for c in contrasts([(after[name], base) for name, base in earlier.items()]):
        label = c.sample.label
        if c.sample.arm.impl != c.base.arm.impl:
            label = f"{c.base.label}, then {label}"
        old, new = c.base.shared_with(c.sample), c.sample.shared_with(c.base)
        metric, test = metrics.NAMES[new.metric], [old.figure, new.figure, *c.cells]
        validation = _validation(old, new)
        rows.append([label, metric, len(old.runs), *test, c.changed_predictions, validation])
        if c.significant and -c.estimate.value > max_drop:
            found.regressions.append(f"{label} lost {-c.estimate.value:.2f} points of {metric}")
        elif doubt := _doubt(c, max_drop):
            found.untested.append(f"{label} {doubt}; train more --seeds in both studies")
        found.compared += 1

    found.paragraphs = [md.table(rows, escape=False) if found.compared else "No runs to pair."]
    if alone := [s.label for name, s in after.items() if s.scores and name not in earlier]:
        found.paragraphs.append(f"Only in B, so not compared: {md.listing(alone)}.")
    return found


def _validation(before: Sample, after: Sample) -> str:
    return f"{before.val_figure or 'not stored'}, {after.val_figure or 'not stored'}"


def _trained(results: Results) -> dict[Name, Sample]:
    """The arms that were trained, or were meant to be."""
    due = Stage.accuracy in results.study.stages
    return {Name.of(s.arm): s for s in distinct(samples(results)) if due or s.runs}


def _look_for_gaps(found: Gate, sample: Sample, base: Sample | None) -> None:
    label, failed = sample.label, _failed(sample)
    if sample.arm.not_run:
        if base and base.scores:
            found.regressions.append(f"{label} no longer runs")
        return
    if newly := failed - (_failed(base) if base else set()):
        found.regressions.append(f"{label} fails on {len(newly)} of the seeds")
    elif failed and not sample.scores:
        found.untested.append(f"{label} fails on every seed in both studies")
    elif base and base.metric != sample.metric:
        was, now = metrics.NAMES[base.metric], metrics.NAMES[sample.metric]
        found.untested.append(f"{label} is scored by {was} in A, but by {now} in B")
    elif base and base.scores and sample.scores and not sample.differences(base):
        found.untested.append(f"{label} has no seed that finished in both studies")
    for study, each in (("A", base), ("B", sample)):
        if each and each.arm.key:
            done, seeds = len(each.scores) + len(_failed(each)), each.study.seeds
            if done < seeds:
                found.untested.append(
                    f"{study} has only {done} of {plural(seeds, 'seed')} of {each.label}; "
                    f"run {study}'s command again"
                )


def _failed(sample: Sample) -> set[int]:
    """The seeds that failed through no fault of the harness or the machine."""
    return {
        seed for seed, run in sample.runs.items() if not run.scores and run.status not in EXTERNAL
    }


def _doubt(contrast: Contrast, max_drop: float) -> str:
    """Why a large drop is not ruled out, if it is not."""
    sample, base = contrast.sample, contrast.base
    differences = sample.differences(base)
    moved = f"moved by {contrast.estimate.value:+.2f} on {plural(len(differences), 'seed')}"
    if len(differences) == 1:
        ((seed, run),) = sample.shared_with(base).scores.items()
        rerun = contrast.identical and symptoms.coincide(run, base.scores[seed])
        return "" if rerun else f"{moved}, which cannot be tested"
    if contrast.identical:
        return ""
    bound = statistics.estimate(differences, base.step, 1 - 2 * statistics.ALPHA).low
    # The doubt that a pass may leave past the allowed drop. Ten seeds on Cora measure a change
    # of recipe to about half a point, so with none, most harmless changes could not pass.
    leeway = default_margin(base.study.data.get("known_as"))
    if -contrast.estimate.value > max_drop or -bound > max_drop + leeway:
        return f"{moved}, which does not rule out a loss of {-bound:.2f} points"
    return ""
