"""Scaled dot-product attention on the CPU: edge j to i scores query[i] . key[j] / sqrt(features).

Only the scores are new. The softmax, the sum and their gradients are attention.py's.
"""

from typing import Any

import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from impls.kernels.attention import edge_dots, normalise_and_sum, subtract_largest
from impls.kernels.cpu import edge_arrays, softmax_sum_gradients
from impls.kernels.edges import Edges
from impls.kernels.inputs import FLOATS
from impls.kernels.jit import array, empty, kernel, over_blocks
from impls.kernels.simd import at
from impls.kernels.sparse import multiply


def attend_by_dots(
    query: Tensor, key: Tensor, value: Tensor, keep: Tensor | None, edges: Edges
) -> tuple[Tensor, Tensor]:
    """[targets, heads, features], and the attention before dropout, sorted by target."""
    _, heads, features = value.shape
    shapes = [(edges.targets, heads, features), *[(edges.sources, heads, features)] * 2]
    expected = zip([query, key, value, keep], [*shapes, (edges.index.shape[1], heads)], strict=True)
    for tensor, shape in expected:  # the kernels check no bounds
        if tensor is not None and (tensor.shape, tensor.dtype) != (shape, value.dtype):
            raise ValueError(f"expected {value.dtype} {shape}, not {tensor.dtype} {tensor.shape}")
    if value.dtype not in FLOATS or not value.is_cpu:
        raise ValueError("dot-product attention takes float32 or float64, on the CPU")
    keep = None if keep is None else edges.sorted(keep)
    return _Attend.apply(query * features**-0.5, key, value, keep, edges.layout.pattern)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        *tensors, keep, ctx.pattern = arguments
        query, key, value = map(array, tensors)
        rows = ctx.pattern.by_row
        mask, alpha, dropped = edge_arrays(value, len(rows.slots), keep)
        out = empty(value, *query.shape)
        over_blocks(_attend, *rows, query, key, mask, value, alpha, dropped, out)
        attention = torch.from_numpy(alpha)
        ctx.save_for_backward(
            *tensors, attention, torch.from_numpy(dropped if len(mask) else alpha)
        )
        ctx.set_materialize_grads(False)
        return torch.from_numpy(out), attention

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor | None, d_attention: Tensor | None) -> tuple:
        query, key, value, alpha, dropped = map(array, ctx.saved_tensors)
        rows, columns = ctx.pattern.by_row, ctx.pattern.by_column
        d_out = array(torch.zeros_like(ctx.saved_tensors[0]) if d_output is None else d_output)
        d_alpha = None if d_attention is None else array(d_attention)
        d_scores, d_value = softmax_sum_gradients(
            ctx.pattern, value, alpha, dropped, d_out, d_alpha
        )
        d_query, d_key = multiply(rows, d_scores, key), multiply(columns, d_scores, query)
        return *map(torch.from_numpy, (d_query, d_key, d_value)), None, None


@kernel
def _attend(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    slots: ndarray,
    query: ndarray,
    key: ndarray,
    keep: ndarray,
    values: ndarray,
    alpha: ndarray,
    dropped: ndarray,
    out: ndarray,
) -> None:
    edge_dots(bounds, block, starts, sources, query, key, alpha)
    for i in range(bounds[block], bounds[block + 1]):
        subtract_largest(alpha, at(starts, i), at(starts, i + 1), dropped)
    normalise_and_sum(bounds, block, starts, sources, slots, keep, values, alpha, dropped, out)
