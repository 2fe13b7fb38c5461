"""Generated graphs. Their edges include a self-loop for each node."""

import numpy as np

from harness.timing.plan import Synthetic

EDGES_PER_NODE, INPUTS = 10, 64


def generate(graph: Synthetic) -> tuple[np.ndarray, np.ndarray]:
    """Features [nodes, inputs], and edges [2, edges] sorted by target."""
    rng, nodes = np.random.default_rng(0), graph.edges // EDGES_PER_NODE
    # Under the power law, a node's expected degree falls as rank^(-2/3): an exponent of 2.5.
    power = 1 if graph.kind == "uniform" else 3
    node_of_rank = rng.permutation(nodes)
    # Draw twice as many edges as are needed, and take the first distinct ones.
    ranks = (nodes * rng.random((2, 2 * graph.edges)) ** power).astype(int)
    target, source = node_of_rank[ranks]
    codes = (target * nodes + source)[target != source]  # one number for each edge
    first_seen = np.sort(np.unique(codes, return_index=True)[1])[: graph.edges - nodes]
    self_loops = np.arange(nodes) * (nodes + 1)
    target, source = np.divmod(np.sort(np.concatenate([codes[first_seen], self_loops])), nodes)
    x = rng.standard_normal((nodes, INPUTS), np.float32)
    return x, np.stack([source, target])
