"""Attention on the CPU: which Numba kernels run, in which order, on which arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from impls.kernels import attention, attention_v2
from impls.kernels.inputs import Gradients, Inputs
from impls.kernels.jit import array, call, empty, over_blocks
from impls.kernels.simd import NARROW
from impls.kernels.sparse import CSR, Pattern, multiply

# Features a head. With fewer, writing edges out of order costs more than a second fetch of rows.
ONE_FETCH_FROM = 64


class Layout:
    def __init__(self, edge_index: Tensor, targets: int, sources: int) -> None:
        source, target = edge_index.numpy()
        self.pattern = Pattern(target, source, (targets, sources))
        self.order = None if self.pattern.order is None else torch.from_numpy(self.pattern.order)


def _arrays(tensors: Sequence[Tensor | None]) -> list[Any]:
    return [None if tensor is None else array(tensor) for tensor in tensors]


def edge_arrays(z: ndarray, edges: int, keep: Tensor | None) -> tuple[ndarray, ndarray, ndarray]:
    """The kernels' `keep`, and room for `alpha` and `dropped`."""
    alpha = empty(z, edges, z.shape[1])
    if keep is None:
        return alpha[:0], alpha, _scratch_for(alpha)
    return array(keep), alpha, empty(z, *alpha.shape)


def _scratch_for(per_edge: ndarray) -> ndarray:
    """The array itself, if it can be worked on in place.

    Where the heads leave a vector part empty, each load would wait for the store before it.
    """
    return empty(per_edge, *per_edge.shape) if per_edge.shape[1] % NARROW else per_edge


def forward(inputs: Inputs, layout: Layout, slope: float) -> tuple[Tensor, list[Tensor | None]]:
    z, z_target, att_source, att_target, score_bias, _, value_keep = _arrays(
        inputs._replace(keep=None)
    )
    z_target = z if z_target is None else z_target
    rows, (targets, sources) = layout.pattern.by_row, layout.pattern.shape

    values = z
    if value_keep is not None:
        values = empty(z, *z.shape)
        call(np.multiply, z, value_keep, values)
    mask, alpha, dropped = edge_arrays(z, len(rows.slots), inputs.keep)
    out = empty(z, targets, *z.shape[1:])
    if att_target is None:
        t = s = None
        scoring = z_target, z, att_source, slope
        over_blocks(attention_v2.attend, *rows, *scoring, mask, values, alpha, dropped, out)
    else:
        t = _node_scores(rows.bounds, z_target, att_target)
        s = _node_scores(_even_blocks(sources, len(rows.bounds) - 1), z, att_source)
        if score_bias is not None:
            call(np.add, t, score_bias, t)
        over_blocks(attention.attend, *rows, t, s, slope, mask, values, alpha, dropped, out)
    dropped = dropped if len(mask) else alpha
    # As tensors, so that autograd frees them after the backward pass.
    saved = [
        None if part is None else torch.from_numpy(part) for part in (alpha, dropped, values, t, s)
    ]
    return torch.from_numpy(out), saved


def attention_of(inputs: Inputs, layout: Layout, slope: float, saved: Sequence[Tensor]) -> Tensor:
    return saved[0]


def backward(
    inputs: Inputs,
    layout: Layout,
    slope: float,
    saved: Sequence[Tensor | None],
    d_output: Tensor,
    d_attention: Tensor | None,
) -> Gradients:
    z, z_target, att_source, att_target, _, _, value_keep = _arrays(inputs._replace(keep=None))
    alpha, dropped, values, t, s, d_out, d_alpha = _arrays([*saved, d_output, d_attention])
    rows, columns = layout.pattern.by_row, layout.pattern.by_column

    d_t: Any = None if t is None else np.empty_like(t)
    gat = None if t is None else (t, s, slope, d_t)
    d_scores, d_z = softmax_sum_gradients(
        layout.pattern, values, alpha, dropped, d_out, d_alpha, gat
    )
    if value_keep is not None:
        call(np.multiply, d_z, value_keep, d_z)
    if z_target is None:
        z_target, d_z_target = z, d_z
    else:
        d_z_target = empty(z, *z_target.shape)
        call(d_z_target.fill, 0)

    if att_target is None:
        d_att_target = None
        d_att_source = _v2_gradients(rows, z_target, z, att_source, slope, d_scores, d_z_target)
        d_att_source += _v2_gradients(columns, z, z_target, att_source, slope, d_scores, d_z)
    else:
        d_s = np.empty_like(s)
        over_blocks(
            attention.sum_entries, columns.bounds, columns.starts, columns.slots, d_scores, d_s
        )
        d_att_target = _node_gradients(rows.bounds, z_target, att_target, d_t, d_z_target)
        d_att_source = _node_gradients(columns.bounds, z, att_source, d_s, d_z)
    return Gradients(
        source=torch.from_numpy(d_z),
        target=None if inputs.target is None else torch.from_numpy(d_z_target),
        att_source=d_att_source,
        att_target=d_att_target,
        score_bias=None if inputs.score_bias is None else torch.from_numpy(d_t).sum(0),
    )


def softmax_sum_gradients(
    pattern: Pattern,
    values: ndarray,
    alpha: ndarray,
    dropped: ndarray,
    d_out: ndarray,
    d_alpha: ndarray | None,
    gat: tuple | None = None,
) -> tuple[ndarray, ndarray]:
    """Of the scores, [edges, heads], and of the values."""
    d_scores = empty(values, *alpha.shape)
    scratch = _scratch_for(d_scores)
    g = d_scores if gat is None else scratch
    (bounds, starts, sources, _), columns = pattern.by_row, pattern.by_column
    if values.shape[2] >= ONE_FETCH_FROM:
        d_values = empty(values, *values.shape)
        over_blocks(attention.sum_gradients, *columns, values, dropped, d_out, g, d_values)
    else:
        over_blocks(attention.edge_dots, bounds, starts, sources, d_out, values, g)
        d_values = multiply(columns, dropped, d_out)
    given = alpha, dropped, d_alpha, g
    over_blocks(attention.edge_gradients, bounds, starts, sources, *given, scratch, d_scores, gat)
    return d_scores, d_values


def _even_blocks(rows: int, blocks: int) -> ndarray:
    return np.arange(max(blocks, 1) + 1) * rows // max(blocks, 1)


def _node_scores(bounds: ndarray, z: ndarray, att: ndarray) -> ndarray:
    scores = np.empty((bounds[-1], len(att)), z.dtype)
    over_blocks(attention.score_nodes, bounds, z, att, scores)
    return scores


def _node_gradients(
    bounds: ndarray, z: ndarray, att: ndarray, d_scores: Any, d_z: ndarray
) -> Tensor:
    """Adds to d_z, and returns the gradient of att."""
    shares = np.empty((len(bounds) - 1, *att.shape), z.dtype)
    over_blocks(attention.node_gradients, bounds, z, att, d_scores, d_z, shares)
    return _total(shares)


def _v2_gradients(
    rows: CSR,
    own: ndarray,
    other: ndarray,
    att: ndarray,
    slope: float,
    d_scores: ndarray,
    d_own: ndarray,
) -> Tensor:
    """Adds to d_own, and returns this end's part of the gradient of att."""
    shares = np.empty((len(rows.bounds) - 1, *att.shape), own.dtype)
    over_blocks(attention_v2.end_gradients, *rows, own, other, att, slope, d_scores, d_own, shares)
    return _total(shares)


def _total(shares: ndarray) -> Tensor:
    return torch.from_numpy(shares[0]) if len(shares) == 1 else torch.from_numpy(shares).sum(0)
