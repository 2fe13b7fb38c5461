"""Layers that are timed as modules, just as their users call them."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, elu
from torch_geometric import nn as pyg

from harness.timing.plan import COMPILED, DENSE_PEER, DROP_IN, Synthetic
from impls import drop_in

PPI_LABELS = 121


def module_layer(
    name: str, graph: Synthetic, x: Tensor, edge_index: Tensor
) -> tuple[Callable[[], Tensor], list[Tensor]]:
    """Its forward pass, and its parameters."""
    sizes = x.shape[1], graph.features, graph.heads
    if name == DENSE_PEER:
        conv = pyg.DenseGATConv(*sizes, bias=False).to(x.device)
        adjacency = x.new_zeros(len(x), len(x))
        adjacency[edge_index[1], edge_index[0]] = 1
        return lambda: conv(x, adjacency, add_loop=False), [*conv.parameters()]

    library = drop_in if name == DROP_IN else pyg
    kind = library.GATv2Conv if graph.attention == "v2" else library.GATConv
    conv = kind(*sizes, add_self_loops=graph.fresh, bias=False).to(x.device)
    if graph.fresh:
        edges = _as_loaded(edge_index)
        return lambda: conv(x, edges.clone()), [*conv.parameters()]
    module = torch.compile(conv, dynamic=False) if name == COMPILED else conv
    return lambda: module(x, edge_index), [*conv.parameters()]


def ppi_step(name: str, x: Tensor, edge_index: Tensor) -> Callable[[], None]:
    """A training step of the paper's PPI model, with a learned skip across each layer."""
    conv = (drop_in if name == DROP_IN else pyg).GATConv
    first, second = (conv(inputs, 256, 4, residual=True) for inputs in (x.shape[1], 1024))
    last = conv(1024, PPI_LABELS, 6, concat=False, residual=True)
    model = torch.nn.ModuleList([first, second, last]).to(x.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    labels, loaded = x.new_empty(len(x), PPI_LABELS).bernoulli_(0.3), _as_loaded(edge_index)

    def step() -> None:
        edges = loaded.clone()
        optimizer.zero_grad()
        logits = last(elu(second(elu(first(x, edges)), edges)), edges)
        binary_cross_entropy_with_logits(logits, labels).backward()
        optimizer.step()

    return step


def _as_loaded(edge_index: Tensor) -> Tensor:
    """As a loader gives a graph: sorted by source, and without self-loops."""
    return edge_index[:, edge_index[0] != edge_index[1]].flip(0)
