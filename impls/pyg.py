"""PyTorch Geometric's own `GATConv` and `GATv2Conv`, called with the harness's tensors."""

from functools import cache

from torch import Tensor
from torch.func import functional_call
from torch_geometric.nn import GATConv, GATv2Conv, MessagePassing

from impls.contract import Graph, Output, Params, declare, keep_mask
from impls.features import SparseRows, linear_weight


@cache
def _module(v2: bool, inputs: int, heads: int, features: int, slope: float) -> MessagePassing:
    kind = GATv2Conv if v2 else GATConv
    return kind(inputs, features, heads, negative_slope=slope, add_self_loops=False, bias=False)


def _tensors(x: Tensor | SparseRows, params: Params) -> dict[str, Tensor]:
    weight, source = linear_weight(x, params.weight), params.att_source[None]
    if params.weight_target is None:
        return {"lin.weight": weight, "att_src": source, "att_dst": params.att_target[None]}
    return {
        "lin_l.weight": weight,
        "lin_r.weight": linear_weight(x, params.weight_target),
        "att": source,
    }


@declare("sparse_features", "target_rows", "return_attention", "v2", "float64", "cuda")
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Output:
    params.require("masked", "v2")
    conv = _module(params.attention == "v2", *params.weight.shape, params.negative_slope)
    whole = isinstance(x, Tensor) and graph.num_targets == graph.num_nodes
    inputs = x if whole else (x, x[: graph.num_targets]), graph.edge_index
    keep = keep_mask(graph, params)

    # The hook stands where the module's own dropout would: after the softmax.
    with conv.register_edge_update_forward_hook(
        lambda _module, _inputs, alpha: alpha if keep is None else alpha * keep
    ):
        out, (_, alpha) = functional_call(
            conv, _tensors(x, params), inputs, {"return_attention_weights": True}, tie_weights=False
        )
    out = out.unflatten(1, params.weight.shape[1:])
    return (out, alpha) if params.return_attention else out
