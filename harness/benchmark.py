"""python -m harness.benchmark"""

from typing import Annotated

from typer import Context, Option

from harness import cli
from impls import BUILT_IN

SIZES = (10_000, 100_000, 1_000_000, 5_000_000)
OTHER_SHAPES = ((1, 64), (4, 32), (16, 4))  # heads and features, beside the paper's 8 by 8


def benchmark(
    context: Context,
    max_edges: Annotated[
        int, Option(min=0, metavar="N", help="Leave out generated graphs larger than this.")
    ] = SIZES[-1],
    rounds: Annotated[
        int, Option(min=2, max=1000, metavar="N", help="Interleaved rounds for each ratio.")
    ] = 5,
    split: cli.Split = None,
    changes: cli.Changes = None,
    name: cli.Name = None,
    data_dir: cli.DataDir = None,
    device: cli.Device = "cpu",
) -> int:
    """Time training against stock PyG on Cora, and the layers alone on graphs of growing size."""
    from harness.conduct import Setting, conduct
    from harness.study.machine import cores
    from harness.study.request import Wanted
    from harness.timing.plan import BASELINE, COMPILED, DENSE_PEER, Case, Plan, Synthetic

    setting = Setting("benchmark", context)
    (recipe,) = setting.recipes(["paper"])
    setting.load(BUILT_IN)

    def layers(graph: Synthetic, threads: int = 1) -> Plan:
        impls = ("fused", "pyg", COMPILED, "dgl", "handwritten", DENSE_PEER)
        return training.model_copy(
            update={"cases": [Case(i, "layer") for i in impls], "graph": graph, "threads": threads}
        )

    cases = [Case(BASELINE, "epoch"), *(Case(impl, "run") for impl in BUILT_IN)]
    training = Plan(cases=cases, settings=recipe.settings, rounds=rounds, device=device)
    plans, sizes = {"training": training}, [edges for edges in SIZES if edges <= max_edges]
    for kind in ("uniform", "power-law"):
        plans |= {
            f"{kind}, {edges:,} edges": layers(Synthetic(kind=kind, edges=edges)) for edges in sizes
        }
    if max_edges >= SIZES[1]:
        for heads, features in OTHER_SHAPES:
            graph = Synthetic(kind="uniform", edges=SIZES[1], heads=heads, features=features)
            plans[f"uniform, {graph.edges:,} edges, {heads} × {features}"] = layers(graph)
    if max_edges >= SIZES[2] and cores() > 1:
        graph = Synthetic(kind="power-law", edges=SIZES[2])
        plans[f"power-law, {graph.edges:,} edges, {cores()} threads"] = layers(graph, cores())
    wanted = [Wanted(recipe, list(BUILT_IN))]
    return conduct(setting.request(wanted, "benchmark", stages=("timing",), plans=plans))


if __name__ == "__main__":
    cli.main(benchmark)
