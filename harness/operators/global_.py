"""GAT without its mask: every node attends to every node, so the edges play no part."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import dropped_values, leaky_relu, times
from harness.operators.operator import Operator, Reach, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    wh = times(params.weight, x)
    own, other = (wh * params.att_target).sum(2).T, (wh * params.att_source).sum(2).T
    raw = own[:, :, None] + other[:, None, :]  # [heads, i, j]
    if params.score_bias is not None:
        raw = raw + params.score_bias[:, None, None]
    alpha = leaky_relu(raw, params).softmax(2)
    output = alpha @ dropped_values(wh, params).transpose(0, 1)
    return Solution(output.transpose(0, 1), raw_scores=raw)


OPERATOR = Operator(
    name="global",
    attention="global",
    recipe="global",
    learns=("weight", "att_target", "att_source", "score_bias"),
    oracle=oracle,
    reach=Reach.WHOLE_GRAPH,
    has_attention=False,
    has_leaky_relu=True,
    is_quadratic=True,
)
