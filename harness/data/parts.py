"""Parts of large data that are small enough to check a layer on: some nodes, and their edges."""

import numpy as np

from harness.data.edges import edges_among, subgraph_around
from harness.data.splits import Split

FEWEST_TRAINING_GRAPHS = 4  # enough for several batches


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
    """A graph to validate, one to test, and as many to train on as fit. Large ones are cut."""
    train, val, test = (np.unique(graphs[nodes]) for nodes in split)
    needed = np.unique([val[0], test[0], *train[:FEWEST_TRAINING_GRAPHS]])
    order = np.concatenate([needed, np.setdiff1d(train, needed)])
    node_counts = np.bincount(graphs)
    edge_counts = np.bincount(graphs[edges[1]], minlength=len(node_counts))
    fits = (node_counts[order].cumsum() <= max_nodes) & (edge_counts[order].cumsum() <= max_edges)
    if fits.sum() >= len(needed):
        nodes = np.flatnonzero(np.isin(graphs, order[fits]))
    else:
        smallest_first = needed[node_counts[needed].argsort(kind="stable")]
        members = [np.flatnonzero(graphs == graph) for graph in smallest_first]
        nodes = _cut(members, edges, len(graphs), split, max_nodes, max_edges)
    return nodes, edges_among(nodes, edges, len(graphs))


def _cut(
    members: list[np.ndarray],
    edges: np.ndarray,
    num_nodes: int,
    split: Split,
    max_nodes: int,
    max_edges: int,
) -> np.ndarray:
    """Some of each graph's nodes: an equal share of the room that the graphs before it left."""
    kept: list[np.ndarray] = []
    for nodes in members:
        in_parts = [np.flatnonzero(np.isin(nodes, part)) for part in split]
        # One node of each part before more of any, so that no part comes out empty.
        first = np.concatenate([part[:count] for count in (1, 5) for part in in_parts])
        graphs_left = len(members) - len(kept)
        room = max_nodes // graphs_left, max_edges // graphs_left
        own_edges = edges_among(nodes, edges, num_nodes)
        taken, taken_edges = subgraph_around(first, own_edges, len(nodes), *room)
        max_nodes, max_edges = max_nodes - len(taken), max_edges - taken_edges.shape[1]
        kept.append(nodes[taken])
    return np.sort(np.concatenate(kept))
