"""An ordinary GAT layer. Try: gat-bench check examples/attention_layer.py:GraphAttention"""

import torch
from torch import Tensor, nn


class GraphAttention(nn.Module):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.linear = nn.Linear(in_features, heads * out_features, bias=False)
        self.attention = nn.Parameter(torch.empty(heads, 2 * out_features))
        self.leaky_relu = nn.LeakyReLU(negative_slope)
        self.dropout = nn.Dropout(dropout)
        nn.init.xavier_uniform_(self.linear.weight)
        nn.init.xavier_uniform_(self.attention)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        source, target = edge_index
        z = self.linear(x).unflatten(1, (self.heads, -1))  # [nodes, heads, features]
        pairs = torch.cat([z[target], z[source]], dim=2)
        score = self.leaky_relu((pairs * self.attention).sum(2))  # [edges, heads]

        rows, blank = target[:, None].expand_as(score), z.new_zeros(z.shape[:2])
        largest = blank.scatter_reduce(0, rows, score, "amax", include_self=False)
        powers = (score - largest[target]).exp()
        alpha = self.dropout(powers / blank.index_add(0, target, powers)[target])
        return torch.zeros_like(z).index_add(0, target, alpha[..., None] * z[source]).flatten(1)
