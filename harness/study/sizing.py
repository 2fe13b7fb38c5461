"""How many workers a study can have, by an estimate of the memory that each needs."""

from harness.study import machine
from harness.study.request import Request
from harness.training.architecture import graph_shapes
from impls import BUILT_IN

WORKER_BYTES = 1 << 30  # libraries, and the agreement ladder
BYTES_PER_EDGE_FEATURE = 28  # the hungriest sparse layer holds about seven float32 copies
BYTES_PER_EDGE = 600  # for indices, masks and attention


def worker_count(request: Request) -> int:
    return min(machine.cores(), most_workers(request)) if request.device == "cpu" else 1


def most_workers(request: Request) -> int:
    """How many may live at once, busy or not."""
    dataset, hungriest = request.dataset, 0.0
    edges, split = dataset.edges.shape[1] + dataset.num_nodes, dataset.split(0)
    for wanted in request.wanted:
        settings = wanted.recipe.settings
        shapes = graph_shapes(settings, dataset.features.shape[1], dataset.num_classes)
        reach = max(map(len, split)) * (2 * edges / dataset.num_nodes) ** settings.layers
        # The built-in layers take about a million edges at a time; a plain one takes them all.
        reach = min(edges, reach, 2e6) if set(wanted.specs) <= set(BUILT_IN) else edges
        hungriest = max(hungriest, reach * sum(s.heads * s.features for s in shapes))
    features = 8 * 4 * dataset.features.size + BYTES_PER_EDGE * edges
    each = int(WORKER_BYTES + features + BYTES_PER_EDGE_FEATURE * hungriest)
    return machine.workers_that_fit(each)
