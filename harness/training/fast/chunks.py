"""A layer on a large graph, a million edges at a time, so that its memory stays bounded."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from harness.adapters.implementation import Implementation
from harness.operators.operator import Reach
from harness.training.groups import ranges
from harness.training.layers import ContractLayer
from harness.training.loop import Trainer
from impls.contract import Features, Graph, Layer, Params
from impls.features import SparseRows
from impls.kernels.sparse import Pattern

EDGES_AT_ONCE = 1 << 20


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact where a target needs only its own edges. A layer for replay needs little memory."""
    is_local = trainer.settings.operator.reach == Reach.NEIGHBOURS
    return is_local and "target_rows" in impl.supports and "replay" not in impl.supports


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    for layer in trainer.network.find(ContractLayer):
        layer.function = partial(in_chunks, layer.function)
    return trainer


def in_chunks(layer: Layer, x: Features, graph: Graph, params: Params) -> Tensor:
    """The backward pass computes each chunk again."""
    if graph.edge_index.shape[1] <= EDGES_AT_ONCE:
        return layer(x, graph, params)

    def compute(chunk: _Chunk) -> Tensor:
        keep = None if params.keep is None else params.keep[chunk.edges]
        value_keep = None if params.value_keep is None else params.value_keep[chunk.nodes]
        own = replace(params, keep=keep, value_keep=value_keep)
        return layer(chunk.rows_of(x), chunk.graph, own)

    return torch.cat([checkpoint(compute, c, use_reentrant=False) for c in graph.prepared(_cut)])


@dataclass
class _Chunk:
    graph: Graph
    nodes: Tensor  # a run of targets, then their other sources
    edges: slice

    def rows_of(self, x: Features) -> Features:
        """Not kept between calls: chunks share nodes, so together they would hold x many times."""
        if isinstance(x, Tensor):
            return x.index_select(0, self.nodes)
        nodes, (_, starts, columns, _) = self.nodes.numpy(), x.pattern.by_row
        slots = ranges(starts[nodes], starts[nodes + 1])
        rows = np.repeat(np.arange(len(nodes)), starts[nodes + 1] - starts[nodes])
        pattern = Pattern(rows, columns[slots], (len(nodes), x.shape[1]))
        return SparseRows(pattern, x.values.index_select(0, torch.from_numpy(slots)))


def _cut(graph: Graph) -> list[_Chunk]:
    """Into runs of targets. The edges must be sorted by target, as a Subgraph's are."""
    source, target = graph.edge_index
    chunks = []
    for first, last in pairwise(sorted({*target[::EDGES_AT_ONCE].tolist(), graph.num_targets})):
        edges = slice(*torch.searchsorted(target, target.new_tensor([first, last])).tolist())
        others = source[edges].unique()
        others = others[(others < first) | (others >= last)]
        nodes = torch.cat([torch.arange(first, last, device=source.device), others])
        position = source.new_empty(graph.num_nodes)
        position[nodes] = torch.arange(len(nodes), device=source.device)
        inner = Graph(position[graph.edge_index[:, edges]], len(nodes), last - first)
        chunks.append(_Chunk(inner, nodes, edges))
    return chunks
