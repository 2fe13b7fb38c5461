"""A GAT layer with two common mistakes. Try: gat-bench check examples/faulty_layer.py"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DenseAttention(nn.Module):
    def __init__(self, in_features: int, out_features: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.linear = nn.Linear(in_features, out_features)
        self.own = nn.Linear(out_features, 1)
        self.other = nn.Linear(out_features, 1)

    def forward(self, x: Tensor, adj: Tensor) -> Tensor:
        z = self.linear(x)
        score = functional.leaky_relu(self.own(z) + self.other(z).T)
        alpha = score.masked_fill(adj == 0, -torch.inf).softmax(1)
        alpha = functional.dropout(alpha, self.dropout)
        return functional.elu(alpha @ z)
