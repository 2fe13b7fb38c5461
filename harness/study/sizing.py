"""How many workers a study can have, by an estimate of the memory that each needs."""

from harness.data.dataset import Dataset
from harness.study import machine
from harness.study.spec import ArmSpec, StudySpec
from harness.training.architecture import graph_shapes
from impls import BUILT_IN

WORKER_BYTES = 1 << 30  # libraries, and the agreement ladder
BYTES_PER_FEATURE = 32  # eight float32 copies of each stored value
BYTES_PER_EDGE_FEATURE = 28  # the hungriest sparse layer holds about seven float32 copies
BYTES_PER_EDGE = 600  # for indices, masks and attention
CHUNK_EDGES = 2_000_000  # the built-in layers take no more at a time; a plain one takes them all


def worker_count(spec: StudySpec) -> int:
    return min(machine.cores(), most_workers(spec)) if spec.resources.device == "cpu" else 1


def most_workers(spec: StudySpec) -> int:
    """How many may live at once, busy or not. Each holds every data set."""
    data = sum(
        BYTES_PER_FEATURE * dataset.features.size + BYTES_PER_EDGE * _edges(dataset)
        for dataset in spec.datasets
    )
    hungriest = max((_edge_features(a, spec.datasets[a.dataset]) for a in spec.arms), default=0)
    return machine.workers_that_fit(WORKER_BYTES + data + BYTES_PER_EDGE_FEATURE * hungriest)


def _edges(dataset: Dataset) -> int:
    return dataset.edges.shape[1] + dataset.num_nodes


def _edge_features(arm: ArmSpec, dataset: Dataset) -> int:
    """The most edges that it works on at a time, times the features of all its layers."""
    edges, targets = _edges(dataset), max(map(len, dataset.split(0)))
    counts = []
    for recipe in (arm.recipe, *arm.trials):
        shapes = graph_shapes(recipe.settings, dataset.features.shape[1], dataset.num_classes)
        at_a_time = edges
        if set(arm.impls) <= set(BUILT_IN):
            receptive_field = targets * (2 * edges / dataset.num_nodes) ** recipe.settings.layers
            at_a_time = int(min(edges, receptive_field, CHUNK_EDGES))
        counts.append(at_a_time * sum(shape.heads * shape.features for shape in shapes))
    return max(counts)
