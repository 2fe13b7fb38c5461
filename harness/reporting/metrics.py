"""What a report must know of a metric: its name, and what a constant answer scores in it."""

from typing import Any

from harness.reporting import statistics
from harness.training.settings import Metric, metric_in_force

Facts = dict[str, Any]  # from Dataset.facts(); a study stored in format 1 lacks some
NAMES = {"accuracy": "accuracy", "auc": "ROC-AUC", "macro-f1": "macro-F1", "micro-f1": "micro-F1"}
SHARES_OF_NODES = ("accuracy", "micro-f1")  # the same, where each node has one class


def in_force(metric: Metric, data: Facts) -> str:
    return metric_in_force(metric, data.get("suitable_metric", "accuracy"))


def percent(figure: str, metric: str) -> str:
    """A bare percentage is an accuracy."""
    return f"{figure}%" if metric == "accuracy" else f"{figure}% in {NAMES[metric]}"


def splits_vary(data: Facts) -> bool:
    return data["split"] == "random" or data.get("splits", 1) > 1


def constant_score(data: Facts, metric: str) -> float | None:
    """Of always answering the commonest class among the first seed's test nodes, if stored."""
    if "majority" not in data:
        return None
    share = data["majority"]["accuracy"] / 100
    if metric == "auc":
        return 50.0
    if metric == "macro-f1":  # that class has this precision and full recall; the others score 0
        return 100 * 2 * share / (1 + share) / len(_test_counts(data))
    return data["majority"]["accuracy"]


def chance_ceiling(data: Facts, metric: str) -> float | None:
    """The best score that cannot be told from the constant answer's. Macro-F1 has no such test."""
    if "majority" not in data or metric == "macro-f1":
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
    if metric in SHARES_OF_NODES:
        return statistics.sampling_error(score, data["split_sizes"][2])
    if metric == "auc" and len(counts := _test_counts(data)) == 2:
        return statistics.auc_sampling_error(score, *sorted(counts))
    return None


def _test_counts(data: Facts) -> list[int]:
    """Of the classes that the test nodes have."""
    return [count for count in data["majority"]["counts"] if count]
