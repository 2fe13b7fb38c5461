"""A right attention layer, in steps that a fault can replace."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from impls.contract import Graph, Params

ATTENTIONS = ("masked", "v2", "dot", "global")  # those of `params.attention` that it computes
EdgeLists = tuple[Tensor, Tensor, Tensor]  # sources, targets, and each one's row of `params.keep`
Pair = tuple[Tensor, Tensor]  # the target's, then the source's
CHAINED = {"edges", "vectors", "before_relu", "after_relu"}  # two faults can change these in turn


def sums(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)


def group_total(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """For each edge, the sum over its group."""
    return sums(values, group, groups).index_select(0, group)


def group_maximum(scores: Tensor, group: Tensor, groups: int) -> Tensor:
    largest = scores.new_full((groups, scores.shape[1]), -torch.inf)
    largest.scatter_reduce_(0, group[:, None].expand_as(scores), scores.detach(), "amax")
    return largest.index_select(0, group)


def _same(value: Tensor) -> Tensor:
    return value


@dataclass(frozen=True)
class Steps:
    """As it stands, it is right. Under any model, either end may have its own matrix."""

    edges: Callable[[EdgeLists], EdgeLists] = lambda edges: edges
    vectors: Callable[[Pair], Pair] = lambda vectors: vectors
    projections: Callable[[Pair], Pair] = lambda projections: projections
    over_features: Callable[[Tensor], Tensor] = lambda terms: terms.sum(2, keepdim=True)
    before_relu: Callable[[Tensor], Tensor] = _same
    relu: Callable[[Tensor, float], Tensor] = leaky_relu
    after_relu: Callable[[Tensor], Tensor] = _same
    group: Callable[[Tensor, Tensor], Tensor] = lambda source, target: target
    shift: Callable[[Tensor, Tensor, int], Tensor | float] = group_maximum
    total: Callable[[Tensor, Tensor, int], Tensor] = group_total
    epsilon: float = 0.0
    drop: Callable[[Tensor, Tensor | None], Tensor] = lambda alpha, keep: (
        alpha if keep is None else alpha * keep
    )
    arrange: Callable[[Tensor], Tensor] = _same

    def __call__(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        j, i, given = self.edges_of(graph, params)
        z = _project(x, params.weight)
        scores = self.scores(x, z, j, i, params)

        group, flat = self.group(j, i), scores.flatten(1)
        powers = (flat - self.shift(flat, group, graph.num_nodes)).exp()
        alpha = powers / (self.total(powers, group, graph.num_nodes) + self.epsilon)
        keep = None if params.keep is None else params.keep.index_select(0, given)[..., None]
        alpha = self.drop(alpha.view_as(scores), keep)
        return self.arrange(sums(alpha * z.index_select(0, j), i, graph.num_targets))

    def edges_of(self, graph: Graph, params: Params) -> EdgeLists:
        source, target = graph.edge_index
        if params.attention == "global":
            nodes = torch.arange(graph.num_nodes, device=source.device)
            source, target = nodes.repeat(len(nodes)), nodes.repeat_interleave(len(nodes))
        return self.edges((source, target, torch.arange(len(source), device=source.device)))

    def scores(self, x: Tensor, z: Tensor, j: Tensor, i: Tensor, params: Params) -> Tensor:
        """[edges, heads, 1], for edges from j to i."""
        own = z if params.weight_target is None else _project(x, params.weight_target)
        other = z if params.weight_key is None else _project(x, params.weight_key)
        own, other = self.projections((own, other))
        if params.attention == "dot":
            return self.after_relu(self.over_features(own[i] * other[j]) / z.shape[2] ** 0.5)

        att_target, att_source = self.vectors((params.att_target, params.att_source))
        if params.attention == "v2":
            hidden = self.relu(self.before_relu(own[i] + other[j]), params.negative_slope)
            return self.after_relu(self.over_features(hidden * att_source))

        raw = self.over_features(own * att_target).index_select(0, i)
        raw = raw + self.over_features(other * att_source).index_select(0, j)
        if params.score_bias is not None:
            raw = raw + params.score_bias[:, None]
        return self.after_relu(self.relu(self.before_relu(raw), params.negative_slope))

    def then(self, other: "Steps") -> "Steps | None":
        """With the changes of both, or None if they rule each other out."""
        changes = {}
        for step in fields(self):
            first, second = getattr(self, step.name), getattr(other, step.name)
            if second == step.default:
                continue
            if first == step.default:
                changes[step.name] = second
            elif step.name in CHAINED:
                changes[step.name] = _chain(first, second)
            else:
                return None
        return replace(self, **changes)


RIGHT = Steps()


def _chain(first: Callable, second: Callable) -> Callable:
    return lambda value: second(first(value))


def _project(x: Tensor, weight: Tensor) -> Tensor:
    return (x @ weight.flatten(1)).unflatten(1, weight.shape[1:])
