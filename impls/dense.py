"""Plain torch: a dense score matrix under an adjacency mask, whole or tile by tile."""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from impls.contract import Graph, Output, Params, declare, keep_mask
from impls.features import SparseRows, project
from impls.tiles import tiled, whole
from impls.unmasked import attend_to_all


def _pick(per_node: Tensor, nodes: Tensor) -> Tensor:
    """[nodes, heads, ...] -> [tiles, heads, rows or columns, ...]"""
    return per_node.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)


def _attend(x: Tensor | SparseRows, graph: Graph, params: Params, *, shortcuts: bool) -> Output:
    params.require("masked", "v2", "global")
    z, slope = project(x, params.weight), params.negative_slope  # Wh: [nodes, heads, features]
    values = z if params.value_keep is None else z * params.value_keep
    if params.weight_target is not None:
        t, s = project(x, params.weight_target), z
    else:  # a . [Wh_i || Wh_j] = t_i + s_j
        t, s = (z[: graph.num_targets] * params.att_target).sum(-1), (z * params.att_source).sum(-1)
        t = t if params.score_bias is None else t + params.score_bias
    if params.attention == "global" and shortcuts:
        return attend_to_all(t, s, values, slope)

    tiling, keep = graph.prepared(tiled if shortcuts else whole), keep_mask(graph, params)
    outputs, attention = [], z.new_empty(graph.edge_index.shape[1], z.shape[1])
    for tiles in tiling.batches:
        tile, row, column = tiles.cells.unbind()
        score = _pick(t, tiles.rows).contiguous()[:, :, :, None]
        score = leaky_relu(score + _pick(s, tiles.columns).contiguous()[:, :, None], slope)
        if params.attention == "v2":  # a . LeakyReLU(W_t h_i + W_s h_j)
            score = (score * params.att_source[:, None, None]).sum(-1)
        if params.attention != "global":
            score = score.masked_fill(tiles.mask, -torch.inf)
        alpha = score.softmax(-1)  # [tiles, heads, rows, columns]
        if params.return_attention:
            attention[tiles.edges] = alpha[tile, :, row, column]
        if keep is not None:
            dense_keep = torch.zeros_like(alpha)
            dense_keep[tile, :, row, column] = keep.index_select(0, tiles.edges)
            alpha = alpha * dense_keep
        outputs.append((alpha @ _pick(values, tiles.columns)).transpose(1, 2).flatten(0, 1))
    out = torch.cat(outputs).index_select(0, tiling.place)
    return (out, attention) if params.return_attention else out


def _stock_tensor_size(nodes: int, heads: int, features: int, attention: str) -> int:
    return nodes * nodes * heads * (features if attention == "v2" else 1)


@declare(
    "sparse_features",
    "target_rows",
    "score_bias",
    "value_dropout",
    "per_head_dropout",
    "return_attention",
    "v2",
    "global",
    "float64",
    "cuda",
    stock=partial(_attend, shortcuts=False),
    stock_tensor_size=_stock_tensor_size,
)
def layer(x: Tensor | SparseRows, graph: Graph, params: Params) -> Output:
    return _attend(x, graph, params, shortcuts=True)
