"""Kernels that score, normalise, drop and aggregate in one call, with their own backward."""

from torch import Tensor

from impls.contract import Graph, Output, Params, declare, keep_mask
from impls.features import SparseRows, project
from impls.kernels.edges import Edges
from impls.kernels.inputs import Inputs
from impls.kernels.operator import attend


@declare(
    "sparse_features",
    "target_rows",
    "score_bias",
    "value_dropout",
    "per_head_dropout",
    "return_attention",
    "v2",
    "float64",
    "replay",
    "cuda",
)
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Output:
    params.require("masked", "v2")
    z, z_target = project(x, params.weight), None
    if params.weight_target is not None and params.weight_target is not params.weight:
        z_target = project(x[: graph.num_targets], params.weight_target)
    inputs = Inputs(
        z,
        z_target,
        params.att_source,
        None if params.attention == "v2" else params.att_target,
        params.score_bias,
        keep_mask(graph, params),
        params.value_keep,
    )
    edges = graph.prepared(_edges)
    out, attention = attend(inputs, edges, params.negative_slope, params.return_attention)
    return out if attention is None else (out, attention)


def _edges(graph: Graph) -> Edges:
    return Edges(graph.edge_index, graph.num_targets, graph.num_nodes)
