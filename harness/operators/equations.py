"""The steps that oracles share, written for clarity. No implementation uses them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def times(weight: Tensor | None, x: Tensor) -> Tensor:
    """W h as [nodes, heads, features], for x of [nodes, in] or [nodes, heads, in]."""
    assert weight is not None
    if x.dim() == 3:
        return (x.transpose(0, 1) @ weight.transpose(0, 1)).transpose(0, 1)
    return (x @ weight.flatten(1)).unflatten(1, weight.shape[1:])


def leaky_relu(value: Tensor, params: Params) -> Tensor:
    return value.where(value > 0, params.negative_slope * value)


def dropped_values(wh: Tensor, params: Params) -> Tensor:
    return wh if params.value_keep is None else wh * params.value_keep


def softmax_by_target(scores: Tensor, graph: Graph) -> Tensor:
    """alpha_ij = exp(e_ij) / sum_k exp(e_ik), for scores of [edges, heads]."""
    alpha = scores.new_zeros(scores.shape)
    for edges in _neighbourhoods(graph.edge_index[1]):
        alpha[edges] = scores[edges].softmax(1)
    return alpha


def weighted_sum(alpha: Tensor, wh: Tensor, graph: Graph, params: Params) -> Tensor:
    """h'_i = sum_j alpha_ij W h_j, with the dropout masks of `params`."""
    j, i = graph.edge_index
    weights = alpha if params.keep is None else alpha * params.keep
    messages = weights[..., None] * dropped_values(wh, params)[j]
    return wh.new_zeros(graph.num_targets, *wh.shape[1:]).index_add(0, i, messages)


def _neighbourhoods(target: Tensor) -> Iterator[Tensor]:
    """Edge numbers as [nodes, degree]: one row per node, one matrix per degree."""
    by_target = target.argsort(stable=True)
    degree = target.bincount()[target[by_target]]
    for size in degree.unique().tolist():
        yield by_target[degree == size].view(-1, size)
