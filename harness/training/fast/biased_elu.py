"""ELU(x + bias) in one pass. torch's own ELU would be a fifth of a `fused` epoch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.adapters.implementation import Implementation
from harness.training.architecture import BlockPlan
from harness.training.loop import Trainer
from harness.training.model import Block, Merge
from impls.kernels.jit import array, call, kernel
from impls.kernels.simd import WIDE, expm1, if_above, load, store, zeros


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact in a block that has nothing between its bias and its ELU."""
    return trainer.batches.device == "cpu" and any(map(_is_fusable, trainer.batches.plans))


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    for block, merge in zip(trainer.network.find(Block), trainer.network.find(Merge), strict=True):
        if _is_fusable(block.plan):
            block.merge, block.activation = BiasedElu(merge.bias), nn.Identity()
    return trainer


def _is_fusable(plan: BlockPlan) -> bool:
    return plan.concat and (plan.residual, plan.norm, plan.activation) == ("none", "none", "elu")


class BiasedElu(nn.Module):
    def __init__(self, bias: nn.Parameter | None) -> None:
        super().__init__()
        self.bias = bias

    def forward(self, heads: Tensor) -> Tensor:
        """[nodes, heads, features] to [nodes, heads * features]."""
        bias = heads.new_zeros(heads.shape[1:]) if self.bias is None else self.bias
        return _BiasedElu.apply(heads, bias)


class _BiasedElu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor) -> Tensor:
        if x.shape[1:] != bias.shape or x.dtype != bias.dtype:  # the kernel checks no bounds
            raise ValueError(f"the layer returned {x.dtype} {tuple(x.shape)}")
        out = x.new_empty(x.shape[0], bias.numel())
        call(_forward, array(x), array(bias), out.numpy())
        ctx.save_for_backward(out)
        ctx.shape = x.shape
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        (out,) = ctx.saved_tensors
        d_x, d_bias = out.new_empty(ctx.shape), out.new_empty(ctx.shape[1:])
        call(_backward, array(out), array(d_out), d_x.numpy(), d_bias.numpy())
        return d_x, d_bias


@kernel
def _forward(x: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    rows, width = out.shape
    for column in range(0, width, WIDE):
        count = width - column
        shift = load(bias, column, count, WIDE)
        for k in range(column, rows * width, width):
            value = load(x, k, count, WIDE) + shift
            store(out, k, count, if_above(value, 0, value, expm1(value)))


@kernel
def _backward(out: np.ndarray, d_out: np.ndarray, d_x: np.ndarray, d_bias: np.ndarray) -> None:
    rows, width = out.shape
    for column in range(0, width, WIDE):
        count, sums = width - column, zeros(out, WIDE)
        for k in range(column, rows * width, width):
            value = load(out, k, count, WIDE)
            gradient = load(d_out, k, count, WIDE) * if_above(value, 0, 1, value + 1)
            sums = sums + gradient
            store(d_x, k, count, gradient)
        store(d_bias, column, count, sums)
