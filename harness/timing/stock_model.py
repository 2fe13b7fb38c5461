"""A recipe's model as people write it in PyG, with none of the harness."""

from types import ModuleType

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from harness.errors import InputError
from harness.training.architecture import BlockPlan
from harness.training.model import ACTIVATIONS, NORMS
from harness.training.settings import Settings
from impls import pyg

GAT_CONVS = {"masked": "GATConv", "v2": "GATv2Conv"}  # these merge heads and learn skips themselves


class StockModel(nn.Module):
    def __init__(self, settings: Settings, plans: list[BlockPlan], library: ModuleType) -> None:
        """`library` is where the GAT_CONVS are imported from."""
        super().__init__()
        lacking = [key for need, key in settings.needs().items() if need not in pyg.PARAMETERS]
        if settings.tied_attention:
            lacking.append("tied_attention")
        if lacking:
            raise InputError(f"PyG's layers cannot express {', '.join(lacking)}")
        self.blocks = nn.ModuleList(_Block(settings, plan, library) for plan in plans)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x, edge_index)
        return x


class _Block(nn.Module):
    def __init__(self, settings: Settings, plan: BlockPlan, library: ModuleType) -> None:
        super().__init__()
        self.plan, self.conv = plan, _conv(settings, plan, library)
        is_gat, learns_skip = plan.operator.computed_as in GAT_CONVS, plan.residual == "learned"
        self.averages = not is_gat and not plan.concat and plan.shape.heads > 1
        self.skip: nn.Module | None = nn.Identity() if plan.residual == "identity" else None
        if learns_skip and not is_gat:
            self.skip = nn.Linear(plan.shape.inputs, plan.width, bias=False)
        # The layer's bias and the skip's are added together, so one does for both.
        has_bias = (
            settings.output_bias or plan.is_linear or (learns_skip and settings.residual_bias)
        )
        self.bias = nn.Parameter(torch.zeros(plan.width)) if has_bias else None
        self.norm, self.activation = NORMS[plan.norm](plan.width), ACTIVATIONS[plan.activation]()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = dropout(x, self.plan.dropout, self.training)
        out = self.conv(x, edge_index)
        if self.averages:
            out = out.unflatten(1, self.plan.shape[1:]).mean(1)
        if self.skip is not None:
            out = out + self.skip(x)
        if self.bias is not None:
            out = out + self.bias
        return self.activation(self.norm(out))


def _conv(settings: Settings, plan: BlockPlan, library: ModuleType) -> nn.Module:
    attention, names = plan.operator.computed_as, pyg.PARAMETERS[plan.operator.computed_as]
    slope, rate = settings.negative_slope, settings.attention_dropout
    if attention in GAT_CONVS:
        conv = getattr(library, GAT_CONVS[attention])(
            plan.shape.inputs,
            plan.shape.features,
            plan.shape.heads,
            concat=plan.concat or plan.shape.heads == 1,
            negative_slope=slope,
            dropout=rate,
            bias=False,
            residual=plan.residual == "learned",
        )
    else:
        conv = pyg.module(attention, plan.shape, slope, rate, self_loops=True)
    for name in names.keys() - plan.operator.learns:
        conv.get_parameter(names[name]).requires_grad_(False).zero_()
    if settings.share_weights and len(plan.operator.matrices) > 1:
        first, *others = (names[name].removesuffix(".weight") for name in plan.operator.matrices)
        for other in others:
            setattr(conv, other, getattr(conv, first))
        conv.share_weights = True  # so that GATv2Conv projects once
    return conv
