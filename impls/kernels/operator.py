"""Attention over a graph's edges, on any device that has kernels, with its gradients.

`attend` is called directly. torch.compile gets the same work as the operator `gat_bench::attend`,
whose dispatch would take longer than the kernels do on a small graph.
"""

from collections.abc import Sequence
from typing import Any, List  # noqa: UP035

import torch
from torch import Tensor

from impls.kernels.edges import Edges, cached_edges
from impls.kernels.inputs import Gradients, Inputs


def attend(
    inputs: Inputs, edges: Edges, slope: float, return_attention: bool = False
) -> tuple[Tensor, Tensor | None]:
    """[targets, heads, features], and if asked, the attention before dropout: [edges, heads]."""
    return _Attend.apply(*inputs, edges, float(slope), return_attention)


def _forward(inputs: Inputs, edges: Edges, slope: float) -> tuple[Tensor, Sequence[Tensor | None]]:
    """The output, and what the backward pass needs."""
    inputs.check(edges.targets, edges.sources, edges.index.shape[1])
    if inputs.source.device != edges.index.device:
        raise ValueError(f"the edges are on {edges.index.device}, not {inputs.source.device}")
    if inputs.keep is not None:
        inputs = inputs._replace(keep=edges.sorted(inputs.keep))
    return edges.kernels.forward(inputs, edges.layout, slope)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor | None]:
        *tensors, edges, slope, return_attention = arguments
        inputs, ctx.edges, ctx.slope = Inputs(*tensors), edges, slope
        out, saved = _forward(inputs, edges, slope)
        ctx.save_for_backward(*inputs, *saved)
        ctx.set_materialize_grads(False)
        if not return_attention:
            return out, None
        return out, edges.unsorted(edges.kernels.attention_of(inputs, edges.layout, slope, saved))

    @staticmethod
    def backward(ctx: Any, d_out: Tensor | None, d_attention: Tensor | None) -> tuple:
        count, tensors, edges = len(Inputs._fields), ctx.saved_tensors, ctx.edges
        inputs, saved = Inputs(*tensors[:count]), tensors[count:]
        if d_out is None:
            d_out = inputs.source.new_zeros(edges.targets, *inputs.att_source.shape)
        beyond_kernels = torch.is_grad_enabled() or any(ctx.needs_input_grad[5:count])
        if beyond_kernels or _is_batched(d_out) or _is_batched(d_attention):
            from impls.kernels.unfused import gradients

            return *gradients(inputs, edges, ctx.slope, d_out, d_attention), None, None, None
        d_sorted = None if d_attention is None else edges.sorted(d_attention)
        found = edges.kernels.backward(inputs, edges.layout, ctx.slope, saved, d_out, d_sorted)
        return *found, None, None, None, None, None


def _is_batched(gradient: Tensor | None) -> bool:
    """Whether it comes from vmap, and so has no memory of its own for a kernel to read."""
    return gradient is not None and not torch._C._has_storage(gradient)


def _unpack(
    tensors: Sequence[Any], edge_index: Tensor, self_loops: bool, keep: Tensor | None
) -> tuple[Inputs, Edges]:
    edges = cached_edges(edge_index, len(tensors[1]), len(tensors[0]), self_loops)
    return Inputs(*tensors)._replace(
        keep=None if keep is None else keep[: len(edges.index.T)]
    ), edges


# Reading the edges waits for the device, which a CUDA graph cannot do. The tag is from torch 2.8.
_TAG = getattr(torch.Tag, "cudagraph_unsafe", None)
_TAGS: dict[str, Any] = {} if _TAG is None else {"tags": (_TAG,)}


@torch.library.custom_op("gat_bench::attend", mutates_args=(), **_TAGS)
def attend_op(
    source: Tensor,
    target: Tensor,
    att_source: Tensor,
    att_target: Tensor | None,
    edge_index: Tensor,
    self_loops: bool,
    slope: float,
    keep: Tensor | None,
) -> Tensor:
    """No shape depends on the data: `keep` may have spare rows, and nothing is saved."""
    inputs, edges = _unpack([source, target, att_source, att_target], edge_index, self_loops, keep)
    return _forward(inputs, edges, slope)[0]


@torch.library.custom_op("gat_bench::attend_backward", mutates_args=(), **_TAGS)
def _backward_op(
    d_out: Tensor,
    source: Tensor,
    target: Tensor,
    att_source: Tensor,
    att_target: Tensor | None,
    edge_index: Tensor,
    self_loops: bool,
    slope: float,
    keep: Tensor | None,
) -> List[Tensor]:  # noqa: UP006 (torch 2.4 reads no other spelling)
    inputs, edges = _unpack([source, target, att_source, att_target], edge_index, self_loops, keep)
    _, saved = _forward(inputs, edges, slope)
    found: Gradients = edges.kernels.backward(inputs, edges.layout, slope, saved, d_out, None)
    vectors = [d.clone() for d in (found.att_source, found.att_target) if d is not None]
    assert found.target is not None
    return [found.source, found.target, *vectors]  # an operator's results may not share memory


@attend_op.register_fake
def _(source: Tensor, target: Tensor, *rest: Any) -> Tensor:
    return target.new_empty(target.shape)


@_backward_op.register_fake
def _(d_out: Tensor, *arguments: Any) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in arguments[:4] if tensor is not None]


def _save_arguments(ctx: Any, inputs: tuple, output: Tensor) -> None:
    *tensors, ctx.self_loops, ctx.slope, keep = inputs
    ctx.save_for_backward(*tensors, keep)


def _differentiate(ctx: Any, d_out: Tensor) -> tuple:
    *tensors, keep = ctx.saved_tensors
    found = _backward_op(d_out, *tensors, ctx.self_loops, ctx.slope, keep)
    return *found, *[None] * (len(ctx.needs_input_grad) - len(found))


attend_op.register_autograd(_differentiate, setup_context=_save_arguments)
