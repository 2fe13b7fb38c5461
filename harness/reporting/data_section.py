"""What a report says about its data: a name, a table of counts, and notes under it."""

from collections.abc import Iterable

from harness.data.names import PLANETOID
from harness.reporting import baseline, metrics
from harness.reporting import markdown as md
from harness.reporting.markdown import Rows
from harness.reporting.metrics import Facts
from harness.training.recipe import Recipe
from harness.training.settings import Settings

TITLES = {name: name.title() for name in PLANETOID} | {"ppi": "PPI"}
SCALINGS = {
    "rows": "each row is divided by the sum of its absolute values",
    "columns": "each column is standardised to mean 0 and standard deviation 1",
    "none": "they are used as they are, unscaled",
}
SHARED_GENES = (
    "PPI's split shares genes between training and test. Each graph is one tissue, and a gene may "
    "occur in many. Of the 5,524 test nodes, 5,490 are genes that also occur in "
    "training, and copying their labels from there scores 99.7% in micro-F1 (found by "
    "agitter/GraphSagePPIAnalysis). So a high score may come from recognising genes, and says "
    "little about new ones."
)
PPI_CREDIT = (
    "The data is from Zitnik and Leskovec 2017, as prepared by Hamilton, Ying and Leskovec 2017."
)


def title(data: Facts) -> str:
    given: str = data["name"]
    return TITLES.get(given, given)


def name(data: Facts) -> str:
    """With its split."""
    if data["split"] == "random":
        return f"{title(data)}, random splits"
    if data.get("splits", 1) > 1:
        return f"{title(data)}, {data['splits']} {data['split']} splits"
    return f"{title(data)}, {data['split']} split"


def caveat(data: Facts) -> dict[str, str]:
    """A question and its answer, if a split is known to flatter every score."""
    return {"Are the test nodes new?": f"No. {SHARED_GENES}"} if _is_ppi(data) else {}


def table(data: Facts) -> Rows:
    counts = {
        "Nodes": data["nodes"],
        "Directed edges, before one self-loop per node is added": data["edges"],
        **{f"Dropped from the file: {what}": count for what, count in data["cleaned"].items()},
        "Features": data["features"],
        "Non-zero feature values": data["nonzero_features"],
        "Labels, each yes or no" if metrics.is_multi_label(data) else "Classes": data["classes"],
        "Nodes with no label": data["unlabelled"],
        "Nodes with no features": data["featureless"],
        "Nodes with no incoming edge": data["isolated"],
    }
    splits = {"Train / validation / test": data["split_sizes"]}
    if metrics.has_several_graphs(data):
        when = ", on the first seed" if metrics.splits_vary(data) else ""
        splits = {
            f"Train / validation / test graphs{when}": data["graphs"],
            f"Train / validation / test nodes{when}": data["split_sizes"],
        }
    rows: Rows = [[name(data), ""]]
    rows += [[what, f"{count:,}"] for what, count in counts.items()]
    rows += [[what, " / ".join(f"{n:,}" for n in sizes)] for what, sizes in splits.items()]
    return [*rows, ["Fingerprint", data["fingerprint"]]]


def notes(data: Facts, recipes: Iterable[Recipe]) -> list[str]:
    recipes = list(recipes)
    used = dict.fromkeys(metrics.in_force(recipe.settings.metric, data) for recipe in recipes)
    lines = [baseline.sentence(data, metric) for metric in used]
    lines += [_classes(data), *baseline.untrained(data), *_scalings(data, recipes)]
    for column, categories in data.get("one_hot", {}).items():
        names = md.few([md.quoted(category) for category in categories])
        lines.append(f"The column {md.quoted(column)} is encoded one-hot, as {names}.")
    if data.get("unused"):
        lines.append(f"In the files, but not used: {md.listing(data['unused'])}.")
    if _is_ppi(data):
        lines.append(PPI_CREDIT)
    return lines


def _is_ppi(data: Facts) -> bool:
    return data.get("known_as") == "ppi"


def _classes(data: Facts) -> str:
    if "class_names" not in data:
        return "Nor were the names and counts of the classes."
    classes = zip(data["class_names"], data["class_counts"], strict=True)
    largest_first = sorted(classes, key=lambda pair: -pair[1])
    counts = md.few([f"{md.quoted(name)} ({count:,})" for name, count in largest_first])
    if not metrics.is_multi_label(data):
        return f"Classes, with their labelled nodes: {counts}."
    mean = sum(data["class_counts"]) / (data["nodes"] - data["unlabelled"])
    return f"A node has {mean:.1f} labels on average. Labels, with their nodes: {counts}."


def _scalings(data: Facts, recipes: list[Recipe]) -> list[str]:
    scaled: dict[str, list[str]] = {}
    for label, recipe in {recipe.label: recipe for recipe in recipes}.items():
        scaled.setdefault(_scaling(data, recipe.settings), []).append(label)
    lines = []
    for scaling, labels in scaled.items():
        under = f" under {md.few(labels)}" if len(scaled) > 1 else ""
        lines.append(f"Features{under}: {SCALINGS[scaling]}.")
        if scaling == "rows" and data["name"] not in PLANETOID:
            lines[-1] += " If a row's total matters, pass --set normalize_features=standardize."
    return lines


def _scaling(data: Facts, settings: Settings) -> str:
    if settings.normalize_features == "auto":
        return data["scaling"]
    return {True: "rows", False: "none", "standardize": "columns"}[settings.normalize_features]
