"""GCN (Kipf and Welling 2017): fixed weights, from the degrees of an edge's two ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.operators.equations import times, weighted_sum
from harness.operators.operator import Operator, Reach, Solution

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Solution:
    """h'_i = sum_j W h_j / sqrt(degree_i degree_j). A degree counts incoming edges, as in PyG."""
    j, i = graph.edge_index
    degree = i.bincount(minlength=graph.num_nodes).to(x.dtype)
    weights = (degree[i] * degree[j]).rsqrt()[:, None]
    return Solution(weighted_sum(weights, times(params.weight, x), graph, params))


OPERATOR = Operator(
    name="gcn",
    attention="gcn",
    recipe="gcn",
    learns=("weight",),
    oracle=oracle,
    reach=Reach.WHOLE_GRAPH,  # a receptive field would cut the degrees of its outermost nodes
    has_attention=False,
)
