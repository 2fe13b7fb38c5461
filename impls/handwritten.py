"""A PyG `MessagePassing` layer, written from the paper's equations 3 and 4."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from impls.contract import Graph, Params, declare, keep_mask
from impls.features import SparseRows, project


class Attention(MessagePassing):
    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(
        self, x: Tensor | SparseRows, graph: Graph, params: Params
    ) -> tuple[Tensor, Tensor]:
        size = graph.num_nodes, graph.num_targets
        z = project(x, params.weight)  # Wh: [nodes, heads, features]
        z_target = z if params.weight_target is None else project(x, params.weight_target)
        ends = z, z_target[: graph.num_targets]
        alpha = self.edge_updater(graph.edge_index, size=size, z=ends, params=params)

        keep = keep_mask(graph, params)
        values = z if params.value_keep is None else z * params.value_keep
        weights = alpha if keep is None else alpha * keep
        return self.propagate(graph.edge_index, size=size, z=(values, None), alpha=weights), alpha

    def edge_update(
        self, z_i: Tensor, z_j: Tensor, index: Tensor, size_i: int, params: Params
    ) -> Tensor:
        """alpha_ij = softmax_j(LeakyReLU(a . [Wh_i || Wh_j])): [edges, heads]"""
        if params.attention == "v2":  # a . LeakyReLU(W_t h_i + W_s h_j)
            score = (leaky_relu(z_i + z_j, params.negative_slope) * params.att_source).sum(-1)
        else:
            a = torch.cat([params.att_target, params.att_source], dim=-1)
            score = torch.einsum("ehf,hf->eh", torch.cat([z_i, z_j], dim=-1), a)
            if params.score_bias is not None:
                score = score + params.score_bias
            score = leaky_relu(score, params.negative_slope)
        return softmax(score, index, num_nodes=size_i)

    def message(self, z_j: Tensor, alpha: Tensor) -> Tensor:
        """h'_i = sum_j alpha_ij Wh_j"""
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
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Tensor | tuple[Tensor, Tensor]:
    out, alpha = _attention(x, graph, params)
    return (out, alpha) if params.return_attention else out
