"""What to know before trusting a score: the baseline, the data and the epoch cap."""

from collections.abc import Iterable, Sequence

from harness.console import plural
from harness.data.names import PLANETOID
from harness.reporting import markdown as md
from harness.reporting import metrics
from harness.reporting.metrics import Facts
from harness.reporting.samples import Sample, by_metric
from harness.training.recipe import Recipe
from harness.training.settings import Settings

LEARNS, LIMITS = "Does the model beat the baseline?", "What limits the accuracy?"
MOST_LISTED, LONGEST_NAME = 12, 40
SCALINGS = {
    "rows": "each row is divided by the sum of its absolute values",
    "columns": "each column is standardised to mean 0 and standard deviation 1",
    "none": "they are used as they are, unscaled",
}


def figure(data: Facts, metric: str) -> str:
    score = metrics.constant_score(data, metric)
    return "not stored" if score is None else f"{score:.2f}"


def sentence(data: Facts, metric: str) -> str:
    if "majority" not in data:
        return "The majority-class baseline was not stored with this study."
    return f"{_constant_answer(data, metric)} (the majority-class baseline)."


def unbeaten(data: Facts, metric: str, figures: dict[str, str]) -> str:
    """For the models that do not beat it: their figures, by label."""
    scores = _few([f"{label} ({figure}%)" for label, figure in figures.items()])
    verb = "does" if len(figures) == 1 else "do"
    words = f"{scores} {verb} not beat the majority-class baseline"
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
    return {LEARNS: " ".join([lead, *sentences, *_collapses(behind)])}


def limits(data: Facts, group: Sequence[Sample]) -> dict[str, str]:
    """Nothing where training was given its chance."""
    found = untrained(data) + _collapses([s for s in group if not s.fails_baseline])
    if count := sum(sample.cut_short for sample in group):
        found.append(capped(count, sum(len(sample.scores) for sample in group)))
    return {LIMITS: " ".join(found)} if found else {}


def capped(count: int, runs: int) -> str:
    return (
        f"{count:,} of {plural(runs, 'run')} hit the epoch cap while still improving; "
        "a larger --set max_epochs=N lets training go on."
    )


def untrained(data: Facts) -> list[str]:
    names = [f"'{_short(name)}'" for name in data.get("untrained_classes", [])]
    if not names:
        return []
    which = "class" if len(names) == 1 else "classes"
    lead = "In the first seed's split, no" if data.get("splits", 1) > 1 else "No"
    return [
        f"{lead} training node has the {which} {_few(names)}, which no model can therefore learn."
    ]


def about_data(data: Facts, recipes: Iterable[Recipe]) -> list[str]:
    """The list under the data's table."""
    recipes = list(recipes)
    used = dict.fromkeys(metrics.in_force(recipe.settings.metric, data) for recipe in recipes)
    lines = [sentence(data, metric) for metric in used]
    if "class_names" in data:
        classes = zip(data["class_names"], data["class_counts"], strict=True)
        largest_first = sorted(classes, key=lambda pair: -pair[1])
        counts = [f"'{_short(name)}' ({count:,})" for name, count in largest_first]
        lines.append(f"Classes, with their labelled nodes: {_few(counts)}.")
    else:
        lines.append("Nor were the names and counts of the classes.")
    lines += untrained(data)

    scaled: dict[str, list[str]] = {}
    for label, recipe in {recipe.label: recipe for recipe in recipes}.items():
        scaled.setdefault(_scaling(data, recipe.settings), []).append(label)
    for scaling, labels in scaled.items():
        under = f" under {_few(labels)}" if len(scaled) > 1 else ""
        lines.append(f"Features{under}: {SCALINGS[scaling]}.")
        if scaling == "rows" and data["name"] not in PLANETOID:
            lines[-1] += " If a row's total matters, pass --set normalize_features=standardize."
    for column, categories in data.get("one_hot", {}).items():
        names = _few([f"'{_short(category)}'" for category in categories])
        lines.append(f"The column '{_short(column)}' is encoded one-hot, as {names}.")
    if data.get("unused"):
        lines.append(f"In the files, but not used: {md.listing(data['unused'])}.")
    return lines


def _constant_answer(data: Facts, metric: str) -> str:
    where = " on the first seed's split" if metrics.splits_vary(data) and metric != "auc" else ""
    score = metrics.percent(figure(data, metric), metric)
    return f"Always answering '{_short(data['majority']['class'])}' scores {score}{where}"


def _scaling(data: Facts, settings: Settings) -> str:
    if settings.normalize_features == "auto":
        return data["scaling"]
    return {True: "rows", False: "none", "standardize": "columns"}[settings.normalize_features]


def _collapses(group: Iterable[Sample]) -> list[str]:
    runs = [
        f"{sample.label} ({sample.collapsed} of {plural(len(sample.scores), 'seed')})"
        for sample in group
        if sample.collapsed
    ]
    return [f"{_few(runs)} collapsed, giving every test node the same class."] if runs else []


def _few(items: Sequence[str]) -> str:
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1:,} more"]
    return md.listing(items)


def _short(name: str) -> str:
    return md.shortened(name, LONGEST_NAME)
