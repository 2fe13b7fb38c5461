"""The benchmark's sessions: training on a data set, then layers alone on generated graphs."""

from harness.timing.plan import BASELINE, COMPILED, DENSE_PEER, DROP_IN, Case, Plan, Synthetic
from harness.training.settings import Settings
from impls import BUILT_IN

SIZES = (10_000, 100_000, 1_000_000, 5_000_000)
FRESH_SIZES = (200, 10_000, 1_000_000)
SHAPES = ((8, 8), (1, 64), (4, 32), (16, 4), (4, 256))  # heads and features


def suite(
    settings: Settings, rounds: int, device: str, max_edges: int, cores: int
) -> dict[str, Plan]:
    """By title."""
    cases = [Case(BASELINE, "epoch"), *(Case(impl, "run") for impl in BUILT_IN)]
    training = Plan(cases=cases, settings=settings, rounds=rounds, device=device)

    def session(graph: Synthetic, threads: int = 1) -> Plan:
        cases = [Case(layer, "layer") for layer in _layers(graph, device)]
        return training.model_copy(update={"cases": cases, "graph": graph, "threads": threads})

    plans = {_title(graph): session(graph) for graph in _graphs(device) if graph.edges <= max_edges}
    graph = Synthetic(kind="power-law", edges=1_000_000)
    if device == "cpu" and cores > 1 and graph.edges <= max_edges:
        plans[f"{_title(graph)}, {cores} threads"] = session(graph, cores)
    return {"training": training} | plans


def _graphs(device: str) -> list[Synthetic]:
    graphs = [Synthetic(kind=kind, edges=n) for kind in ("uniform", "power-law") for n in SIZES]
    edges = 100_000 if device == "cpu" else 1_000_000  # fewer would not keep a GPU busy
    graphs += [
        Synthetic(kind="uniform", edges=edges, heads=heads, features=features, attention=attention)
        for attention in ("masked", "v2")
        for heads, features in SHAPES
    ]
    return graphs + [Synthetic(kind="uniform", edges=n, fresh=True) for n in FRESH_SIZES]


def _layers(graph: Synthetic, device: str) -> list[str]:
    if graph.fresh:
        return [DROP_IN, "pyg"]
    layers = ["fused", DROP_IN, "pyg", COMPILED, "dgl"]
    if device == "cpu" and graph.is_the_papers:  # never the fastest, so shown for one shape only
        layers += ["handwritten", DENSE_PEER]
    return layers


def _title(graph: Synthetic) -> str:
    parts = [graph.kind, f"{graph.edges:,} edges"]
    if (graph.heads, graph.features) != SHAPES[0]:
        parts.append(f"{graph.heads} × {graph.features}")
    if graph.attention == "v2":
        parts.append("GATv2")
    if graph.fresh:
        parts.append("new on each call")
    return ", ".join(parts)
