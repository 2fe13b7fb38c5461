"""ELU(x + bias + skip) in one pass. torch's own ELU would be a fifth of a `fused` epoch."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.architecture import BlockPlan
from harness.training.loop import Trainer
from harness.training.model import Block
from impls.kernels.jit import array, call, kernel
from impls.kernels.simd import WIDE, expm1, if_above, load, store


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact in a block that has nothing but a skip between its bias and its ELU."""
    blocks = trainer.network.find(Block)
    return trainer.batches.device == "cpu" and any(_is_fusable(block.plan) for block in blocks)


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    for block in trainer.network.find(Block):
        if _is_fusable(block.plan):
            block.finish = partial(biased_elu, block.merge.bias)  # type: ignore[method-assign]
    return trainer


def _is_fusable(plan: BlockPlan) -> bool:
    return plan.concat and (plan.norm, plan.activation) == ("none", "elu")


def biased_elu(bias: Tensor | None, heads: Tensor, skipped: Tensor | None) -> Tensor:
    bias = heads.new_zeros(heads.shape[1:]) if bias is None else bias
    return _BiasedElu.apply(heads, bias, skipped)


class _BiasedElu(torch.autograd.Function):
    """[nodes, heads, features] to [nodes, heads * features], which is the skip's shape."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, skipped: Tensor | None) -> Tensor:
        fits_skip = skipped is None or len(x) == len(skipped)
        if x.shape[1:] != bias.shape or x.dtype != bias.dtype or not fits_skip:
            # The kernel checks no bounds.
            raise ValueError(f"the layer returned {x.dtype} {tuple(x.shape)}")
        out = x.new_empty(x.shape[0], bias.numel())
        skip = None if skipped is None else array(skipped)
        call(_forward, array(x), array(bias), skip, out.numpy())
        ctx.save_for_backward(out)
        ctx.shape = x.shape
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (out,) = ctx.saved_tensors
        d_x, d_bias = out.new_empty(ctx.shape), out.new_empty(ctx.shape[1:])
        call(_backward, array(out), array(d_out), d_x.numpy(), d_bias.numpy())
        return d_x, d_bias, d_x.flatten(1) if ctx.needs_input_grad[2] else None


@kernel
def _forward(x: np.ndarray, bias: np.ndarray, skip: np.ndarray | None, out: np.ndarray) -> None:
    rows, width = out.shape
    for row in range(rows):
        for column in range(0, width, WIDE):
            k, count = row * width + column, width - column
            value = load(x, k, count, WIDE) + load(bias, column, count, WIDE)
            if skip is not None:
                value = value + load(skip, k, count, WIDE)
            store(out, k, count, if_above(value, 0, value, expm1(value)))


@kernel
def _backward(out: np.ndarray, d_out: np.ndarray, d_x: np.ndarray, d_bias: np.ndarray) -> None:
    rows, width = out.shape
    d_bias[:] = 0
    for row in range(rows):
        for column in range(0, width, WIDE):
            k, count = row * width + column, width - column
            value = load(out, k, count, WIDE)
            gradient = load(d_out, k, count, WIDE) * if_above(value, 0, 1, value + 1)
            store(d_x, k, count, gradient)
            store(d_bias, column, count, load(d_bias, column, count, WIDE) + gradient)
