"""Kernels that score, normalise, drop and aggregate in one call, with their own backward."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from impls import narrow
from impls.contract import Features, Graph, Output, Params, declare, keep_mask, targets_of
from impls.features import SparseRows, project
from impls.kernels.dot import attend_by_dots
from impls.kernels.edges import Edges
from impls.kernels.inputs import Inputs
from impls.kernels.operator import attend

ATTENTIONS = ("masked", "v2", "dot", "gcn", "mlp")
WIDE_HEAD = 128  # features; a narrower head is so few vectors that summing first saves nothing


@declare(
    "sparse_features",
    "target_rows",
    "score_bias",
    "value_dropout",
    "per_head_dropout",
    "return_attention",
    "float64",
    "replay",
    "cuda",
    *ATTENTIONS,
    cpu_only={"dot", "gcn"},
)
def layer(x: Features, graph: Graph, params: Params) -> Output:
    params.require(*ATTENTIONS)
    if _may_sum_first(x, params):
        return _output(*_sum_then_project(x, graph, params))
    z = project(x, params.weight)
    if params.attention == "mlp":
        return targets_of(_values(z, params), graph)
    if params.attention == "gcn":
        return project(graph.prepared(_adjacency_in(z.dtype)), _values(z, params))
    return _output(*(_dot if params.attention == "dot" else _additive)(x, z, graph, params))


def _output(out: Tensor, attention: Tensor | None) -> Output:
    return out if attention is None else (out, attention)


def _may_sum_first(x: Features, params: Params) -> bool:
    inputs, _, features = params.weight.shape
    is_plain = params.attention == "masked" and params.value_keep is None
    is_matrix = isinstance(x, Tensor) and x.dim() == 2
    return is_plain and is_matrix and features >= WIDE_HEAD and narrow.is_narrow(inputs, features)


def _sum_then_project(x: Tensor, graph: Graph, params: Params) -> tuple[Tensor, Tensor | None]:
    copies, source, target = narrow.unprojected(
        x, params.weight, params.att_source, params.att_target
    )
    sums, attention = _additive(
        x, copies, graph, replace(params, att_source=source, att_target=target)
    )
    return project(sums, params.weight), attention


def _additive(x: Features, z: Tensor, graph: Graph, params: Params) -> tuple[Tensor, Tensor | None]:
    """GAT and GATv2."""
    z_target = None
    if params.weight_target is not None and params.weight_target is not params.weight:
        z_target = project(targets_of(x, graph), params.weight_target)
    inputs = Inputs(
        z,
        z_target,
        params.att_source,
        None if params.attention == "v2" else params.att_target,
        params.score_bias,
        keep_mask(graph, params),
        params.value_keep,
    )
    return attend(inputs, graph.prepared(_edges), params.negative_slope, params.return_attention)


def _dot(x: Features, z: Tensor, graph: Graph, params: Params) -> tuple[Tensor, Tensor | None]:
    assert params.weight_target is not None and params.weight_key is not None
    edges = graph.prepared(_edges)
    query, key = targets_of(z, graph), z
    if params.weight_target is not params.weight:
        query = project(targets_of(x, graph), params.weight_target)
    if params.weight_key is not params.weight:
        key = project(x, params.weight_key)
    out, attention = attend_by_dots(query, key, _values(z, params), keep_mask(graph, params), edges)
    return out, edges.unsorted(attention) if params.return_attention else None


def _values(z: Tensor, params: Params) -> Tensor:
    return z if params.value_keep is None else z * params.value_keep


def _edges(graph: Graph) -> Edges:
    return Edges(graph.edge_index, graph.num_targets, graph.num_nodes)


@cache
def _adjacency_in(dtype: torch.dtype) -> Callable[[Graph], SparseRows]:
    def adjacency(graph: Graph) -> SparseRows:
        """GCN's matrix, with 1 / sqrt(degree_i degree_j) for each edge."""
        edges, (source, target) = graph.prepared(_edges), graph.edge_index
        degree = target.bincount(minlength=graph.num_nodes).to(dtype)
        weights = edges.sorted((degree[source] * degree[target]).rsqrt())
        return SparseRows(edges.layout.pattern, weights[:, None])

    return adjacency
