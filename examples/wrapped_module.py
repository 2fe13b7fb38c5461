"""An existing nn.Module, PyG's DenseGATConv, called with the harness's parameters."""

from typing import Any

import torch
from torch.func import functional_call
from torch_geometric.nn import DenseGATConv


def layer(x: torch.Tensor, graph: Any, params: Any) -> torch.Tensor:
    inputs, heads, features = params.weight.shape
    # As in a real model, the module has a rate at all times, and eval() must turn dropout off.
    options = {"negative_slope": params.negative_slope, "dropout": params.dropout or 0.6}
    module = DenseGATConv(inputs, features, heads, bias=False, **options)  # it draws its own mask
    module.train(params.dropout > 0)
    tensors = {
        "lin.weight": params.weight.flatten(1).T,
        "att_src": params.att_source[None, None],
        "att_dst": params.att_target[None, None],
    }
    adjacency = x.new_zeros(graph.num_nodes, graph.num_nodes)
    adjacency[graph.edge_index[1], graph.edge_index[0]] = 1  # rows are targets
    return functional_call(module, tensors, (x, adjacency)).reshape(-1, heads, features)
