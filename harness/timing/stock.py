"""The baseline: a recipe's model as people write it in PyG, with none of the harness."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, elu
from torch_geometric.nn import GATConv, GATv2Conv

from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.training.recipe import Settings, Shape


class StockModel(nn.Module):
    def __init__(self, settings: Settings, inputs: int, classes: int) -> None:
        super().__init__()
        lacking = [key for need, key in settings.needs().items() if need != "v2"]
        if settings.tied_attention:
            lacking.append("tied_attention")
        if lacking:
            raise InputError(f"PyG's layers cannot express {', '.join(lacking)}")
        *hidden, last = settings.shapes(inputs, classes)
        concat = settings.hidden_merge == "concat"
        self.hidden = nn.ModuleList(_conv(settings, shape, concat) for shape in hidden)
        self.last = _conv(settings, last, concat=last.heads == 1)
        self.settings = settings

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = dropout(x, self.settings.input_dropout, self.training)
        for conv in self.hidden:
            x = dropout(elu(conv(x, edge_index)), self.settings.hidden_dropout, self.training)
        return self.last(x, edge_index)


def _conv(settings: Settings, shape: Shape, concat: bool) -> nn.Module:
    inputs, heads, features = shape
    arguments = inputs, features, heads, concat, settings.negative_slope, settings.attention_dropout
    if settings.attention == "v2":
        conv = GATv2Conv(*arguments, bias=False, share_weights=settings.share_weights)
    else:
        conv = GATConv(*arguments, bias=False)
    if settings.output_bias:  # GATv2Conv's own would come with biases in its projections
        conv.bias = nn.Parameter(torch.zeros(heads * features if concat else features))
    if settings.attention == "uniform":
        for vector in (conv.att_src, conv.att_dst):
            vector.requires_grad_(False).zero_()
    return conv


def stock_epoch(dataset: Dataset, settings: Settings, device: str) -> Callable[[], None]:
    """One step and one validation pass, on the whole graph with dense features."""
    model = StockModel(settings, dataset.features.shape[1], dataset.num_classes).to(device)
    everyone = np.arange(dataset.num_nodes)
    features = dataset.with_dense_features().scaled_features(everyone, settings.normalize_features)
    arrays = features.astype(np.float32), dataset.edges, dataset.labels, *dataset.split(0)
    x, edge_index, y, train, val, _ = (torch.as_tensor(array, device=device) for array in arrays)
    optimizer = torch.optim.Adam(
        model.parameters(), lr=settings.learning_rate, weight_decay=settings.weight_decay
    )

    def epoch() -> None:
        optimizer.zero_grad()
        cross_entropy(model.train()(x, edge_index)[train], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            scores = model.eval()(x, edge_index)[val]
            cross_entropy(scores, y[val]).item()
            (scores.argmax(1) == y[val]).sum().item()

    return epoch
