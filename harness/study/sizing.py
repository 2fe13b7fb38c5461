"""How many workers a study can have, by an estimate of the memory that each needs."""

import numpy as np

from harness.data.dataset import Dataset
from harness.study import machine
from harness.study.spec import ArmSpec, StudySpec
from harness.timing.sizes import total_width
from harness.training.settings import Settings
from impls import BUILT_IN

WORKER_BYTES = 1 << 30  # libraries, and the agreement ladder
BYTES_PER_FEATURE = 32  # eight float32 copies of each stored value
BYTES_PER_EDGE = 600  # for indices, masks and attention
BYTES_PER_IDLE_EDGE = 150  # for indices alone, in a graph outside the batch
BYTES_PER_EDGE_FEATURE = 28  # the hungriest sparse layer holds about seven float32 copies
BYTES_PER_NODE_FEATURE = 40  # fused holds none of those, but about ten for each node
CHUNK_EDGES = 2_000_000  # the built-in layers take no more at a time; a plain one takes them all


def worker_count(spec: StudySpec) -> int:
    return min(machine.cores(), most_workers(spec)) if spec.resources.device == "cpu" else 1


def most_workers(spec: StudySpec) -> int:
    """How many may live at once, busy or not. Each holds every data set."""
    data = sum(map(_data_bytes, spec.datasets))
    training = [
        _training_bytes(arm, recipe.settings, spec.datasets[arm.dataset])
        for arm in spec.arms
        for recipe in (arm.recipe, *arm.trials)
    ]
    return machine.workers_that_fit(WORKER_BYTES + data + max(training, default=0))


def _data_bytes(dataset: Dataset) -> int:
    per_edge = BYTES_PER_EDGE if dataset.graphs is None else BYTES_PER_IDLE_EDGE
    return BYTES_PER_FEATURE * dataset.features.size + per_edge * _edges(dataset)


def _training_bytes(arm: ArmSpec, settings: Settings, dataset: Dataset) -> int:
    width = total_width(dataset, settings)
    if dataset.graphs is None:
        return BYTES_PER_EDGE_FEATURE * width * _edges_at_a_time(arm, settings, dataset)
    nodes, edges = _largest_batch(dataset, dataset.graphs, settings.graphs_per_batch)
    if "fused" in arm.impls and (arm.train_fastest_only or arm.method or len(arm.impls) == 1):
        return BYTES_PER_EDGE * edges + BYTES_PER_NODE_FEATURE * width * nodes
    return (BYTES_PER_EDGE + BYTES_PER_EDGE_FEATURE * width) * edges


def _edges(dataset: Dataset) -> int:
    return dataset.edges.shape[1] + dataset.num_nodes


def _edges_at_a_time(arm: ArmSpec, settings: Settings, dataset: Dataset) -> int:
    edges = _edges(dataset)
    if not set(arm.impls) <= set(BUILT_IN):
        return edges
    targets = max(map(len, dataset.split(0)))
    receptive_field = targets * (2 * edges / dataset.num_nodes) ** settings.layers
    return int(min(edges, receptive_field, CHUNK_EDGES))


def _largest_batch(dataset: Dataset, graphs: np.ndarray, graphs_per_batch: int) -> tuple[int, int]:
    """Its nodes and edges, at most. The validation graphs are one batch, and so are the test's."""
    train, *scored = (np.unique(graphs[nodes]) for nodes in dataset.split(0))

    def most(counts: np.ndarray) -> int:
        largest = np.sort(counts[train])[::-1][: graphs_per_batch or None]
        return int(max(largest.sum(), *(counts[part].sum() for part in scored)))

    nodes = np.bincount(graphs)
    return most(nodes), most(nodes + np.bincount(graphs[dataset.edges[1]], minlength=len(nodes)))
