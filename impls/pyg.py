"""PyTorch Geometric's own modules, called with the harness's tensors."""

from functools import cache, partial
from typing import Any

from torch import Tensor
from torch.func import functional_call
from torch_geometric import nn

from impls.contract import Features, Graph, Output, Params, declare, keep_mask
from impls.features import linear_weight

# For each attention: the name of the module's parameter for each tensor of `Params`.
PARAMETERS = {
    "masked": {"weight": "lin.weight", "att_source": "att_src", "att_target": "att_dst"},
    "v2": {"weight": "lin_l.weight", "weight_target": "lin_r.weight", "att_source": "att"},
    "dot": {
        "weight": "lin_value.weight",
        "weight_target": "lin_query.weight",
        "weight_key": "lin_key.weight",
    },
    "gcn": {"weight": "lin.weight"},
    "mlp": {"weight": "weight"},
}


class _Linear(nn.Linear):
    def forward(self, x: Any, edge_index: Tensor) -> Tensor:
        return super().forward(x[1] if isinstance(x, tuple) else x)


def module(
    attention: str,
    shape: tuple[int, int, int],
    slope: float,
    dropout: float = 0,
    self_loops: bool = False,
) -> Any:
    """Without biases, and with its heads side by side."""
    inputs, heads, features = shape
    if attention == "mlp":
        return _Linear(inputs, heads * features, bias=False)
    if attention == "gcn":
        return nn.GCNConv(inputs, heads * features, add_self_loops=self_loops, bias=False)
    if attention == "dot":  # it never adds self-loops
        options = {"dropout": dropout, "root_weight": False}
        return nn.TransformerConv(inputs, features, heads, bias=False, **options)
    kind = nn.GATv2Conv if attention == "v2" else nn.GATConv
    options = {"negative_slope": slope, "dropout": dropout, "add_self_loops": self_loops}
    return kind(inputs, features, heads, bias=False, **options)


_cached_module = cache(module)


def _tensors(x: Features, params: Params) -> dict[str, Tensor]:
    tensors = {}
    for ours, theirs in PARAMETERS[params.attention].items():
        tensor = getattr(params, ours)
        tensors[theirs] = linear_weight(x, tensor) if tensor.dim() == 3 else tensor[None]
    return tensors


def _mask_attention(conv: Any, keep: Tensor | None) -> Any:
    """A hook, for a `with` block, that stands where the module's own dropout would."""

    def masked(_module: Any, _inputs: Any, value: Tensor) -> Tensor:
        if keep is None:
            return value
        return value * (keep if value.dim() == 2 else keep[:, :, None])

    if isinstance(conv, nn.TransformerConv):  # its softmax is part of its message
        return conv.register_message_forward_hook(masked)
    return conv.register_edge_update_forward_hook(masked)


@declare("sparse_features", "target_rows", "return_attention", "float64", "cuda", *PARAMETERS)
def layer(x: Features, graph: Graph, params: Params) -> Output:
    params.require(*PARAMETERS)
    conv = _cached_module(params.attention, params.weight.shape, params.negative_slope)
    has_attention = hasattr(conv, "heads")
    # An attention layer takes anything but a tensor for a pair of sources and targets.
    as_pair = graph.num_targets < graph.num_nodes or (has_attention and not isinstance(x, Tensor))
    inputs = (x, x[: graph.num_targets]) if as_pair else x, graph.edge_index
    call = partial(functional_call, conv, _tensors(x, params), inputs, tie_weights=False)
    if not has_attention:
        return call().unflatten(1, params.weight.shape[1:])

    with _mask_attention(conv, keep_mask(graph, params)):
        out, (_, alpha) = call({"return_attention_weights": True})
    out = out.unflatten(1, params.weight.shape[1:])
    return (out, alpha) if params.return_attention else out
