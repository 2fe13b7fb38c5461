"""What to know before trusting a score: the baseline, and what limited training."""

from collections.abc import Iterable, Sequence

from harness.console import plural
from harness.reporting import markdown as md
from harness.reporting import metrics
from harness.reporting.metrics import Facts
from harness.reporting.samples import Sample, by_metric

LEARNS, LIMITS = "Does the model beat the baseline?", "What limits the scores?"


def row_name(data: Facts) -> str:
    return "Yes to every label" if metrics.is_multi_label(data) else "Majority class"


def figure(data: Facts, metric: str) -> str:
    score = metrics.constant_score(data, metric)
    return "not stored" if score is None else f"{score:.2f}"


def sentence(data: Facts, metric: str) -> str:
    if "majority" not in data:
        return "The majority-class baseline was not stored with this study."
    return f"{_constant_answer(data, metric)} ({_name(data)})."


def unbeaten(data: Facts, metric: str, figures: dict[str, str]) -> str:
    """For the models that do not beat it: their figures, by label."""
    scores = md.few([f"{label} ({figure}%)" for label, figure in figures.items()])
    verb = "does" if len(figures) == 1 else "do"
    words = f"{scores} {verb} not beat {_name(data)}"
    if "majority" not in data:
        return f"{words}, whose figure was not stored with this study."
    words += f". {_constant_answer(data, metric)}"
    if (ceiling := metrics.chance_ceiling(data, metric)) is None:
        return f"{words}."
    nodes = plural(data["split_sizes"][2], "test node")
    return f"{words}, and on {nodes} up to {ceiling:.2f}% is within chance of that."


def first_answer(data: Facts, group: Sequence[Sample]) -> dict[str, str]:
    """Nothing where every model beats the baseline; else what leads the report."""
    trained = [sample for sample in group if sample.scores]
    behind = [sample for sample in trained if sample.fails_baseline]
    if not behind:
        return {}
    lead = "No." if len(behind) == len(trained) else "Not every model."
    sentences = [
        unbeaten(data, metric, {sample.label: sample.figure for sample in same})
        for metric, same in by_metric(behind).items()
    ]
    return {LEARNS: " ".join([lead, *sentences, *_collapses(data, behind)])}


def limits(data: Facts, group: Sequence[Sample]) -> dict[str, str]:
    """Nothing where training was given its chance."""
    found = untrained(data) + _collapses(data, [s for s in group if not s.fails_baseline])
    found += _early_peaks(group)
    if count := sum(sample.cut_short for sample in group):
        labels = [sample.label for sample in group if sample.cut_short]
        which = f" ({md.few(labels)})" if len(labels) < len(group) else ""
        found.append(capped(count, sum(len(sample.scores) for sample in group), which))
    return {LIMITS: " ".join(found)} if found else {}


def capped(count: int, runs: int, which: str = "") -> str:
    return (
        f"{count:,} of {plural(runs, 'run')}{which} hit the epoch cap while still improving; "
        "a larger --set max_epochs=N lets training go on."
    )


def untrained(data: Facts) -> list[str]:
    names = [md.quoted(name) for name in data.get("untrained_classes", [])]
    if not names:
        return []
    one, several = ("label", "labels") if metrics.is_multi_label(data) else ("class", "classes")
    which = one if len(names) == 1 else several
    lead = "In the first seed's split, no" if data.get("splits", 1) > 1 else "No"
    return [
        f"{lead} training node has the {which} {md.few(names)}, which no model can therefore learn."
    ]


def _early_peaks(group: Sequence[Sample]) -> list[str]:
    runs = [_some_seeds(sample, sample.peaked_early) for sample in group if sample.peaked_early]
    if not runs:
        return []
    return [
        f"{md.few(runs)} kept barely trained weights: the validation score peaked early, and fell "
        "while the loss improved. The model may be too small for this data, or its dropout "
        "too high."
    ]


def _some_seeds(sample: Sample, count: int) -> str:
    return f"{sample.label} ({count} of {plural(len(sample.scores), 'seed')})"


def _name(data: Facts) -> str:
    return f"the {'all-yes' if metrics.is_multi_label(data) else 'majority-class'} baseline"


def _constant_answer(data: Facts, metric: str) -> str:
    where = " on the first seed's split" if metrics.splits_vary(data) and metric != "auc" else ""
    score = metrics.percent(figure(data, metric), metric)
    if metrics.is_multi_label(data):
        return f"Answering yes to every label scores {score}{where}"
    return f"Always answering {md.quoted(data['majority']['class'])} scores {score}{where}"


def _collapses(data: Facts, group: Iterable[Sample]) -> list[str]:
    runs = [_some_seeds(sample, sample.collapsed) for sample in group if sample.collapsed]
    answer = "labels" if metrics.is_multi_label(data) else "class"
    return [f"{md.few(runs)} collapsed, giving every test node the same {answer}."] if runs else []
