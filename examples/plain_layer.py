"""A GAT layer as a plain function. Try: python -m harness.check examples/plain_layer.py:layer"""

from typing import Any

import torch
from torch.nn.functional import leaky_relu


def layer(x: torch.Tensor, graph: Any, params: Any) -> torch.Tensor:
    source, target = graph.edge_index
    z = torch.einsum("ni,ihf->nhf", x, params.weight)
    score = (z * params.att_target).sum(2)[target] + (z * params.att_source).sum(2)[source]
    score = leaky_relu(score, params.negative_slope)  # [edges, heads]

    rows, blank = target[:, None].expand_as(score), z.new_zeros(z.shape[:2])
    largest = blank.scatter_reduce(0, rows, score, "amax", include_self=False)
    powers = (score - largest[target]).exp()
    alpha = powers / blank.index_add(0, target, powers)[target]
    if params.keep is not None:
        alpha = alpha * params.keep
    return torch.zeros_like(z).index_add(0, target, alpha[..., None] * z[source])
