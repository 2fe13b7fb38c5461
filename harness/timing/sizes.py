"""How much of the data is timed. A layer that works edge by edge costs edges times width."""

from collections.abc import Sequence

from harness.data.dataset import Dataset
from harness.timing.plan import BASELINE, MAX_EDGES, MEASURES, WHOLE_EPOCH, Case
from harness.training.architecture import graph_shapes
from harness.training.settings import Settings

PART_EDGE_FEATURES = 100_000_000  # all cases of the five layers then take a minute or two
PART_NODE_FEATURES = 40_000_000
WHOLE_EDGE_FEATURES = 6_000_000_000  # stock PyG then takes up to 40 s an epoch on one core


def total_width(dataset: Dataset, settings: Settings) -> int:
    """The features that pass along one edge, in all the graph layers together."""
    shapes = graph_shapes(settings, dataset.features.shape[1], dataset.num_classes)
    return sum(shape.heads * shape.features for shape in shapes)


def edge_features(dataset: Dataset, settings: Settings) -> int:
    """Those that pass along all edges and self-loops."""
    return (dataset.edges.shape[1] + dataset.num_nodes) * total_width(dataset, settings)


def timed_part(dataset: Dataset, settings: Settings) -> Dataset:
    """The data itself, if every layer can be timed on it."""
    width = total_width(dataset, settings)
    nodes, edges = PART_NODE_FEATURES // width, PART_EDGE_FEATURES // width
    return dataset.within(min(nodes, MAX_EDGES), min(edges, MAX_EDGES))


def cases_of_run(impls: Sequence[str], dataset: Dataset, settings: Settings) -> list[Case]:
    """Every measure of every layer. Graphs that are cut for those also get whole epochs."""
    cases = [Case(BASELINE, "epoch"), *(Case(impl, m) for impl in impls for m in MEASURES)]
    is_cut = dataset.graphs is not None and timed_part(dataset, settings) is not dataset
    is_affordable = "fused" in impls and edge_features(dataset, settings) <= WHOLE_EDGE_FEATURES
    if is_cut and is_affordable:
        cases += [Case(BASELINE, WHOLE_EPOCH), Case("fused", WHOLE_EPOCH)]
    return cases
