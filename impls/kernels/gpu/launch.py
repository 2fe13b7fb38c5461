"""Attention on a GPU: which Triton kernels run, on which tensors, in tiles of which size."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from triton import next_power_of_2

from impls.kernels.gpu import attention
from impls.kernels.gpu.layout import Layout, Rows
from impls.kernels.inputs import Gradients, Inputs

__all__ = ["Layout", "attention_of", "backward", "forward"]


class Tile(NamedTuple):
    edges: int
    heads: int
    features: int
    warps: int


@cache
def _tile(heads: int, features: int, hub: bool) -> Tile:
    features = next_power_of_2(features)
    if hub:  # as many programs and warps as can share one row
        together = min(next_power_of_2(heads), max(1, 8 // features))
        return Tile(max(1, min(1024, 8192 // (together * features))), together, features, 16)
    together = min(next_power_of_2(heads), max(1, 128 // features))
    edges = max(1, min(16, 512 // (together * features)))
    return Tile(edges, together, features, max(1, min(8, features // 512)))


def _launch(kernel: Any, rows: Rows, shape: Sequence[int], *arguments: Any) -> None:
    heads, features = shape
    with torch.cuda.device_of(rows.starts):
        for hubs, count in ((None, rows.starts.shape[0] - 1), (rows.hubs, rows.hubs.shape[0])):
            if count:
                tile = _tile(heads, features, hubs is not None)
                sizes = heads, features, tile.edges, tile.heads, tile.features
                kernel[count, -(-heads // tile.heads)](
                    rows.starts, rows.columns, *arguments, hubs, *sizes, num_warps=tile.warps
                )


def _contiguous(tensors: Sequence[Tensor | None]) -> list[Any]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


def forward(inputs: Inputs, layout: Layout, slope: float) -> tuple[Tensor, list[Tensor | None]]:
    source, target, att_source, att_target, score_bias, keep, value_keep = _contiguous(inputs)
    rows, (heads, features) = layout.by_target, att_source.shape
    targets = rows.starts.shape[0] - 1
    scores = source.new_empty(rows.columns.shape[0], heads)
    softmax, out = source.new_empty(targets, heads, 2), source.new_empty(targets, heads, features)
    _launch(
        attention.attend,
        *(rows, att_source.shape, source, source if target is None else target),
        *(att_source, att_target, score_bias, keep, value_keep, slope),
        *(scores, softmax, out),
    )
    return out, [scores, softmax, keep]


def attention_of(inputs: Inputs, layout: Layout, slope: float, saved: Sequence[Tensor]) -> Tensor:
    scores, softmax, _ = saved
    top, norm = softmax[layout.sorted_targets].unbind(2)
    return ((scores if inputs.att_target is None else leaky_relu(scores, slope)) - top).exp() / norm


def backward(
    inputs: Inputs,
    layout: Layout,
    slope: float,
    saved: Sequence[Tensor],
    d_output: Tensor,
    d_attention: Tensor | None,
) -> Gradients:
    scores, softmax, keep = saved
    given = _contiguous([*inputs._replace(keep=None), d_output, d_attention])
    source, target, att_source, att_target, score_bias, _, value_keep, d_out, d_alpha = given
    apart, is_v2 = target is not None, att_target is None

    kept, d_scores = torch.empty_like(scores), torch.empty_like(scores)
    d_source, source_shares = torch.empty_like(source), torch.empty_like(source)
    target, d_target = (target, torch.empty_like(target)) if apart else (source, d_source)
    target_shares = torch.empty_like(d_out)
    bias_shares = None if score_bias is None else source.new_empty(d_out.shape[:2])
    _launch(
        attention.target_gradients,
        *(layout.by_target, att_source.shape, source, target, att_source, att_target),
        *(keep, value_keep, slope, scores, softmax, d_out, d_alpha),
        *(kept, d_scores, d_target, target_shares, bias_shares),
    )
    _launch(
        attention.source_gradients,
        *(layout.by_source, att_source.shape, layout.by_source.order, source),
        *(target if is_v2 else None, att_source, value_keep, slope, kept, d_scores, d_out),
        *(d_source, 0 if apart else d_out.shape[0], source_shares),
    )
    d_att_source, d_att_target = source_shares.sum(0), target_shares.sum(0)
    return Gradients(
        source=d_source,
        target=d_target if apart else None,
        att_source=d_att_source + d_att_target if is_v2 else d_att_source,
        att_target=None if is_v2 else d_att_target,
        score_bias=None if bias_shares is None else bias_shares.sum(0),
    )
