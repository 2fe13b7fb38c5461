"""Parts of large data that are small enough to check a layer on: some nodes, and their edges."""

import numpy as np

from harness.data.edges import edges_among, subgraph_around
from harness.data.splits import Split

TRAINING_GRAPHS = 4  # enough for several batches


def part_of_graph(
    edges: np.ndarray, classes: np.ndarray, max_nodes: int, max_edges: int
) -> tuple[np.ndarray, np.ndarray]:
    """It keeps neighbours together, and has enough labelled nodes to be split."""
    labelled = np.flatnonzero(classes >= 0)
    commonest = np.flatnonzero(classes == np.bincount(classes[labelled]).argmax())
    first = np.concatenate([commonest[:10], labelled[:50]])
    return subgraph_around(first, edges, len(classes), max_nodes, max_edges)


def part_of_graphs(
    edges: np.ndarray, graphs: np.ndarray, split: Split, max_nodes: int, max_edges: int
) -> tuple[np.ndarray, np.ndarray]:
    """A few graphs to train on, one to validate and one to test; whole if they fit, else cut."""
    node_counts = np.bincount(graphs)
    edge_counts = np.bincount(graphs[edges[1]], minlength=len(node_counts))
    shares = np.maximum(node_counts / max_nodes, edge_counts / max_edges)  # of the room there is
    chosen = _choose(graphs, split, shares)

    kept = []
    for left, graph in zip(range(len(chosen), 0, -1), chosen, strict=True):
        nodes = np.flatnonzero(graphs == graph)
        in_parts = [np.flatnonzero(np.isin(nodes, part)) for part in split]
        first = np.concatenate([part[:count] for count in (1, 5) for part in in_parts])
        own_edges = edges_among(nodes, edges, len(graphs))
        room = max_nodes // left, max_edges // left
        taken, taken_edges = subgraph_around(first, own_edges, len(nodes), *room)
        max_nodes, max_edges = max_nodes - len(taken), max_edges - taken_edges.shape[1]
        kept.append(nodes[taken])
    nodes = np.sort(np.concatenate(kept))
    return nodes, edges_among(nodes, edges, len(graphs))


def _choose(graphs: np.ndarray, split: Split, shares: np.ndarray) -> np.ndarray:
    """The smallest of each part, smallest first, so that the larger get what those leave over."""

    def by_size(some: np.ndarray) -> np.ndarray:
        some = np.unique(some)
        return some[shares[some].argsort(kind="stable")]

    train, val, test = (by_size(graphs[nodes]) for nodes in split)
    return by_size(np.concatenate([train[:TRAINING_GRAPHS], val[:1], test[:1]]))
