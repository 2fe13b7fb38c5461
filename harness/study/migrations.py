"""From a record as an earlier release stored it to today's fields. Files are never rewritten.

A field that is only added needs no migration, but a default. So does a new recipe key.
"""

import shlex
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from harness.study.digests import subject_digest
from harness.training.recipe import built_in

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


def _split_the_roles(content: Content) -> Content:
    """A role such as "forward:stop_on, patience" held its factor."""
    if "arms" not in content:
        return content
    arms = []
    for arm in content["arms"]:
        role, _, factor = arm["role"].partition(":")
        arms.append(arm | {"role": role, "factor": factor.split(", ") if factor else []})
    return content | {"arms": arms}


def _read_the_command(content: Content) -> Content:
    """Only the command line said which recipe files a study had, and whether it was directed."""
    if "command" not in content:
        return content
    words = shlex.split(content["command"])
    sources = [value for flag, value in pairwise(words) if flag in ("--recipe", "--against")]
    labels = [
        " ".join([arm["recipe"]["name"], *arm["recipe"]["changes"]])
        for arm in content["arms"]
        if arm["role"] in ("main", "recipe", "against")
    ]
    files = [source for source in sources if source.lower() not in built_in()]
    subject = subject_digest(content["kind"], content["data"]["fingerprint"], labels, files)
    return content | {"subject": subject, "directed": "--directed" in words}


# By the format that they lead to. Each leaves alone what it is not about.
MIGRATIONS: dict[int, list[Callable[[Content], Content]]] = {
    3: [_name_the_metric, _split_the_roles, _read_the_command]
}


def migrated(content: Content) -> Content:
    """Its `format` stays as it was stored."""
    for number, steps in sorted(MIGRATIONS.items()):
        if content["format"] < number:
            for migrate in steps:
                content = migrate(content)
    return content
