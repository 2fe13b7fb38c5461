"""From a record as an earlier release stored it to today's fields. Files are never rewritten.

A field that is only added needs no migration, but a default. So does a new recipe key.
"""

from collections.abc import Callable
from typing import Any

Content = dict[str, Any]  # a line of a .jsonl file, or study.json


def _name_the_metric(content: Content) -> Content:
    """Every score was an accuracy. The kept weights' is known if it is a point of the curve."""
    if not (scores := content.get("scores")):
        return content
    scores = dict(scores)
    curve = scores.pop("val_accuracy")
    point, between_points = divmod(scores["kept_epoch"], scores["curve_stride"])
    scores |= {
        "metric": "accuracy",
        "val_score": None if between_points else curve[point],
        "val_scores": curve,
        "test_score": scores["test_accuracy"],
    }
    return content | {"scores": scores}


# By the format that each leads to.
MIGRATIONS: dict[int, Callable[[Content], Content]] = {3: _name_the_metric}


def migrated(content: Content) -> Content:
    """Its `format` stays as it was stored."""
    for number, migrate in sorted(MIGRATIONS.items()):
        if content["format"] < number:
            content = migrate(content)
    return content
