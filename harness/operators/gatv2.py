"""GATv2 (Brody, Alon and Yahav 2022): the attention vector comes after the LeakyReLU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import leaky_relu, softmax_by_target, times, weighted_sum
from harness.operators.operator import Operator, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """e_ij = a . LeakyReLU(W_target h_i + W h_j)"""
    j, i = graph.edge_index
    wh = times(params.weight, x)
    raw = times(params.weight_target, x)[i] + wh[j]
    alpha = softmax_by_target((params.att_source * leaky_relu(raw, params)).sum(2), graph)
    return Solution(weighted_sum(alpha, wh, graph, params), alpha, raw)


OPERATOR = Operator(
    name="gatv2",
    attention="v2",
    recipe="v2",
    learns=("weight", "weight_target", "att_source"),
    oracle=oracle,
    has_leaky_relu=True,
)
