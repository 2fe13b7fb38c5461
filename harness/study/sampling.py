"""Which settings a method's trials have. Every method gets the same points of its space."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc

from harness.errors import InputError
from harness.training.recipe import Recipe, spell
from harness.training.settings import Settings
from harness.training.space import SHORTHANDS, Range, Space

DEFAULT_SPACE: Space = {
    "learning_rate": Range(low=2e-3, high=5e-2, log=True),
    "weight_decay": Range(low=1e-5, high=5e-3, log=True),
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8],
    "width": [16, 32, 64, 128],
}
DROPOUTS = ("input_dropout", "hidden_dropout", "attention_dropout")
MOST_EPOCHS = 1000  # a model that predicts one class ties its best score, and never loses patience
SAMPLER_SEED = 0
Values = dict[str, Any]  # by recipe key


@dataclass
class Sampler:
    recipe: Recipe  # as published, with what --set pins
    fixed: Collection[str]  # keys that are pinned, or that have no bearing on the method
    stopping: Values  # for the drawn trials

    @property
    def space(self) -> Space:
        return self.recipe.search or DEFAULT_SPACE

    def trials(self, count: int) -> list[Recipe]:
        """The recipe itself, and then draws. A larger count only adds to the list."""
        draws = [self._trial(point) for point in sobol(count - 1, len(self.space))]
        return [self.recipe, *draws][:count]

    def described(self) -> dict[str, str]:
        """In words, each key of the space that changes something."""
        return {
            key: str(values) if isinstance(values, Range) else ", ".join(map(spell, values))
            for key, values in self.space.items()
            if key not in self.fixed
            and set(keys_set_by(key, self.recipe.settings)).difference(self.fixed)
        }

    def _trial(self, point: np.ndarray) -> Recipe:
        settings = self.recipe.settings
        drawn = {
            key: _value(values, share, _is_whole(key, settings))
            for (key, values), share in zip(self.space.items(), point.tolist(), strict=True)
        }
        values = self.stopping | drawn
        return with_values(self.recipe, values, self.fixed, f"{self.recipe.name}'s search")


def sobol(count: int, dimensions: int) -> np.ndarray:
    """The first points of one scrambled sequence: [count, dimensions], each in [0, 1)."""
    power = math.ceil(math.log2(max(count, 1)))
    return qmc.Sobol(dimensions, seed=SAMPLER_SEED).random_base2(power)[: max(count, 0)]


def stopping_rule(settings: Settings) -> Values:
    """With a cap, where only patience would end a run."""
    rule = settings.model_dump(include={"stop_on", "patience", "max_epochs", "keep"})
    if settings.stop_on != "never":
        rule["max_epochs"] = min(settings.max_epochs, MOST_EPOCHS)
    return rule


def with_values(recipe: Recipe, values: Values, fixed: Collection[str], where: str) -> Recipe:
    """The recipe with these values, which may be of shorthands, on all but the `fixed` keys."""
    values = {key: value for key, value in values.items() if key not in fixed}
    plain = {key: value for key, value in values.items() if key not in SHORTHANDS}
    settings = recipe.changed(plain, where).settings  # a width is shared among these heads
    spelled_out: Values = {}
    if "dropout" in values:
        spelled_out |= dict.fromkeys(keys_set_by("dropout", settings), values["dropout"])
    if "width" in values and keys_set_by("width", settings):
        spelled_out["hidden_features"] = _features(values["width"], settings, where)
    changes = {
        key: value
        for key, value in (spelled_out | plain).items()
        if key not in fixed and value != getattr(recipe.settings, key)
    }
    return recipe.changed(changes, where) if changes else recipe


def keys_set_by(key: str, settings: Settings) -> list[str]:
    """A recipe that does without some kinds of dropout stays without them."""
    if key == "dropout":
        return [k for k in (*DROPOUTS, "value_dropout") if getattr(settings, k)] or [*DROPOUTS]
    if key == "width":
        return ["hidden_features"] if settings.hidden_layers or settings.linear_before else []
    return [key]


def _features(width: Any, settings: Settings, where: str) -> int | list[int]:
    """For each head, so that a hidden layer's output is as near as can be to this wide."""
    if type(width) is not int or width < 1:
        raise InputError(f"{where}: width = {width!r}: it must be a whole number above 0")
    heads = settings.hidden_heads if settings.hidden_merge == "concat" else 1
    if isinstance(heads, list):
        return [max(1, round(width / each)) for each in heads]
    return max(1, round(width / heads))


def _is_whole(key: str, settings: Settings) -> bool:
    if key in SHORTHANDS:
        return key == "width"
    return not isinstance(getattr(settings, key), float)


def _value(values: Range | list[Any], share: float, is_whole: bool) -> Any:
    """The value so far along a range or a list. A real number has two significant figures."""
    if isinstance(values, list):
        return values[int(share * len(values))]
    low, high = values.low, values.high + 1 if is_whole else values.high
    value = low * (high / low) ** share if values.log else low + share * (high - low)
    if is_whole:
        return int(value)
    return min(max(float(f"{value:.2g}"), low), high)
