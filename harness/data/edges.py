"""Edge lists: [2, edges], sources then targets."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order


def canonical_edges(
    edges: np.ndarray, num_nodes: int, directed: bool
) -> tuple[np.ndarray, dict[str, int]]:
    """Sorted by target, with no repeats or self-loops; and how many of each were dropped."""
    is_loop = edges[0] == edges[1]
    sources, targets = edges[:, ~is_loop].astype(np.int64)
    codes = _distinct(targets * num_nodes + sources)  # one number for each edge
    dropped = {"repeated edges": len(sources) - len(codes), "self-loops": int(is_loop.sum())}
    if not directed:
        targets, sources = np.divmod(codes, num_nodes)
        codes = _distinct(np.concatenate([codes, sources * num_nodes + targets]))
    targets, sources = np.divmod(codes, num_nodes)
    return np.stack([sources, targets]), dropped


def subgraph_around(
    first: np.ndarray, edges: np.ndarray, num_nodes: int, max_nodes: int, max_edges: int
) -> tuple[np.ndarray, np.ndarray]:
    """As many nodes as fit, and their edges, renumbered.

    Nodes are taken in this order: `first`, those reached breadth-first from its lowest, the rest.
    """
    adjacency = sparse.csr_array((np.ones(edges.shape[1], bool), edges), (num_nodes, num_nodes))
    reached, _ = breadth_first_order(adjacency, first.min(), directed=False)
    order = np.concatenate([first, reached, np.arange(num_nodes)])
    _, first_mentions = np.unique(order, return_index=True)
    order = order[np.sort(first_mentions)]

    edges = order.argsort()[edges]  # each end's place in the order
    later_end = edges.max(0)  # an edge is in the subgraph once this end is
    edges_so_far = np.bincount(later_end, minlength=num_nodes).cumsum()
    count = min(max_nodes, int(np.searchsorted(edges_so_far, max_edges, side="right")))
    return order[:count], edges[:, later_end < count]


def edges_among(nodes: np.ndarray, edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """The edges between these nodes, with each end as its place in `nodes`."""
    place = np.full(num_nodes, -1)
    place[nodes] = np.arange(len(nodes))
    edges = place[edges]
    return edges[:, (edges >= 0).all(0)]


def _distinct(codes: np.ndarray) -> np.ndarray:
    """As np.unique, whose hashing takes ten times as long on millions of values."""
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) > 0]
