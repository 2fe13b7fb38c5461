"""Which is best, and is the difference real?"""

from harness.reporting import baseline, data_section, metrics
from harness.reporting import markdown as md
from harness.reporting.contrasts import Contrast
from harness.reporting.samples import Sample
from harness.reporting.table.ranking import Column
from impls import BUILT_IN

BEST, REAL = "Which is best?", "Is the difference real?"
SOUND = "Do the layers pass their checks?"
STANDARD_ERRORS = 2  # a difference within so many of the test set's may be that set's doing


def answers(columns: list[Column]) -> dict[str, list[str]]:
    """Most have a part for each data set."""
    found = {
        BEST: [_best(column) for column in columns],
        REAL: [_real(column) for column in columns],
        SOUND: [_checks(columns)],
    }
    for column in columns:
        found |= {question: [words] for question, words in data_section.caveat(column.data).items()}
    if limits := [f"On {c.title}: {words}" for c in columns if (words := _limits(c))]:
        found[baseline.LIMITS] = limits
    return found


def _best(column: Column) -> str:
    if not (best := column.best):
        return f"On {column.title}, no run finished."
    words = f"On {column.title}, {_name(best)} has the highest mean {metrics.NAMES[column.metric]}"
    words += f", {best.figure}%"
    if level := [sample for sample in column.leaders if sample is not best]:
        return f"{words}, but cannot be told from {md.listing(map(_name, level))}."
    if len(column.trained) == 1:
        return f"{words}, as the only method that trained."
    if len(column.behind) == len(column.trained) - 1:
        return f"{words}, significantly above every other method."
    return f"{words}, but there are too few seeds to test that."


def _name(sample: Sample) -> str:
    return f"{sample.label} (which fails its checks)" if sample.wrong else sample.label


def _real(column: Column) -> str:
    tested = [c for c in column.from_baseline if len(c.sample.differences(c.base)) > 1]
    if not tested:
        needs = f"two seeds of {column.baseline} and of another method"
        return f"On {column.title} that is not known: a test needs {needs}."
    groups = {
        "significantly better": [c for c in tested if c.significant and c.estimate.value > 0],
        "significantly worse": [c for c in tested if c.significant and c.estimate.value < 0],
        "not significantly different": [c for c in tested if not c.significant],
    }
    clauses = [
        f"{_with_gaps(group)} {'are' if group[1:] else 'is'} {word}"
        for word, group in groups.items()
        if group
    ]
    words = f"On {column.title}, against {column.baseline}, {'; '.join(clauses)}."
    if fragile := [c.sample.label for c in tested if c.significant and _is_fragile(column, c)]:
        words += f" For {md.listing(fragile)}, other test nodes could give another answer."
    return words


def _with_gaps(group: list[Contrast]) -> str:
    return md.listing(f"{c.sample.label} ({c.estimate.value:+.2f})" for c in group)


def _is_fragile(column: Column, contrast: Contrast) -> bool:
    error = column.test_set_error(contrast)
    return error is not None and abs(contrast.estimate.value) < STANDARD_ERRORS * error


def _checks(columns: list[Column]) -> str:
    methods = [sample for column in columns for sample in column.trained]
    failed = dict.fromkeys(sample.label for sample in methods if sample.wrong)
    unchecked = dict.fromkeys(sample.label for sample in methods if not sample.findings)
    sentences = []
    if failed:
        sentences.append(f"No. Do not trust the scores of {md.listing(failed)}.")
    if unchecked:
        sentences.append(f"Not known for {md.listing(unchecked)}, as the check did not finish.")
    if not methods:
        sentences.append("Not known: no run finished.")
    words = " ".join(sentences) or "Yes."
    users = [s.label for s in methods if s.arm.impl not in BUILT_IN and s.findings and not s.wrong]
    if users:
        words += (
            f" For {md.listing(dict.fromkeys(users))}, those are the checks that any graph layer "
            "should pass; gat-bench check holds it to an oracle."
        )
    return words


def _limits(column: Column) -> str:
    data, found = column.data, []
    if behind := {s.label: s.figure for s in column.trained if s.fails_baseline}:
        found.append(baseline.unbeaten(data, column.metric, behind))
    return " ".join([*found, *baseline.limits(data, column.trained).values()])


def uncertainty(column: Column) -> str:
    """What the intervals on this data set leave out."""
    data = column.data
    is_tuned = any(len(trials) > 1 for trials in column.trials.values())
    if metrics.splits_vary(data):
        which = "draws its own split"
        if data["split"] != "random":
            which = f"takes the next of {data['splits']} fixed splits"
        words = (
            f"Each seed {which}, so the intervals cover chance in training and in the split. "
            f"{metrics.shared_by_splits(data)}"
        )
        if is_tuned:
            words += (
                " Settings were chosen once for all splits, and one split's training and "
                "validation nodes are among another's test nodes. So the tuned scores may be "
                "slightly optimistic, for every method."
            )
        return words
    shared = metrics.test_set(data)
    words = f"All seeds share {shared}, so intervals and p-values cover only chance in training."
    if column.best:
        error = metrics.sampling_error(column.best.summary.mean, data, column.metric)
        if error is not None:
            words += f" The choice of nodes adds a standard error of {error:.1f} points to a score."
    if any(column.test_set_error(contrast) is not None for contrast in column.from_baseline):
        words += " To a difference it adds at most the test-set error above."
    return f"{words} More seeds do not shrink what that choice leaves uncertain."
