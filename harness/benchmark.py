"""python -m harness.benchmark"""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator
from typer import Option

from harness import cli
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.frontend.options import Spelled, path_as_text
from harness.study.enums import Stage
from harness.study.machine import cores
from harness.study.spec import ArmSpec, Resources, StudySpec
from harness.timing.suite import SIZES, suite, whole_epochs
from impls import BUILT_IN


class BenchmarkOptions(shared.StudyOptions):
    """Time training against stock PyG on Cora, and the layers alone on graphs of growing size."""

    verb = "benchmark"
    dataset: Annotated[
        Any,
        BeforeValidator(path_as_text),
        Spelled.as_name_or_path,
        Option(
            parser=str,
            metavar="NAME|PATH",
            help="Instead, time whole epochs on this data: fused, gat_bench.nn and stock PyG.",
        ),
    ] = None
    directed: shared.Directed = False
    recipe: Annotated[
        shared.RecipeSource,
        Option(metavar="NAME|FILE.toml", help="With --dataset: which model to train."),
    ] = "paper"
    max_edges: Annotated[
        int, Field(ge=0), Option(metavar="N", help="Leave out generated graphs larger than this.")
    ] = SIZES[-1]
    rounds: Annotated[
        int, Field(ge=2, le=1000), Option(metavar="N", help="Interleaved rounds for each ratio.")
    ] = 5
    retime: shared.Retime = False
    device: shared.Device = "cpu"

    @model_validator(mode="after")
    def _options_fit_what_is_timed(self) -> Self:
        if self.dataset is None and (self.recipe != "paper" or self.directed):
            raise InputError("--recipe and --directed are for timing whole epochs; add --dataset")
        if self.dataset is not None and self.max_edges != SIZES[-1]:
            raise InputError("--max-edges is for the generated graphs, which --dataset leaves out")
        return self

    def spec(self) -> StudySpec:
        source = "cora" if self.dataset is None else self.dataset
        data, (recipe,) = self.load_with_recipes(source, self.directed, [self.recipe])
        if self.dataset is None:
            impls, words = list(BUILT_IN), ["benchmark"]
            plans = suite(recipe.settings, self.rounds, self.device, self.max_edges, cores())
        else:
            impls, words = ["fused"], [recipe.name, "benchmark"]
            plans = whole_epochs(recipe.settings, self.rounds, self.device)
        return StudySpec(
            self.identity([data], [recipe], [*words, *recipe.changes], [self.recipe]),
            [data.dataset],
            [ArmSpec(recipe, impls)],
            stages=[Stage.timing],
            timing_plans=plans,
            directed=self.directed,
            retime=self.retime,
            resources=Resources(self.device),
        )


benchmark = cli.command(BenchmarkOptions)

if __name__ == "__main__":
    cli.main(benchmark)
