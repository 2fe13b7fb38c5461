"""A layer on a large graph, a million edges at a time, so that its memory stays bounded."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from impls.contract import Graph, Params
from impls.features import SparseRows
from impls.kernels.sparse import Pattern

EDGES_AT_ONCE = 1 << 20


@dataclass
class _Piece:
    graph: Graph
    nodes: Tensor
    edges: slice

    def rows_of(self, x: Tensor | SparseRows) -> Tensor | SparseRows:
        """Not kept between calls: pieces share nodes, so together they would hold x many times."""
        if isinstance(x, Tensor):
            return x.index_select(0, self.nodes)
        nodes, (_, starts, columns, _) = self.nodes.numpy(), x.pattern.by_row
        counts = starts[nodes + 1] - starts[nodes]
        slots = np.repeat(starts[nodes + 1] - counts.cumsum(), counts) + np.arange(counts.sum())
        rows = np.repeat(np.arange(len(nodes)), counts)
        pattern = Pattern(rows, columns[slots], (len(nodes), x.shape[1]))
        return SparseRows(pattern, x.values.index_select(0, torch.from_numpy(slots)))


def _cut(graph: Graph) -> list[_Piece]:
    """Into runs of targets. The edges must be sorted by target, as a Hop's are."""
    source, target = graph.edge_index
    pieces = []
    for first, last in pairwise(sorted({*target[::EDGES_AT_ONCE].tolist(), graph.num_targets})):
        edges = slice(*torch.searchsorted(target, target.new_tensor([first, last])).tolist())
        others = source[edges].unique()
        others = others[(others < first) | (others >= last)]
        nodes = torch.cat([torch.arange(first, last, device=source.device), others])
        position = source.new_empty(graph.num_nodes)
        position[nodes] = torch.arange(len(nodes), device=source.device)
        inner = Graph(position[graph.edge_index[:, edges]], len(nodes), last - first)
        pieces.append(_Piece(inner, nodes, edges))
    return pieces


def in_pieces(
    layer: Callable[..., Tensor], x: Tensor | SparseRows, graph: Graph, params: Params
) -> Tensor:
    """For a layer that takes target rows. The backward pass computes each piece again."""
    if graph.edge_index.shape[1] <= EDGES_AT_ONCE or params.return_attention:
        return layer(x, graph, params)

    def compute(piece: _Piece) -> Tensor:
        keep = None if params.keep is None else params.keep[piece.edges]
        value_keep = None if params.value_keep is None else params.value_keep[piece.nodes]
        own = replace(params, keep=keep, value_keep=value_keep)
        return layer(piece.rows_of(x), piece.graph, own)

    return torch.cat([checkpoint(compute, p, use_reentrant=False) for p in graph.prepared(_cut)])
