"""The network: a stack of blocks, each of dropout, layer, merge, skip, norm and activation."""

from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor, nn

from harness.adapters.implementation import Implementation
from harness.training.architecture import BlockPlan
from harness.training.batches import Batch, Subgraph
from harness.training.layers import ContractLayer, Linear
from harness.training.masks import Masks
from harness.training.module_layer import ModuleLayer
from harness.training.settings import Settings
from harness.training.weights import InitialWeights
from impls.contract import Features, targets_of

M = TypeVar("M", bound=nn.Module)
NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": nn.BatchNorm1d}
ACTIVATIONS = {
    "elu": nn.ELU,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "tanh": nn.Tanh,
    "none": nn.Identity,
}


class Network(nn.Module):
    def __init__(
        self, impl: Implementation, settings: Settings, plans: list[BlockPlan], masks: Masks
    ) -> None:
        super().__init__()
        self.masks = masks
        self.blocks = nn.ModuleList(Block(impl, settings, plan, masks.seed) for plan in plans)
        self.to(masks.device, masks.dtype)

    def forward(self, batch: Batch) -> Tensor:
        """The logits of the batch's nodes: [nodes, classes]."""
        x = batch.x
        for block, subgraph in zip(self.blocks, batch.subgraphs, strict=True):
            x = block(x, subgraph, self.masks)
        return x if batch.rows is None else x[batch.rows]

    def find(self, kind: type[M]) -> list[M]:
        return [module for module in self.modules() if isinstance(module, kind)]


class Block(nn.Module):
    def __init__(self, impl: Implementation, settings: Settings, plan: BlockPlan, seed: int):
        super().__init__()
        initial, has_bias = InitialWeights(settings, plan, seed), settings.output_bias
        self.dropout: nn.Module = Dropout(plan, per_head=settings.per_head_dropout)
        self.layer: nn.Module
        if plan.is_linear:
            self.layer, has_bias = Linear(initial), True
        elif impl.module_class is None:
            self.layer = ContractLayer(impl.layer, initial)
        else:  # what the class does itself is not done twice
            self.layer = own = ModuleLayer(impl.module_class, settings, plan, seed)
            has_bias = has_bias and not (own.stacking.has_bias or own.stacking.activation)
            if own.stacking.activation:
                plan = replace(plan, activation="none")
        self.plan = plan
        self.merge = Merge(plan, has_bias)
        self.skip = None if plan.residual == "none" else Skip(initial)
        self.norm = NORMS[plan.norm](plan.width)
        self.activation = ACTIVATIONS[plan.activation]()

    def forward(self, x: Features, subgraph: Subgraph, masks: Masks) -> Tensor:
        x = self.dropout(x, subgraph, masks)
        heads = self.layer(x, subgraph, masks)
        skipped = None if self.skip is None else self.skip(targets_of(x, subgraph.graph))
        return self.finish(heads, skipped)

    def finish(self, heads: Tensor, skipped: Tensor | None) -> Tensor:
        out = self.merge(heads)
        return self.activation(self.norm(out if skipped is None else out + skipped))


class Dropout(nn.Module):
    """On a block's input. With a mask for each head, it gives [nodes, heads, in]."""

    def __init__(self, plan: BlockPlan, per_head: bool) -> None:
        super().__init__()
        self.purpose, self.rate = f"input {plan.depth}", plan.dropout
        self.copies = plan.shape.heads if per_head else 1

    def forward(self, x: Features, subgraph: Subgraph, masks: Masks) -> Features:
        if not (self.training and self.rate):
            return x
        shape = [x.shape[1]]
        if self.copies > 1:
            x, shape = x[:, None], [self.copies, *shape]
        return masks.draw(self.purpose, subgraph.node_places(*shape), self.rate) * x


class Merge(nn.Module):
    """Adds each head's bias, then joins the heads or averages them."""

    def __init__(self, plan: BlockPlan, has_bias: bool) -> None:
        super().__init__()
        self.concat = plan.concat
        self.bias = nn.Parameter(torch.zeros(plan.shape[1:])) if has_bias else None

    def forward(self, heads: Tensor) -> Tensor:
        if self.bias is not None:
            heads = heads + self.bias
        return heads.flatten(1) if self.concat or heads.shape[1] == 1 else heads.mean(1)


class Skip(nn.Module):
    """A block's input, as it is or through a learned matrix."""

    def __init__(self, initial: InitialWeights) -> None:
        super().__init__()
        self.weight = self.bias = None
        if initial.plan.residual == "learned":
            self.weight = nn.Parameter(torch.from_numpy(initial.of_skip()))
            if initial.settings.residual_bias:
                self.bias = nn.Parameter(torch.zeros(initial.plan.width))

    def forward(self, x: Features) -> Tensor:
        if self.weight is not None:
            x = x @ self.weight
        return x if self.bias is None else x + self.bias
