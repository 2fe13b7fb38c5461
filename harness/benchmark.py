"""python -m harness.benchmark"""

from typing import Annotated

from typer import Context, Option

from harness import cli
from impls import BUILT_IN


def benchmark(
    context: Context,
    max_edges: Annotated[
        int, Option(min=0, metavar="N", help="Leave out generated graphs larger than this.")
    ] = 5_000_000,
    rounds: Annotated[
        int, Option(min=2, max=1000, metavar="N", help="Interleaved rounds for each ratio.")
    ] = 5,
    split: cli.Split = None,
    changes: cli.Changes = None,
    retime: cli.Retime = False,
    name: cli.Name = None,
    data_dir: cli.DataDir = None,
    device: cli.Device = "cpu",
) -> int:
    """Time training against stock PyG on Cora, and the layers alone on graphs of growing size."""
    from harness.conduct import Setting, conduct
    from harness.study.machine import cores
    from harness.study.request import Wanted
    from harness.timing.suite import suite

    setting = Setting("benchmark", context)
    (recipe,) = setting.recipes(["paper"])
    setting.load(BUILT_IN)
    plans = suite(recipe.settings, rounds, device, max_edges, cores())
    wanted = [Wanted(recipe, list(BUILT_IN))]
    return conduct(
        setting.request(wanted, "benchmark", *recipe.changes, stages=("timing",), plans=plans)
    )


if __name__ == "__main__":
    cli.main(benchmark)
