"""The gradients that the kernels lack, such as second derivatives, by PyG's own functions."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.utils import scatter, softmax

from impls.kernels.edges import Edges
from impls.kernels.inputs import Inputs


def gradients(
    inputs: Inputs, edges: Edges, slope: float, d_out: Tensor, d_attention: Tensor | None
) -> list[Tensor | None]:
    """One for each input."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        # A view for each, or a tensor that is given twice would get its gradient twice.
        views = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
        out, attention = _attend(Inputs._make(views), edges, slope)
    outputs, directions = [out], [d_out]
    if d_attention is not None:
        outputs, directions = [out, attention], [d_out, d_attention]
    learned = {k: view for k, view in enumerate(views) if view is not None and view.requires_grad}
    found = torch.autograd.grad(
        outputs, [*learned.values()], directions, create_graph=differentiable, allow_unused=True
    )
    by_place = dict(zip(learned, found, strict=True))
    return [by_place.get(k) for k in range(len(views))]


def _attend(inputs: Inputs, edges: Edges, slope: float) -> tuple[Tensor, Tensor]:
    source, target, att_source, att_target, score_bias, keep, value_keep = inputs
    j, i = edges.index
    target = source if target is None else target
    if att_target is None:
        scores = (leaky_relu(target[i] + source[j], slope) * att_source).sum(2)
    else:
        raw = (target * att_target).sum(2)[i] + (source * att_source).sum(2)[j]
        scores = leaky_relu(raw if score_bias is None else raw + score_bias, slope)
    attention = softmax(scores, i, num_nodes=edges.targets)
    weights = attention if keep is None else attention * keep
    values = source if value_keep is None else source * value_keep
    return scatter(weights[..., None] * values[j], i, dim_size=edges.targets), attention
