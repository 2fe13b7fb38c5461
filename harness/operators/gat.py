"""GAT: equations 1 to 4 of Veličković et al. 2018."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import leaky_relu, softmax_by_target, times, weighted_sum
from harness.operators.operator import Operator, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """e_ij = LeakyReLU(a . [W h_i || W h_j])"""
    j, i = graph.edge_index
    wh = times(params.weight, x)
    raw = (wh * params.att_target).sum(2)[i] + (wh * params.att_source).sum(2)[j]
    if params.score_bias is not None:
        raw = raw + params.score_bias
    alpha = softmax_by_target(leaky_relu(raw, params), graph)
    return Solution(weighted_sum(alpha, wh, graph, params), alpha, raw)


OPERATOR = Operator(
    name="gat",
    attention="masked",
    recipe="paper",
    learns=("weight", "att_target", "att_source", "score_bias"),
    oracle=oracle,
    has_leaky_relu=True,
)
