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
    cells = 512 if together == 1 else 256  # more cost registers, and shuffles between heads
    edges = max(1, min(16, cells // (together * features)))
    return Tile(edges, together, features, max(1, min(8, features // 512)))


_compiled: dict[tuple, Any] = {}


def _launch(kernel: Any, rows: Rows, att: Tensor, *arguments: Any) -> None:
    """Triton's own look-up of a compiled kernel takes longer than a small graph's work."""
    heads, features = att.shape
    variant = id(kernel), att.device, att.dtype, att.shape, *[a is None for a in arguments]
    with torch.cuda.device_of(att):
        for hubs, count in ((None, rows.starts.shape[0] - 1), (rows.hubs, rows.hubs.shape[0])):
            if not count:
                continue
            key, tile = (variant, hubs is None), _tile(heads, features, hubs is not None)
            grid = count, -(-heads // tile.heads), 1
            sizes = heads, features, tile.edges, tile.heads, tile.features
            everything = rows.starts, rows.columns, *arguments, hubs, *sizes
            if compiled := _compiled.get(key):
                compiled[grid](*everything)
            else:
                # With fused multiply-adds, the threads that share a sum round it differently.
                options = {"num_warps": tile.warps, "enable_fp_fusion": False}
                _compiled[key] = kernel[grid](*everything, **options)


def _aligned(tensor: Tensor | None) -> Any:
    """Contiguous and on a 16-byte boundary, as the compiled kernels assume."""
    if tensor is None or (tensor.is_contiguous() and not tensor.data_ptr() % 16):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def forward(inputs: Inputs, layout: Layout, slope: float) -> tuple[Tensor, list[Tensor | None]]:
    source, target, att_source, att_target, score_bias, keep, value_keep = map(_aligned, inputs)
    rows, (heads, features) = layout.by_target, att_source.shape
    targets = rows.starts.shape[0] - 1
    scores = source.new_empty(rows.columns.shape[0], heads)
    softmax, out = source.new_empty(targets, heads, 3), source.new_empty(targets, heads, features)
    _launch(
        attention.attend,
        *(rows, att_source, source, source if target is None else target),
        *(att_source, att_target, score_bias, keep, value_keep, slope),
        *(scores, softmax, out),
    )
    return out, [scores, softmax, keep]


def attention_of(inputs: Inputs, layout: Layout, slope: float, saved: Sequence[Tensor]) -> Tensor:
    scores, softmax, _ = saved
    top, norm, _ = softmax[layout.sorted_targets].unbind(2)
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
    given = map(_aligned, [*inputs._replace(keep=None), d_output, d_attention])
    source, target, att_source, att_target, score_bias, _, value_keep, d_out, d_alpha = given
    apart, is_v2 = target is not None, att_target is None

    (targets, heads, features), sources = d_out.shape, source.shape[0]
    d_edges, d_source = scores.new_empty(*scores.shape, 2), torch.empty_like(source)
    target, d_target = (target, torch.empty_like(target)) if apart else (source, d_source)
    allocate = source.new_empty if targets == sources else source.new_zeros
    d_att = allocate(max(targets, sources), 2, heads, features)
    d_bias = None if score_bias is None else source.new_empty(targets, heads)
    _launch(
        attention.target_gradients,
        *(layout.by_target, att_source, source, target, att_source, att_target),
        *(keep, value_keep, slope, scores, softmax, d_out, d_alpha),
        *(d_edges, d_target, d_att, d_bias),
    )
    _launch(
        attention.source_gradients,
        *(layout.by_source, att_source, layout.by_source.order, source),
        *(target if is_v2 else None, att_source, value_keep, slope, d_edges, d_out),
        *(d_source, 0 if apart else targets, d_att),
    )
    d_att_target, d_att_source = (None, d_att.sum((0, 1))) if is_v2 else d_att.sum(0).unbind()
    return Gradients(
        source=d_source,
        target=d_target if apart else None,
        att_source=d_att_source,
        att_target=d_att_target,
        score_bias=None if d_bias is None else d_bias.sum(0),
    )
