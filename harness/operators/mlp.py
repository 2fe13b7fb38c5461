"""A linear layer, which ignores the graph. A stack of them is an MLP."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import dropped_values, times
from harness.operators.operator import Operator, Reach, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """h'_i = W h_i"""
    return Solution(dropped_values(times(params.weight, x), params)[: graph.num_targets])


OPERATOR = Operator(
    name="mlp",
    attention="mlp",
    recipe="mlp",
    learns=("weight",),
    oracle=oracle,
    reach=Reach.ITSELF,
    has_attention=False,
)
