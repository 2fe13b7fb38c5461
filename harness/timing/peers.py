"""Layers that are timed as modules, just as their users call them."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from harness.timing.plan import COMPILED, DENSE_PEER, DROP_IN, Synthetic
from impls import drop_in


def module_layer(
    name: str, graph: Synthetic, x: Tensor, edge_index: Tensor
) -> tuple[Callable[[], Tensor], list[Tensor]]:
    """Its forward pass, and its parameters."""
    sizes = x.shape[1], graph.features, graph.heads
    if name == DENSE_PEER:
        conv = pyg.DenseGATConv(*sizes, bias=False).to(x.device)
        adjacency = x.new_zeros(len(x), len(x))
        adjacency[edge_index[1], edge_index[0]] = 1
        return lambda: conv(x, adjacency, add_loop=False), list(conv.parameters())

    library = drop_in if name == DROP_IN else pyg
    kind = library.GATv2Conv if graph.attention == "v2" else library.GATConv
    conv = kind(*sizes, add_self_loops=graph.fresh, bias=False).to(x.device)
    if graph.fresh:
        edges = _as_loaded(edge_index)
        return lambda: conv(x, edges.clone()), list(conv.parameters())
    module = torch.compile(conv, dynamic=False) if name == COMPILED else conv
    return lambda: module(x, edge_index), list(conv.parameters())


def _as_loaded(edge_index: Tensor) -> Tensor:
    """As a loader gives a graph: sorted by source, and without self-loops."""
    return edge_index[:, edge_index[0] != edge_index[1]].flip(0)
