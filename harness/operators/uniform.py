"""The GAT paper's control, Const-GAT: every neighbour has the same weight."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import times, weighted_sum
from harness.operators.operator import Operator, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """alpha_ij = 1 / degree_i"""
    _, i = graph.edge_index
    wh = times(params.weight, x)
    alpha = wh.new_ones(len(i), wh.shape[1]) / i.bincount()[i, None]
    return Solution(weighted_sum(alpha, wh, graph, params), alpha)


OPERATOR = Operator(
    name="uniform",
    attention="uniform",
    recipe="uniform",
    learns=("weight", "score_bias"),  # the softmax cancels the bias, but a recipe may have one
    oracle=oracle,
    special_case_of="masked",
)
