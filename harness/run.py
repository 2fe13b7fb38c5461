"""python -m harness.run"""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator
from typer import Option

from harness import cli
from harness.console import say
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.frontend.options import lower_case, positive, repeatable
from harness.study.enums import Role, Stage
from harness.study.spec import ArmSpec, StudySpec
from harness.training.figures import default_margin, parse_claim
from harness.training.recipe import PUBLISHED
from impls import BUILT_IN


class Train(StrEnum):
    all = "all"
    fastest = "fastest"


def _claim_as_text(given: str | Sequence[float]) -> str:
    figure = parse_claim(given)
    return f"{figure.mean},{figure.sd},{figure.runs}"


class RunOptions(shared.StudyOptions, shared.WorkerOptions):
    """Check GAT layers against an oracle, train them over many seeds, time them, and report."""

    verb = "run"
    seeds: shared.Seeds = 10
    impl: Annotated[
        shared.Layers,
        Option(
            metavar="NAME",
            help=f"{', '.join(BUILT_IN)} (by default all), or your class or function as "
            "FILE.py:NAME or package.module:NAME. Repeatable.",
        ),
    ] = []
    dataset: shared.DataSource = "cora"
    directed: shared.Directed = False
    recipe: Annotated[
        shared.RecipeSources,
        Option(metavar="NAME|FILE.toml", help="How to train; by default paper. Repeatable."),
    ] = []
    only: Annotated[
        list[Stage],
        repeatable(lower_case),
        Option(
            case_sensitive=False, metavar="STAGE", help="agreement, accuracy or timing. Repeatable."
        ),
    ] = []
    train: Annotated[
        Train | None,
        BeforeValidator(lower_case),
        Option(
            case_sensitive=False,
            help="Train every layer, or only the fastest that can run each recipe. By default all; "
            "on several graphs the fastest, unless --impl names them.",
        ),
    ] = None
    margin: Annotated[
        float | None,
        AfterValidator(positive),
        Option(metavar="POINTS", help="How near a figure counts as reproduced: 1, or 0.5 on ppi."),
    ] = None
    metric: shared.MetricName = None
    claim: Annotated[
        str | None,
        BeforeValidator(_claim_as_text),
        Option(metavar="MEAN,SD,RUNS", help="Give a verdict against this figure."),
    ] = None
    retime: shared.Retime = False

    @model_validator(mode="after")
    def _retime_needs_timing(self) -> Self:
        if self.retime and Stage.timing not in self.stages:
            raise InputError("--retime measures timing, which --only leaves out; add --only timing")
        return self

    @property
    def stages(self) -> list[Stage]:
        return [stage for stage in Stage if stage in self.only or not self.only]

    @property
    def changes(self) -> list[str]:
        return [*self.set, f"metric={self.metric}"] if self.metric else self.set

    def spec(self) -> StudySpec:
        named = list(dict.fromkeys(self.impl))
        data, recipes = self.load_with_recipes(
            self.dataset, self.directed, self.recipe or ["paper"]
        )
        fastest = self.train is Train.fastest
        if self.train is None and data.dataset.graphs is not None and not named:
            fastest = True
            if Stage.accuracy in self.stages:
                say("On several graphs only the fastest layer is trained; --train all trains all.")
        arms = [
            ArmSpec(recipe, named or BUILT_IN, checked=True, timed=True, train_fastest_only=fastest)
            for recipe in recipes
        ]
        is_public_cora = (data.dataset.name, data.dataset.split_name) == ("cora", "public")
        if is_public_cora and not (self.impl or self.recipe or self.changes):
            published = self.recipes(PUBLISHED, data)
            arms += [ArmSpec(recipe, ["fused"], role=Role.published) for recipe in published]
        name_parts = [*(recipe.name for recipe in recipes), *recipes[0].changes]
        return StudySpec(
            self.identity([data], recipes, name_parts, self.recipe),
            [data.dataset],
            arms,
            seeds=self.seeds,
            stages=self.stages,
            required=named,
            retime=self.retime,
            claim=parse_claim(self.claim) if self.claim else None,
            margin=self.margin or default_margin(data.dataset.known_as),
            directed=self.directed,
            resources=self.resources,
        )


run = cli.command(RunOptions)

if __name__ == "__main__":
    cli.main(run)
