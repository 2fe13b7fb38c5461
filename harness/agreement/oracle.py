"""The paper's equations 1 to 4, written for clarity. It shares no code with any implementation."""

from collections.abc import Iterator

import torch
from torch import Tensor

from impls.contract import Graph, Params


def oracle(x: Tensor, graph: Graph, params: Params) -> Tensor:
    return solve(x, graph, params)[0]


def solve(x: Tensor, graph: Graph, params: Params) -> tuple[Tensor, Tensor, Tensor]:
    """The output; and for each edge and head, the attention and the LeakyReLU's input."""
    wh = _times(params.weight, x)
    wh_own = wh if params.weight_target is None else _times(params.weight_target, x)
    values = wh if params.value_keep is None else wh * params.value_keep
    bias = 0 if params.score_bias is None else params.score_bias

    def leaky_relu(value: Tensor) -> Tensor:
        return torch.where(value > 0, value, params.negative_slope * value)

    if params.attention == "global":
        own, other = (wh * params.att_target).sum(2), (wh * params.att_source).sum(2)
        raw = own[:, None] + other[None] + bias  # [i, j, heads]
        alpha = leaky_relu(raw).softmax(1)
        return torch.einsum("ijh,jhf->ihf", alpha, values), alpha.flatten(0, 1), raw.flatten(0, 1)

    j, i = graph.edge_index
    if params.attention == "v2":
        raw = wh_own[i] + wh[j]
        e = (params.att_source * leaky_relu(raw)).sum(2)
    else:
        raw = (wh * params.att_target).sum(2)[i] + (wh * params.att_source).sum(2)[j] + bias
        e = leaky_relu(raw)

    alpha = torch.zeros_like(e)
    for edges in _neighbourhoods(i):
        uniform = params.attention == "uniform"
        alpha[edges] = 1 / edges.shape[1] if uniform else e[edges].softmax(1)
    weights = alpha if params.keep is None else alpha * params.keep
    out = torch.zeros_like(wh[: graph.num_targets]).index_add(0, i, weights[..., None] * values[j])
    return out, alpha, raw


def _times(weight: Tensor, x: Tensor) -> Tensor:
    return torch.einsum("ni,ihf->nhf" if x.dim() == 2 else "nhi,ihf->nhf", x, weight)


def _neighbourhoods(target: Tensor) -> Iterator[Tensor]:
    """Edge numbers as [nodes, degree]: one row per node, one matrix per degree."""
    by_target = target.argsort(stable=True)
    degree = target.bincount()[target[by_target]]
    for size in degree.unique().tolist():
        yield by_target[degree == size].view(-1, size)
