"""DGL's own `GATConv` and `GATv2Conv`, called with the harness's tensors."""

from functools import cache
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call

from impls import graphbolt
from impls.contract import Graph, Output, Params, declare, keep_mask
from impls.features import SparseRows, linear_weight

graphbolt.stand_in()
try:
    import dgl
    from dgl.nn import GATConv, GATv2Conv
except (ImportError, OSError) as error:
    remedy = "use Python 3.11 or 3.12 and run `pip install --force-reinstall --no-deps dgl`"
    raise ImportError(f"DGL does not load ({error}); {remedy}") from error


class _GivenMask(nn.Module):
    """Takes the place of the module's attention dropout."""

    keep: Tensor | None = None

    def forward(self, alpha: Tensor) -> Tensor:
        keep, self.keep = self.keep, None
        return alpha if keep is None else alpha * keep.unsqueeze(-1)


@cache
def _module(v2: bool, inputs: int, heads: int, features: int, slope: float) -> Any:
    conv = (GATv2Conv if v2 else GATConv)(inputs, features, heads, negative_slope=slope, bias=False)
    conv.feat_drop, conv.attn_drop = nn.Identity(), _GivenMask()
    return conv


def _dgl_graph(graph: Graph) -> dgl.DGLGraph:
    ends = tuple(graph.edge_index.contiguous())
    if graph.num_targets == graph.num_nodes:
        return dgl.graph(ends, num_nodes=graph.num_nodes)
    return dgl.create_block(ends, graph.num_nodes, graph.num_targets)


def _tensors(x: Tensor | SparseRows, params: Params) -> dict[str, Tensor]:
    weight, source = linear_weight(x, params.weight), params.att_source[None]
    if params.weight_target is None:
        return {"fc.weight": weight, "attn_l": source, "attn_r": params.att_target[None]}
    target = linear_weight(x, params.weight_target)
    return {"fc_src.weight": weight, "fc_dst.weight": target, "attn": source}


_CAPABILITIES = ["sparse_features", "target_rows", "return_attention", "v2", "float64"]
if "+cu" in dgl.__version__:  # PyPI's builds are for the CPU only
    _CAPABILITIES.append("cuda")


@declare(*_CAPABILITIES)
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Output:
    params.require("masked", "v2")
    v2 = params.attention == "v2"
    conv = _module(v2, *params.weight.shape, params.negative_slope)
    conv.attn_drop.keep = keep_mask(graph, params)
    # A block is cut from a graph with self-loops, so DGL need not look for bare nodes on each call.
    conv.set_allow_zero_in_degree(graph.num_targets < graph.num_nodes)
    inputs = graph.prepared(_dgl_graph), (x, x[: graph.num_targets]) if v2 else x
    out, alpha = functional_call(
        conv, _tensors(x, params), inputs, {"get_attention": True}, tie_weights=False
    )
    return (out, alpha.squeeze(-1)) if params.return_attention else out
