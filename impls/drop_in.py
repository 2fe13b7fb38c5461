"""PyG's `GATConv` and `GATv2Conv`, with the kernels in place of their message passing.

Each is a subclass that keeps PyG's constructor and parameters. A call that the kernels do not
cover goes to PyG's own `forward`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.functional import dropout
from torch_geometric import nn as pyg
from torch_geometric.nn.aggr import SumAggregation

from impls import linear, narrow
from impls.kernels.edges import cached_edges, kernels_for
from impls.kernels.inputs import FLOATS, Inputs
from impls.kernels.operator import attend, attend_op

Attention = tuple[Tensor, Tensor] | None  # if it is asked for: the edges, and their weights

# The steps that the kernels replace. A user's hook or override on any of them must still run.
_STEPS = ("propagate", "message", "aggregate", "update", "edge_updater", "edge_update")
_HOOKS = [
    f"_{step}_forward_{when}"
    for step in ("propagate", "message", "aggregate", "edge_update")
    for when in ("pre_hooks", "hooks")
]


class GATConv(pyg.GATConv):
    # PyG generates code for each class, and keeps what it found there for explainers to use. That
    # must be the general method, not its parent's generated one. It reads the two comments, too.
    propagate, edge_updater = pyg.MessagePassing.propagate, pyg.MessagePassing.edge_updater
    # propagate_type: (x: OptPairTensor, alpha: Tensor)
    # edge_updater_type: (alpha: OptPairTensor, edge_attr: OptTensor)

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = (x, x) if isinstance(x, Tensor) else x
        covered = _covers(self, source, target, edge_index, edge_attr, return_attention_weights)
        if not covered or (size is not None and tuple(size) != (len(source), len(target))):
            return super().forward(x, edge_index, edge_attr, size, return_attention_weights)
        residual = None if self.res is None else linear.apply(self.res, target)
        if target is source and _has_narrow_input(self, source):
            out, attention = _sum_then_project(self, source, edge_index, return_attention_weights)
            return _finish(self, out, residual, attention)
        of_source, of_target = (self.lin_src, self.lin_dst) if self.lin is None else [self.lin] * 2
        shared = target is source and of_target is of_source
        ends = linear.apply(of_source, source), None if shared else linear.apply(of_target, target)
        vectors = self.att_src, self.att_dst
        out, attention = _attend(self, *ends, *vectors, edge_index, return_attention_weights)
        return _finish(self, out, residual, attention)


class GATv2Conv(pyg.GATv2Conv):
    propagate, edge_updater = pyg.MessagePassing.propagate, pyg.MessagePassing.edge_updater
    # propagate_type: (x: PairTensor, alpha: Tensor)
    # edge_updater_type: (x: PairTensor, edge_attr: OptTensor)

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = (x, x) if isinstance(x, Tensor) else x
        if not _covers(self, source, target, edge_index, edge_attr, return_attention_weights):
            return super().forward(x, edge_index, edge_attr, return_attention_weights)
        residual = None if self.res is None else linear.apply(self.res, target)
        shared = self.share_weights and isinstance(x, Tensor)
        ends = (
            linear.apply(self.lin_l, source),
            None if shared else linear.apply(self.lin_r, target),
        )
        out, attention = _attend(self, *ends, self.att, None, edge_index, return_attention_weights)
        return _finish(self, out, residual, attention)


def _covers(
    conv: Any, source: Any, target: Any, edge_index: Any, edge_attr: Any, wants_attention: Any
) -> bool:
    if edge_attr is not None or not (_is_matrix(source) and _is_matrix(target)):
        return False
    if not _is_matrix(edge_index) or edge_index.dtype != torch.int64 or len(edge_index) != 2:
        return False
    if source.dtype not in FLOATS or source.device != edge_index.device:
        return False
    if torch.is_autocast_enabled(source.device.type) or not _is_unchanged(conv):
        return False
    if torch.compiler.is_compiling():
        # How many edges have attention depends on the data, which a compiled graph cannot.
        return not wants_attention and _may_compile(source.device)
    if torch.jit.is_tracing() or (source.is_cuda and torch.cuda.is_current_stream_capturing()):
        return False
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return False
    is_watched = torch._C._len_torch_dispatch_stack() > 0  # as by make_fx, which kernels escape
    return not is_watched and kernels_for(source.device) is not None


@torch.compiler.assume_constant_result
def _may_compile(device: torch.device) -> bool:
    """An exported program has to run without this package. Before 2.7, torch does not tell."""
    is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)
    return not is_exporting() and kernels_for(device) is not None


def _is_matrix(value: Any) -> bool:
    plain = type(value) in (Tensor, torch.nn.Parameter) and value.layout == torch.strided
    return plain and value.dim() == 2 and value.numel() > 0


def _is_unchanged(conv: Any) -> bool:
    """Whether it still passes messages as it does by default."""
    if type(conv) not in (GATConv, GATv2Conv):  # a subclass may override a step
        return False
    settings = conv.__dict__
    if any(settings[hooks] for hooks in _HOOKS) or any(step in settings for step in _STEPS):
        return False
    summing = conv.aggr_module
    if type(summing) is not SumAggregation or any(getattr(summing, h) for h in linear.MODULE_HOOKS):
        return False
    return conv.flow == "source_to_target" and not conv.explain


def _has_narrow_input(conv: Any, x: Tensor) -> bool:
    return (
        narrow.is_narrow(x.shape[1], conv.out_channels)
        and linear.is_replaceable(conv.lin, x)
        and conv.lin.bias is None
    )


def _sum_then_project(
    conv: Any, x: Tensor, edge_index: Tensor, wants_attention: bool | None
) -> tuple[Tensor, Attention]:
    weight = conv.lin.weight.T.unflatten(1, (conv.heads, conv.out_channels))
    copies, source, target = narrow.unprojected(x, weight, conv.att_src, conv.att_dst)
    sums, attention = _attend(conv, copies, None, source, target, edge_index, wants_attention)
    out = linear.in_groups(sums.flatten(1), conv.lin.weight, conv.heads)
    return out.view(len(x), conv.heads, -1), attention


def _attend(
    conv: Any,
    source: Tensor,
    target: Tensor | None,
    att_source: Tensor,
    att_target: Tensor | None,
    edge_index: Tensor,
    wants_attention: bool | None,
) -> tuple[Tensor, Attention]:
    """[targets, heads, features], from the projected ends. A target of None is the source."""
    shape = conv.heads, att_source.shape[-1]
    source, att_source = source.view(-1, *shape), att_source.view(shape)
    target = None if target is None else target.view(-1, *shape)
    att_target = None if att_target is None else att_target.view(shape)
    sources = source.shape[0]
    targets = sources if target is None else target.shape[0]
    loops, slope = bool(conv.add_self_loops), float(conv.negative_slope)

    if torch.compiler.is_compiling():
        keep = _draw_mask(conv, source, edge_index.shape[1] + targets)  # enough for all self-loops
        target = source if target is None else target
        out = attend_op(source, target, att_source, att_target, edge_index, loops, slope, keep)
        return out, None
    edges = cached_edges(edge_index, targets, sources, loops)
    keep = _draw_mask(conv, source, edges.index.shape[1])
    inputs = Inputs(source, target, att_source, att_target, keep=keep)
    out, attention = attend(inputs, edges, slope, bool(wants_attention))
    if attention is None:
        return out, None
    index = edges.index.clone() if loops else edge_index  # ours must not be edited
    return out, (index, attention if keep is None else attention * keep)


def _finish(conv: Any, out: Tensor, residual: Tensor | None, attention: Attention) -> Any:
    out = out.flatten(1) if conv.concat else out.mean(1)
    if residual is not None:
        out = out + residual
    if conv.bias is not None:
        out = out + conv.bias
    return out if attention is None else (out, attention)


def _draw_mask(conv: Any, like: Tensor, edges: int) -> Tensor | None:
    """The very mask that PyG would draw from the same seed."""
    if conv.training and conv.dropout:
        return dropout(like.new_ones(edges, conv.heads), conv.dropout)
    return None
