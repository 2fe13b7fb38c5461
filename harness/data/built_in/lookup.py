"""Dictionary lookup, after Brody, Alon and Yahav (2022), Figure 3.

Each small graph is a dictionary. A key node holds a name and a value; a query node holds a name,
hears from every key, and is labelled with the value of the key of that name. So each query has to
attend to another key, which GAT cannot do: one head ranks the keys alike for all queries.
"""

import numpy as np

from harness.data.dataset import Dataset, assemble
from harness.data.splits import Split

KEYS = 10  # in each graph, with as many queries and classes
GRAPHS = {"train": 200, "val": 50, "test": 50}
SEED = 0


def generate() -> Dataset:
    graphs = sum(GRAPHS.values())
    nodes = np.arange(graphs * 2 * KEYS).reshape(graphs, 2, KEYS)
    queries, keys = nodes[:, 0], nodes[:, 1]  # each [graphs, KEYS]
    names, values = np.arange(KEYS), _distinct_permutations(graphs)

    features = np.zeros((nodes.size, 2 * KEYS))  # the one-hot name, then the one-hot value
    features[queries, names] = features[keys, names] = features[keys, KEYS + values] = 1
    labels = np.full(nodes.size, -1)
    labels[queries] = values
    edges = np.reshape(np.broadcast_arrays(keys[:, :, None], queries[:, None, :]), (2, -1))

    train, val, test = np.split(queries, [GRAPHS["train"], GRAPHS["train"] + GRAPHS["val"]])
    split = Split(train.ravel(), val.ravel(), test.ravel())
    return assemble(
        "lookup", features, edges, labels, directed=True, fixed_splits=(split,), generated=True
    )


def _distinct_permutations(count: int) -> np.ndarray:
    """[count, KEYS]. None comes twice, so no test graph is a training graph."""
    rng = np.random.default_rng([SEED, *b"lookup"])
    drawn: dict[tuple[int, ...], None] = {}  # a set that keeps its order
    while len(drawn) < count:
        drawn[tuple(rng.permutation(KEYS))] = None
    return np.array(list(drawn))
