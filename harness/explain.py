"""python -m harness.explain"""

from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator
from typer import Option

from harness import cli
from harness.console import say
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.frontend.options import Spelled
from harness.study.enums import Role
from harness.study.spec import ArmSpec, StudySpec
from harness.training.recipe import Recipe, spell
from impls import BUILT_IN

# These make sense only together: "never" with the paper's cap would train for 100,000 epochs.
STOPPING = ("stop_on", "patience", "max_epochs")
# So do these, where the number of layers differs and a recipe lists a value for each,
# together with any other key that is listed so.
DEPTH = ("layers", "hidden_heads", "hidden_features")


class ExplainOptions(shared.StudyOptions, shared.WorkerOptions):
    """Measure what each difference between two recipes is worth. --set changes both."""

    verb = "explain"
    recipe: Annotated[
        shared.RecipeSource, Option(metavar="NAME|FILE.toml", help="The recipe to explain.")
    ]
    against: Annotated[
        shared.RecipeSource,
        Spelled.always,
        Option(metavar="NAME|FILE.toml", help="The recipe to compare it with."),
    ] = "paper"
    seeds: shared.Seeds = 30
    impl: Annotated[
        str | None,
        BeforeValidator(shared.layer_spec),
        Spelled.as_layer,
        Option(metavar="NAME", help="By default the fastest that can run each recipe."),
    ] = None
    dataset: shared.DataSource = "cora"
    directed: shared.Directed = False

    def spec(self) -> StudySpec:
        sources = [self.recipe, self.against]
        # There is only one recipe, if it is named twice.
        data, recipes = self.load_with_recipes(self.dataset, self.directed, sources)
        first, second = recipes[0], recipes[-1]
        if first.settings == second.settings:
            raise InputError(
                f"{self.recipe} and {self.against} have the same settings, "
                "so there is no gap to explain"
            )
        named = [self.impl] if self.impl else []

        def arm(recipe: Recipe, role: Role, factor: list[str]) -> ArmSpec:
            impls = named or BUILT_IN
            return ArmSpec(recipe, impls, role=role, factor=factor, train_fastest_only=True)

        arms = [arm(first, Role.recipe, []), arm(second, Role.against, [])]
        ours, theirs = first.settings.model_dump(), second.settings.model_dump()
        for factor in _factors(first, second):
            for key in factor:
                values = spell(ours[key]), spell(theirs[key])
                say(f"{key}: {values[0]} in {first.name}, {values[1]} in {second.name}")
            for role, base, other in ((Role.forward, first, theirs), (Role.backward, second, ours)):
                with suppress(InputError):  # no valid recipe: the report shows this end as not run
                    arms.append(arm(base.changed({k: other[k] for k in factor}), role, factor))
        name_parts = [first.name, "against", second.name, *first.changes]
        return StudySpec(
            self.identity([data], recipes, name_parts, sources),
            [data.dataset],
            arms,
            seeds=self.seeds,
            required=named,
            directed=self.directed,
            resources=self.resources,
        )


def _factors(first: Recipe, second: Recipe) -> list[list[str]]:
    """The keys that differ, in groups that are changed together."""
    ours, theirs = first.settings.model_dump(), second.settings.model_dump()
    differing = [key for key in ours if ours[key] != theirs[key]]
    listed = [key for key in ours if isinstance(ours[key], list) or isinstance(theirs[key], list)]
    groups: list[tuple[str, ...]] = [STOPPING]
    if listed and "layers" in differing:
        groups.append((*DEPTH, *listed))
    factors: dict[tuple[str, ...], list[str]] = {}
    for key in differing:
        group = next((group for group in groups if key in group), (key,))
        factors.setdefault(group, []).append(key)
    return list(factors.values())


explain = cli.command(ExplainOptions)

if __name__ == "__main__":
    cli.main(explain)
