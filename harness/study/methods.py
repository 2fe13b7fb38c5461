"""A table's methods: what each name stands for, and the arm that it gives on a data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.adapters.specs import is_users
from harness.data.dataset import Dataset
from harness.errors import InputError, suggest
from harness.operators import OPERATORS, Operator
from harness.study.paths import legible, shown
from harness.study.sampling import Sampler, Values, keys_set_by, stopping_rule, with_values
from harness.study.spec import ArmSpec
from harness.training.recipe import Recipe, built_in, load_recipe
from harness.training.settings import metric_in_force

OPERATOR_RECIPES = {operator.name: operator.recipe for operator in OPERATORS.values()}
FASTEST_FIRST = ("fused", "pyg", "dense")  # between them, they compute every operator
# Beyond the most that --seeds allows, so that the winner's luck is no part of its final runs.
TRIAL_SEEDS = (1_000_000, 1_000_001, 1_000_002)


@dataclass(frozen=True)
class Method:
    name: str
    recipe: str  # a built-in name or a file
    layer: str = ""  # a user's; else a built-in layer computes it

    @classmethod
    def named(cls, given: str, users_recipe: str) -> "Method":
        if (name := given.lower()) in OPERATOR_RECIPES:
            return cls(name, OPERATOR_RECIPES[name])
        if name in built_in():
            return cls(name, name)
        if (path := Path(given).expanduser()).is_file():
            is_taken = path.stem.lower() in (*OPERATOR_RECIPES, *built_in())
            return cls(legible(path.name if is_taken else path.stem), str(path.resolve()))
        if is_users(given):
            return cls(shown(given), users_recipe, given)
        hint = suggest(given, dict.fromkeys([*OPERATOR_RECIPES, *built_in()]))
        raise InputError(
            f"there is no method or file {given} (yours is FILE.toml or FILE.py:Class); {hint}"
        )

    def pinned(self, recipe_table: str, pins: Values, known_as: str | None = None) -> Recipe:
        """Its recipe, with the values of --set that bear on it."""
        recipe = load_recipe(self.recipe, recipe_table, known_as=known_as)
        recipe.name = legible(recipe.name)
        if self.layer:  # a new model, whatever figure its recipe has
            recipe.published = None
        return with_values(recipe, pins, _idle_keys(recipe.settings.operator), "--set")


@dataclass
class Contest:
    """What is the same for every method on one data set."""

    dataset: Dataset
    place: int  # of the data set among the study's
    recipe_table: str
    pins: Values  # from --set
    trials: int
    device: str

    def arms(self, methods: Sequence[Method], baseline: Method) -> list[ArmSpec]:
        """All are scored in the baseline's metric."""
        metric = self._metric(self._pinned(baseline))
        return [self._arm(method, metric) for method in methods]

    def _arm(self, method: Method, metric: str) -> ArmSpec:
        recipe = self._pinned(method)
        if self._metric(recipe) != metric:
            recipe = recipe.changed({"metric": metric})
        operator = recipe.settings.operator
        pinned = {each for key in self.pins for each in (key, *keys_set_by(key, recipe.settings))}
        # An operator's published rule may stop it sooner than its rivals, whatever else is drawn.
        rule = (
            load_recipe("paper", self.recipe_table) if method.name in OPERATOR_RECIPES else recipe
        )
        sampler = Sampler(recipe, pinned | _idle_keys(operator), stopping_rule(rule.settings))
        return ArmSpec(
            recipe,
            [method.layer] if method.layer else self._built_in_layers(operator),
            dataset=self.place,
            method=method.name,
            checked=self.place == 0,
            trials=sampler.trials(self.trials),
            space=sampler.described(),
        )

    def _pinned(self, method: Method) -> Recipe:
        return method.pinned(self.recipe_table, self.pins, self.dataset.known_as)

    def _metric(self, recipe: Recipe) -> str:
        return metric_in_force(recipe.settings.metric, self.dataset.suitable_metric)

    def _built_in_layers(self, operator: Operator) -> Sequence[str]:
        """The others take seconds to load, so they are offered only where fused may not do."""
        fused_suffices = self.device == "cpu" and not operator.is_quadratic
        return FASTEST_FIRST[:1] if fused_suffices else FASTEST_FIRST


def _idle_keys(operator: Operator) -> set[str]:
    """The recipe keys that have no bearing on it."""
    idle = set()
    if not operator.has_attention:
        idle.add("attention_dropout")
    if "score_bias" not in operator.learns:
        idle.add("score_biases")
    if len(operator.matrices) == 1:
        idle.add("share_weights")
    return idle
