"""The small graphs on which a class is tried. All are undirected, with a self-loop on each node."""

import torch

from harness.adapters.calling.graphs import ADJACENCY, Edges


def _undirected(pairs: list[tuple[int, int]], nodes: int) -> Edges:
    loops = [(node, node) for node in range(nodes)]
    return Edges(torch.tensor(pairs + [pair[::-1] for pair in pairs] + loops).T.contiguous(), nodes)


def path_graph(nodes: int) -> Edges:
    return _undirected([(node, node + 1) for node in range(nodes - 1)], nodes)


def complete_graph(nodes: int) -> Edges:
    """Its edges are sorted by source."""
    return Edges(torch.ones(nodes, nodes).nonzero().T.contiguous(), nodes)


_FIRST = [(0, 1), (0, 2), (0, 4), (1, 2), (2, 3), (3, 4), (3, 5), (4, 5)]
_SECOND = [(6, 7), (6, 8), (7, 9), (8, 9), (9, 10)]

PROBE = _undirected(_FIRST + _SECOND, nodes=11)  # two components
FIRST_COMPONENT = _undirected(_FIRST, nodes=6)
RENUMBERED = Edges(PROBE.nodes - 1 - PROBE.index, PROBE.nodes)  # other edges, but the same sizes
LARGER = path_graph(14)  # more nodes, and more edges

# Masks of PROBE's pairs of nodes.
_IS_EDGE = ADJACENCY.make(PROBE).bool()
NEIGHBOURS = _IS_EDGE & ~torch.eye(PROBE.nodes, dtype=torch.bool)
STRANGERS = torch.matrix_power(_IS_EDGE.float(), PROBE.nodes) == 0  # no path joins them
