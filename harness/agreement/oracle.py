"""The right answer: that of the operator which `params.attention` names."""

from torch import Tensor

from harness.operators import OPERATORS
from harness.operators.operator import Solution
from impls.contract import Graph, Output, Params


def solve(x: Tensor, graph: Graph, params: Params) -> Solution:
    return OPERATORS[params.attention].oracle(x, graph, params)


def oracle(x: Tensor, graph: Graph, params: Params) -> Output:
    """As a layer in the contract."""
    output, attention, _ = solve(x, graph, params)
    return (output, attention) if params.return_attention and attention is not None else output
