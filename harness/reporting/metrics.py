"""What a report must know of a metric: its name, its noise, and what a constant answer scores."""

from statistics import fmean
from typing import Any

from harness.console import plural
from harness.reporting import statistics
from harness.training.settings import Metric, metric_in_force

Facts = dict[str, Any]  # from Dataset.facts(); a study stored in format 1 lacks some
NAMES = {"accuracy": "accuracy", "auc": "ROC-AUC", "macro-f1": "macro-F1", "micro-f1": "micro-F1"}


def in_force(metric: Metric, data: Facts) -> str:
    return metric_in_force(metric, data.get("suitable_metric", "accuracy"))


def percent(figure: str, metric: str) -> str:
    """A bare percentage is an accuracy."""
    return f"{figure}%" if metric == "accuracy" else f"{figure}% in {NAMES[metric]}"


def splits_vary(data: Facts) -> bool:
    return data["split"] == "random" or data.get("splits", 1) > 1


def is_multi_label(data: Facts) -> bool:
    return data.get("multi_label", False)


def has_several_graphs(data: Facts) -> bool:
    return data.get("graphs") is not None


def answers_per_node(data: Facts) -> int:
    return data["classes"] if is_multi_label(data) else 1


def is_share_of_nodes(data: Facts, metric: str) -> bool:
    """Where each node has one class, micro-F1 is accuracy."""
    return metric in ("accuracy", "micro-f1") and not is_multi_label(data)


def test_set(data: Facts) -> str:
    """Its size, in words."""
    if has_several_graphs(data):
        return plural(data["graphs"][2], "test graph")
    return plural(data["split_sizes"][2], "test node")


def shared_by_splits(data: Facts) -> str:
    if has_several_graphs(data):
        return "The splits share one set of graphs, so more seeds tell no more about other graphs."
    return "The splits share one graph's nodes, so more seeds tell no more about other nodes."


def constant_score(data: Facts, metric: str) -> float | None:
    """Of the commonest class, or of yes to every label, on the first seed's test nodes."""
    if "majority" not in data:
        return None
    if metric == "auc":
        return 50.0
    if metric != "macro-f1":
        return data["majority"]["accuracy"]
    # What is always answered has full recall, and its share of the nodes as precision.
    nodes = data["split_sizes"][2]
    f1 = [200 * count / (count + nodes) for count in data["majority"]["counts"]]
    return fmean(f1) if is_multi_label(data) else max(f1) / len(_test_counts(data))


def chance_ceiling(data: Facts, metric: str) -> float | None:
    """The best score that cannot be told from the constant answer's, if there is such a test."""
    if "majority" not in data or metric == "macro-f1" or is_multi_label(data):
        return None
    if metric == "auc":
        return statistics.auc_chance_ceiling(_test_counts(data))
    return statistics.chance_ceiling(data["majority"]["accuracy"], data["split_sizes"][2])


def beats_constant(score: float, data: Facts, metric: str) -> bool:
    """Seeds share their test nodes, so a mean over seeds is held to the bar for a single run."""
    bar = chance_ceiling(data, metric) or constant_score(data, metric)
    return bar is None or score > bar + 1e-9


def sampling_error(score: float, data: Facts, metric: str) -> float | None:
    """The standard error, in points, that the choice of test nodes adds, if it has a formula."""
    if has_several_graphs(data) or is_multi_label(data):  # the formulas need independent answers
        return None
    if is_share_of_nodes(data, metric):
        return statistics.sampling_error(score, data["split_sizes"][2])
    if metric == "auc" and len(counts := _test_counts(data)) == 2:
        return statistics.auc_sampling_error(score, *sorted(counts))
    return None


def _test_counts(data: Facts) -> list[int]:
    """Of the classes that the test nodes have."""
    return [count for count in data["majority"]["counts"] if count]
