"""Scaled dot-product attention (Vaswani et al. 2017) over a node's neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import softmax_by_target, times, weighted_sum
from harness.operators.operator import Operator, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """e_ij = (W_target h_i) . (W_key h_j) / sqrt(features)"""
    j, i = graph.edge_index
    query, key = times(params.weight_target, x), times(params.weight_key, x)
    scores = (query[i] * key[j]).sum(2) / key.shape[2] ** 0.5
    alpha = softmax_by_target(scores, graph)
    return Solution(weighted_sum(alpha, times(params.weight, x), graph, params), alpha, scores)


OPERATOR = Operator(
    name="dot",
    attention="dot",
    recipe="dot",
    learns=("weight", "weight_target", "weight_key"),
    oracle=oracle,
)
