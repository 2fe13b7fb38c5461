"""PyG as its users run it, with none of the harness: the baseline, and two peers of `fused`."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, dropout, elu, normalize
from torch_geometric.nn import DenseGATConv, GATConv

from harness.data.dataset import Dataset


def stock_epoch(dataset: Dataset, device: str) -> Callable[[], None]:
    """The paper's model in two `GATConv` layers: one step and one validation pass."""
    arrays = (
        dataset.with_dense_features().features,
        dataset.edges,
        dataset.labels,
        *dataset.split(0),
    )
    x, edge_index, y, train, val, _ = (torch.as_tensor(array, device=device) for array in arrays)
    x = normalize(x, p=1)
    layers = [GATConv(x.shape[1], 8, 8, dropout=0.6), GATConv(64, dataset.num_classes, dropout=0.6)]
    model = torch.nn.ModuleList(layers).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)

    def logits(training: bool) -> Tensor:
        model.train(training)
        hidden = elu(model[0](dropout(x, 0.6, training), edge_index))
        return model[1](dropout(hidden, 0.6, training), edge_index)

    def epoch() -> None:
        optimizer.zero_grad()
        cross_entropy(logits(True)[train], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            scores = logits(False)[val]
            cross_entropy(scores, y[val]).item()
            (scores.argmax(1) == y[val]).sum().item()

    return epoch


def compiled(x: Tensor, edge_index: Tensor, heads: int, features: int) -> tuple[Callable, list]:
    conv = GATConv(x.shape[1], features, heads, add_self_loops=False, bias=False).to(x.device)
    module = torch.compile(conv, dynamic=False)
    return lambda: module(x, edge_index), [*conv.parameters()]


def dense(x: Tensor, edge_index: Tensor, heads: int, features: int) -> tuple[Callable, list]:
    conv = DenseGATConv(x.shape[1], features, heads, bias=False).to(x.device)
    adjacency = x.new_zeros(len(x), len(x))
    adjacency[edge_index[1], edge_index[0]] = 1
    return lambda: conv(x, adjacency, add_loop=False), [*conv.parameters()]
