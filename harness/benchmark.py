"""python -m harness.benchmark"""

from typing import Annotated

from pydantic import Field
from typer import Option

from harness import cli
from harness.frontend import shared_options as shared
from harness.study.enums import Stage
from harness.study.machine import cores
from harness.study.spec import ArmSpec, Resources, StudySpec
from harness.timing.suite import suite
from impls import BUILT_IN


class BenchmarkOptions(shared.StudyOptions):
    """Time training against stock PyG on Cora, and the layers alone on graphs of growing size."""

    verb = "benchmark"
    max_edges: Annotated[
        int, Field(ge=0), Option(metavar="N", help="Leave out generated graphs larger than this.")
    ] = 5_000_000
    rounds: Annotated[
        int, Field(ge=2, le=1000), Option(metavar="N", help="Interleaved rounds for each ratio.")
    ] = 5
    retime: shared.Retime = False
    device: shared.Device = "cpu"

    def spec(self) -> StudySpec:
        data = self.load("cora")
        (recipe,) = self.recipes(["paper"], data)
        return StudySpec(
            self.identity([data], [recipe], ["benchmark", *recipe.changes]),
            [data.dataset],
            [ArmSpec(recipe, BUILT_IN)],
            stages=[Stage.timing],
            timing_plans=suite(recipe.settings, self.rounds, self.device, self.max_edges, cores()),
            retime=self.retime,
            resources=Resources(self.device),
        )


benchmark = cli.command(BenchmarkOptions)

if __name__ == "__main__":
    cli.main(benchmark)
