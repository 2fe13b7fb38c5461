"""python -m harness.table"""

from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field
from typer import Option

from harness import cli
from harness.adapters.specs import is_file, is_users
from harness.data.names import built_in_name, recipe_table
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.frontend.options import Spelled, path_as_text, repeatable
from harness.study.enums import Stage
from harness.study.spec import StudySpec
from harness.training.recipe import parse_changes, spell

if TYPE_CHECKING:
    from harness.study.methods import Method

DEFAULT_METHODS = ["gat", "gatv2", "gcn", "mlp"]


def _method(given: Any) -> str:
    """A name or a recipe's file stays as it is; a layer becomes its spec."""
    given = path_as_text(given)
    if not isinstance(given, str) or is_file(given):
        return shared.layer_spec(given)
    is_layer = is_users(given) and not given.lower().endswith(".toml")
    return shared.layer_spec(given) if is_layer else given


class TableOptions(shared.StudyOptions, shared.WorkerOptions):
    """Tune several methods on several data sets with equal budgets, and say which is best."""

    verb = "table"
    dataset: Annotated[
        list[Any],
        repeatable(path_as_text),
        Spelled.as_name_or_path,
        Option(parser=str, metavar="NAME|PATH", help="By default cora. Repeatable."),
    ] = []
    method: Annotated[
        list[str],
        repeatable(_method),
        Spelled.as_layer,
        Option(
            metavar="NAME",
            help="gat, gatv2, dot, uniform, gcn, mlp, a recipe, or your class as FILE.py:Class. "
            "By default gat, gatv2, gcn and mlp. Repeatable.",
        ),
    ] = []
    trials: Annotated[
        int,
        Field(ge=0, le=10_000),
        Spelled.always,
        Option(metavar="N", help="Settings to try for each method. 0 trains each as published."),
    ] = 20
    seeds: shared.Seeds = 10
    baseline: Annotated[
        str | None,
        BeforeValidator(_method),
        Spelled.as_layer,
        Option(metavar="NAME", help="The method to compare with: by default gat, or the first."),
    ] = None
    metric: shared.MetricName = None
    recipe: Annotated[
        shared.RecipeSource, Option(metavar="NAME|FILE.toml", help="How your own layers train.")
    ] = "paper"
    directed: shared.Directed = False

    @property
    def changes(self) -> list[str]:
        return [*self.set, f"metric={self.metric}"] if self.metric else self.set

    @property
    def sources(self) -> list[Any]:
        return self.dataset or ["cora"]

    def spec(self) -> StudySpec:
        from harness.study.methods import TRIAL_SEEDS, Contest

        methods, pins = self._methods(), parse_changes(self.changes)
        baseline = self._baseline(methods)
        if "attention" in pins:
            raise InputError("--set attention would make every method the same; use --method")
        for source, method in product(self.sources, methods):
            method.pinned(recipe_table(source), pins)  # a typing mistake should not wait for data
        data, arms = self._data(), []
        for place, loaded in enumerate(data):
            table = loaded.dataset.recipe_table
            contest = Contest(loaded.dataset, place, table, pins, self.trials, self.device)
            arms += contest.arms(methods, baseline)
        return StudySpec(
            # Methods and budgets may vary under one name, so that adding to them reuses the rest.
            self.identity(data, [], ["table", *(f"{k}={spell(v)}" for k, v in pins.items())]),
            [loaded.dataset for loaded in data],
            arms,
            seeds=self.seeds,
            trial_seeds=TRIAL_SEEDS,
            stages=[Stage.agreement, Stage.accuracy],
            baseline=baseline.name,
            directed=self.directed,
            resources=self.resources,
        )

    def _methods(self) -> list["Method"]:
        """Each once."""
        from harness.study.methods import Method

        found: dict[str, Method] = {}
        for given in self.method or DEFAULT_METHODS:
            method = Method.named(given, self.recipe)
            if found.setdefault(method.name, method) != method:
                raise InputError(f"two different methods are named {method.name}; rename one")
        if self.recipe != "paper" and not any(method.layer for method in found.values()):
            raise InputError(f"--recipe is for your own layers; use --method {self.recipe}")
        return list(found.values())

    def _baseline(self, methods: list["Method"]) -> "Method":
        from harness.study.methods import Method

        by_name = {method.name: method for method in methods}
        if self.baseline is None:
            return by_name.get("gat", methods[0])
        name = self.baseline
        if name not in by_name:
            name = Method.named(name, self.recipe).name
        if name not in by_name:
            raise InputError(f"--baseline {name} is not among the methods: {', '.join(by_name)}")
        return by_name[name]

    def _data(self) -> list[shared.LoadedData]:
        """Each once, and each under a name of its own."""
        has_own = not all(map(built_in_name, self.sources))
        found: dict[str, shared.LoadedData] = {}
        for source in self.sources:
            # Beside a user's graphs, the built-in ones stay as they are published.
            loaded = self.load(source, self.directed and not (has_own and built_in_name(source)))
            found.setdefault(loaded.dataset.fingerprint, loaded)
        taken: set[str] = set()
        for loaded in found.values():
            name, number = loaded.dataset.name, 1
            while loaded.dataset.name in taken:
                number += 1
                loaded.dataset.name = f"{name}-{number}"
            taken.add(loaded.dataset.name)
        return list(found.values())


table = cli.command(TableOptions)

if __name__ == "__main__":
    cli.main(table)
