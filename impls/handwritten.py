"""A PyG `MessagePassing` layer, written from the paper's equations 1 to 4."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.nn import MessagePassing

from impls.contract import Features, Graph, Output, Params, declare, keep_mask


def times(weight: Tensor, x: Features) -> Tensor:
    """W h for each node and head: [nodes, heads, features]."""
    if x.dim() == 3:  # each head has its own input
        return torch.einsum("nhi,ihf->nhf", x, weight)
    return (x @ weight.flatten(1)).unflatten(1, weight.shape[1:])


def scores(z_i: Tensor, z_j: Tensor, params: Params) -> Tensor:
    """e_ij = LeakyReLU(a . [Wh_i || Wh_j]) for each edge and head."""
    if params.attention == "v2":  # a . LeakyReLU(W_t h_i + W_s h_j)
        return (leaky_relu(z_i + z_j, params.negative_slope) * params.att_source).sum(-1)
    a = torch.cat([params.att_target, params.att_source], dim=-1)
    e = (torch.cat([z_i, z_j], dim=-1) * a).sum(-1)
    if params.score_bias is not None:
        e = e + params.score_bias
    return leaky_relu(e, params.negative_slope)


def softmax(e: Tensor, target: Tensor, targets: int) -> Tensor:
    """alpha_ij = exp(e_ij) / sum_k exp(e_ik), shifted by each target's largest score."""
    rows, blank = target[:, None].expand_as(e), e.new_zeros(targets, e.shape[1])
    largest = (blank - torch.inf).scatter_reduce_(0, rows, e.detach(), "amax")
    powers = (e - largest.index_select(0, target)).exp()
    return powers / blank.scatter_add_(0, rows, powers).index_select(0, target)


class Attention(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(self, x: Features, graph: Graph, params: Params) -> Output:
        z = times(params.weight, x)
        z_target = z if params.weight_target is None else times(params.weight_target, x)
        ends = z, z_target[: graph.num_targets]
        seen: list[Tensor] = []
        out = self.propagate(graph.edge_index, z=ends, graph=graph, params=params, seen=seen)
        return (out, seen[0]) if params.return_attention else out

    def message(
        self, z_i: Tensor, z_j: Tensor, index: Tensor, graph: Graph, params: Params, seen: list
    ) -> Tensor:
        """alpha_ij Wh_j, which `propagate` sums over j."""
        alpha = softmax(scores(z_i, z_j, params), index, graph.num_targets)
        seen.append(alpha)
        if (keep := keep_mask(graph, params)) is not None:
            alpha = alpha * keep
        if params.value_keep is not None:
            z_j = z_j * params.value_keep[graph.edge_index[0]]
        return alpha.unsqueeze(-1) * z_j


_attention = Attention()


@declare(
    "sparse_features",
    "target_rows",
    "score_bias",
    "value_dropout",
    "per_head_dropout",
    "return_attention",
    "v2",
    "float64",
    "cuda",
)
def layer(x: Features, graph: Graph, params: Params) -> Output:
    params.require("masked", "v2")
    return _attention(x, graph, params)
