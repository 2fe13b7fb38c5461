"""Generated graphs with ten edges per node, self-loops included."""

import numpy as np

from harness.timing.plan import Synthetic

EDGES_PER_NODE, INPUTS = 10, 64


def generate(graph: Synthetic) -> tuple[np.ndarray, np.ndarray]:
    """Features, and edges sorted by target."""
    rng, nodes = np.random.default_rng(0), graph.edges // EDGES_PER_NODE
    # Under the power law, a node's expected degree falls as rank^(-2/3): an exponent of 2.5.
    power = 1 if graph.kind == "uniform" else 3
    pairs = rng.permutation(nodes)[(nodes * rng.random((2, 2 * graph.edges)) ** power).astype(int)]
    codes = (pairs[0] * nodes + pairs[1])[pairs[0] != pairs[1]]
    first_seen = np.sort(np.unique(codes, return_index=True)[1])[: graph.edges - nodes]
    codes = np.sort(np.concatenate([codes[first_seen], np.arange(nodes) * (nodes + 1)]))
    return rng.standard_normal((nodes, INPUTS), np.float32), np.stack(
        [codes % nodes, codes // nodes]
    )
