"""The baseline: a recipe's model as people write it in PyG, with none of the harness."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.training.architecture import BlockPlan, plan_blocks
from harness.training.model import ACTIVATIONS, NORMS
from harness.training.settings import Settings
from impls import pyg


class StockModel(nn.Module):
    def __init__(self, settings: Settings, inputs: int, classes: int) -> None:
        super().__init__()
        lacking = [key for need, key in settings.needs().items() if need not in pyg.PARAMETERS]
        if settings.tied_attention:
            lacking.append("tied_attention")
        if lacking:
            raise InputError(f"PyG's layers cannot express {', '.join(lacking)}")
        plans = plan_blocks(settings, inputs, classes)
        self.blocks = nn.ModuleList(_StockBlock(settings, plan) for plan in plans)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x, edge_index)
        return x


class _StockBlock(nn.Module):
    def __init__(self, settings: Settings, plan: BlockPlan) -> None:
        super().__init__()
        self.plan, self.conv = plan, _conv(settings, plan)
        has_bias = settings.output_bias or plan.is_linear
        self.bias = nn.Parameter(torch.zeros(plan.width)) if has_bias else None
        self.skip: nn.Module = nn.Identity()
        if plan.residual == "learned":
            self.skip = nn.Linear(plan.shape.inputs, plan.width, settings.residual_bias)
        self.norm, self.activation = NORMS[plan.norm](plan.width), ACTIVATIONS[plan.activation]()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = dropout(x, self.plan.dropout, self.training)
        out = self.conv(x, edge_index)
        if not self.plan.concat and self.plan.shape.heads > 1:
            out = out.unflatten(1, self.plan.shape[1:]).mean(1)
        if self.bias is not None:
            out = out + self.bias
        if self.plan.residual != "none":
            out = out + self.skip(x)
        return self.activation(self.norm(out))


def _conv(settings: Settings, plan: BlockPlan) -> nn.Module:
    attention, names = plan.operator.computed_as, pyg.PARAMETERS[plan.operator.computed_as]
    slope, rate = settings.negative_slope, settings.attention_dropout
    conv = pyg.module(attention, plan.shape, slope, rate, self_loops=True)
    for name in names.keys() - plan.operator.learns:
        conv.get_parameter(names[name]).requires_grad_(False).zero_()
    if settings.share_weights and len(plan.operator.matrices) > 1:
        first, *others = (names[name].removesuffix(".weight") for name in plan.operator.matrices)
        for other in others:
            setattr(conv, other, getattr(conv, first))
        conv.share_weights = True  # so that GATv2Conv projects once
    return conv


def stock_epoch(dataset: Dataset, settings: Settings, device: str) -> Callable[[], None]:
    """One step and one validation pass, on the whole graph with dense features."""
    dataset = dataset.for_fitting(0)
    model = StockModel(settings, dataset.features.shape[1], dataset.num_classes).to(device)
    everyone = np.arange(dataset.num_nodes)
    features = dataset.with_dense_features().scaled_features(everyone, settings.normalize_features)
    adds_loops = any(hasattr(module, "add_self_loops") for module in model.modules())
    edges = dataset.edges if adds_loops else dataset.edges_with_loops
    arrays = features.astype(np.float32), edges, dataset.labels
    x, edge_index, y = (torch.as_tensor(array, device=device) for array in arrays)
    train, val, _ = (torch.as_tensor(nodes, device=device) for nodes in dataset.split(0))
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
