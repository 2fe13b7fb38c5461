"""The benchmark's sessions: training on a data set, then layers alone on generated graphs."""

from harness.timing.plan import (
    BASELINE,
    COMPILED,
    DENSE_PEER,
    DROP_IN,
    WHOLE_EPOCH,
    Case,
    Plan,
    Synthetic,
)
from harness.training.settings import Settings
from impls import BUILT_IN

SIZES = (10_000, 100_000, 1_000_000, 5_000_000)
FRESH_SIZES = (200, 10_000, 1_000_000)
CORA = Synthetic(kind="cora", edges=13_264)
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

    graphs = [graph for graph in _graphs(device) if graph.edges <= max_edges]
    plans = {_title(graph): session(graph) for graph in graphs}
    if device == "cpu" and cores > 1:
        shared = (graph for graph in graphs if graph.kind != "power-law")
        plans |= {f"{_title(graph)}, {cores} threads": session(graph, cores) for graph in shared}
    return {"training": training} | plans


def whole_epochs(settings: Settings, rounds: int, device: str) -> dict[str, Plan]:
    """In place of the suite: the harness, and a stock script with our layers and with PyG's."""
    cases = [Case(impl, WHOLE_EPOCH) for impl in (BASELINE, DROP_IN, "fused")]
    return {"training": Plan(cases=cases, settings=settings, rounds=rounds, device=device)}


def _graphs(device: str) -> list[Synthetic]:
    graphs = [Synthetic(kind="uniform", edges=n) for n in SIZES]
    graphs += [Synthetic(kind="power-law", edges=n) for n in SIZES[:-1]]
    edges = 100_000 if device == "cpu" else 1_000_000  # fewer would not keep a GPU busy
    graphs += [
        Synthetic(kind="uniform", edges=edges, heads=heads, features=features, attention=attention)
        for attention in ("masked", "v2")
        for heads, features in SHAPES
    ]
    return graphs + [Synthetic(kind="uniform", edges=n, fresh=True) for n in FRESH_SIZES] + [CORA]


def _layers(graph: Synthetic, device: str) -> list[str]:
    if graph.fresh:
        return [DROP_IN, "pyg"]
    layers = ["fused", DROP_IN, "pyg", COMPILED, "dgl"]
    if device == "cpu" and graph.is_the_papers and graph.edges <= SIZES[1]:  # never the fastest
        layers += ["handwritten", DENSE_PEER]
    return layers


def _title(graph: Synthetic) -> str:
    if graph == CORA:
        return "the first layer on Cora's dense features"
    parts = [graph.kind, f"{graph.edges:,} edges"]
    if (graph.heads, graph.features) != SHAPES[0]:
        parts.append(f"{graph.heads} × {graph.features}")
    if graph.attention == "v2":
        parts.append("GATv2")
    if graph.fresh:
        parts.append("new on each call")
    return ", ".join(parts)
