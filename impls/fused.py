"""Numba kernels that score, normalise, drop and aggregate in one call, with their own backward."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from impls.contract import Graph, Output, Params, declare, keep_mask
from impls.features import SparseRows, project
from impls.kernels import attention
from impls.kernels.jit import FLOATS, array, call, empty, over_blocks
from impls.kernels.sparse import Pattern, multiply


@declare(
    "sparse_features",
    "target_rows",
    "score_bias",
    "value_dropout",
    "per_head_dropout",
    "return_attention",
    "float64",
    "replay",
)
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Output:
    edges = graph.prepared(_pattern)
    z, keep = project(x, params.weight), keep_mask(graph, params)
    learned = params.att_target, params.att_source, params.score_bias
    _check(z, graph, params, keep)
    out, alpha = _Attend.apply(z, *learned, edges, params.negative_slope, keep, params.value_keep)
    if not params.return_attention:
        return out
    return out, torch.from_numpy(alpha if edges.order is None else alpha[np.argsort(edges.order)])


def _pattern(graph: Graph) -> Pattern:
    if graph.edge_index.dim() != 2 or len(graph.edge_index) != 2:
        raise ValueError(f"edge_index must be [2, edges], not {[*graph.edge_index.shape]}")
    source, target = graph.edge_index.numpy()
    if graph.num_targets > graph.num_nodes:
        raise ValueError("a graph cannot have more targets than nodes")
    return Pattern(target, source, (graph.num_targets, graph.num_nodes))


def _check(z: Tensor, graph: Graph, params: Params, keep: Tensor | None) -> None:
    """The kernels do not check bounds, so a wrong shape must stop here."""
    if z.dtype not in FLOATS or not z.is_cpu:
        raise ValueError("fused takes float32 or float64 tensors on the CPU")
    heads, features = z.shape[1:]
    for name, tensor, shape in (
        ("the projected x", z, (graph.num_nodes, heads, features)),
        ("att_target", params.att_target, (heads, features)),
        ("att_source", params.att_source, (heads, features)),
        ("keep", keep, (graph.edge_index.shape[1], heads)),
    ):
        if tensor is not None and (tensor.shape != shape or tensor.dtype != z.dtype):
            raise ValueError(f"{name} must be {z.dtype} {shape}: {tensor.dtype} {tensor.shape}")


def _scores(bounds: np.ndarray, z: np.ndarray, att: np.ndarray) -> np.ndarray:
    scores = np.empty((bounds[-1], len(att)), z.dtype)
    over_blocks(attention.score_nodes, bounds, z, att, scores)
    return scores


def _scores_backward(
    bounds: np.ndarray, z: np.ndarray, att: np.ndarray, d_scores: np.ndarray, d_z: np.ndarray
) -> Tensor:
    d_att = np.empty((len(bounds) - 1, *att.shape), z.dtype)
    over_blocks(attention.node_gradients, bounds, z, att, d_scores, d_z, d_att)
    return torch.from_numpy(d_att[0]) if len(d_att) == 1 else torch.from_numpy(d_att).sum(0)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        projected: Tensor,
        att_target: Tensor,
        att_source: Tensor,
        score_bias: Tensor | None,
        edges: Pattern,
        slope: float,
        keep: Tensor | None,
        value_keep: Tensor | None,
    ) -> tuple[Tensor, np.ndarray]:
        z, rows = array(projected), edges.by_row
        t = _scores(rows.bounds, z, array(att_target))
        s = _scores(edges.by_column.bounds, z, array(att_source))
        if score_bias is not None:
            call(np.add, t, array(score_bias), t)
        values = z if value_keep is None else array(projected * value_keep)
        if keep is not None and edges.order is not None:
            keep = keep.index_select(0, torch.from_numpy(edges.order))
        mask = t[:0] if keep is None else array(keep)
        alpha, kept = empty(z, 2, len(rows.slots), z.shape[1])
        out = empty(z, len(t), *z.shape[1:])
        over_blocks(attention.attend, *rows, t, s, float(slope), mask, values, alpha, kept, out)
        # As tensors, so that autograd frees them after the backward pass.
        scratch = map(torch.from_numpy, (t, s, values, alpha, kept))
        ctx.save_for_backward(projected, att_target, att_source, value_keep, *scratch)
        ctx.edges, ctx.slope = edges, float(slope)
        return torch.from_numpy(out), alpha

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("fused has no second derivative")
        saved: list[Any] = [None if t is None else array(t) for t in ctx.saved_tensors]
        z, att_target, att_source, value_keep, t, s, values, alpha, kept = saved
        rows, columns, d_out = ctx.edges.by_row, ctx.edges.by_column, array(gradient)

        d_raw, d_t, d_s = empty(z, *alpha.shape), np.empty_like(t), np.empty_like(s)
        known = t, s, ctx.slope, values, alpha, kept, d_out
        over_blocks(attention.edge_gradients, *rows[:3], *known, d_raw, d_t)
        over_blocks(attention.sum_entries, *columns[:2], columns.slots, d_raw, d_s)

        d_z = multiply(columns, kept, d_out)
        if value_keep is not None:
            call(np.multiply, d_z, value_keep, d_z)
        d_att_target = _scores_backward(rows.bounds, z, att_target, d_t, d_z)
        d_att_source = _scores_backward(columns.bounds, z, att_source, d_s, d_z)
        d_bias = torch.from_numpy(d_t).sum(0) if ctx.needs_input_grad[3] else None
        return torch.from_numpy(d_z), d_att_target, d_att_source, d_bias, None, None, None, None
