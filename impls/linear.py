"""What a drop-in layer's `Linear` modules compute, by the quickest way for the input at hand."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d
from torch_geometric.nn import Linear

from impls.features import SparseRows
from impls.kernels.sparse import Pattern

MODULE_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
LARGE = 1 << 23  # multiplications; under this, choosing a way costs more than it saves
SPARSE_BELOW = 0.05  # the share of non-zero inputs
SAMPLED_ROWS = 16
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)


def apply(linear: Any, x: Tensor) -> Tensor:
    if not is_replaceable(linear, x):
        return linear(x)
    if not x.requires_grad and _looks_sparse(x) and linear.weight.sum().isfinite():
        return torch.nn.functional.linear(_sparse_rows(x), linear.weight, linear.bias)  # type: ignore[arg-type]
    if x.dtype == torch.float32 and HAS_ONEDNN and torch.backends.mkldnn.enabled:
        return _OneDNN.apply(x, linear.weight, linear.bias)
    return linear(x)


def is_replaceable(linear: Any, x: Tensor) -> bool:
    """Whether the product is large, and calling the module would do nothing but compute it."""
    if torch.compiler.is_compiling() or not x.is_cpu or type(linear) is not Linear:
        return False
    if x.numel() * linear.out_channels < LARGE or "forward" in vars(linear):
        return False
    everywhere = torch.nn.modules.module
    if any(getattr(linear, name) or getattr(everywhere, f"_global{name}") for name in MODULE_HOOKS):
        return False  # one that has yet to learn its size has a hook, too
    weight = linear.weight
    return type(weight) is torch.nn.Parameter and (x.dtype, x.shape[1]) == (
        weight.dtype,
        weight.shape[1],
    )


class _OneDNN(torch.autograd.Function):
    """x @ weight.T + bias. On AMD's CPUs, oneDNN has twice the speed of torch's BLAS."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            _times_transpose(d_out, weight.T) if needs_x else None,
            _times_transpose(d_out.T, x.T) if needs_weight else None,
            d_out.sum(0) if needs_bias else None,
        )


def _times_transpose(a: Tensor, b: Tensor) -> Tensor:
    if not (torch._C._has_storage(a) and torch._C._has_storage(b)):  # under vmap
        return a @ b.T
    return _OneDNN.apply(a, b, None)


def in_groups(x: Tensor, weight: Tensor, groups: int) -> Tensor:
    """x @ weight.T, where each group of outputs has its own group of x's columns.

    That is a convolution. On one thread, torch gives it to oneDNN only if it has a dilation, which
    a kernel of 1 x 1 ignores.
    """
    image = x.contiguous()[None, :, None, :].permute(0, 3, 1, 2)  # channels last
    out = conv2d(image, weight[:, :, None, None], dilation=2, groups=groups)
    return out.permute(0, 2, 3, 1).reshape(len(x), -1)


def _looks_sparse(x: Tensor) -> bool:
    sample = x[:: max(1, len(x) // SAMPLED_ROWS)]
    return bool(sample.count_nonzero() < SPARSE_BELOW * sample.numel())


def _sparse_rows(x: Tensor) -> SparseRows:
    values = x.contiguous().numpy().ravel()
    places = np.flatnonzero(values != 0)
    rows, columns = np.divmod(places, x.shape[1])
    return SparseRows(
        Pattern(rows, columns, (len(x), x.shape[1])), torch.from_numpy(values[places, None])
    )
