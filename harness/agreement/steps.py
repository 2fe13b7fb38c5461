"""A right GAT layer, in steps that a fault can replace."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from impls.contract import Graph, Params

Edges = tuple[Tensor, Tensor, Tensor]  # sources, targets, and the given edge that each stands for


def sums(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values.new_zeros(groups, *values.shape[1:]).index_add_(0, group, values)


def shifted_exp(e: Tensor, group: Tensor, groups: int) -> Tensor:
    largest = e.new_full((groups, e.shape[1]), -torch.inf)
    largest.scatter_reduce_(0, group[:, None].expand_as(e), e.detach(), "amax")
    return (e - largest.index_select(0, group)).exp()


def normalised(powers: Tensor, group: Tensor, groups: int, epsilon: float = 0) -> Tensor:
    return powers / (sums(powers, group, groups) + epsilon).index_select(0, group)


def softmax(e: Tensor, group: Tensor, groups: int) -> Tensor:
    return normalised(shifted_exp(e, group, groups), group, groups)


@dataclass(frozen=True)
class Steps:
    """A GAT layer as steps that can be swapped. As it stands, it is right."""

    edges: Callable[[Edges], Edges] = lambda edges: edges
    vectors: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = lambda t, s: (t, s)
    score: Callable[[Tensor, float], Tensor] = leaky_relu
    normalise: Callable[[Tensor, Tensor, Tensor, int], Tensor] = lambda e, j, i, n: softmax(e, i, n)
    drop: Callable[[Tensor, Tensor | None], Tensor] = lambda a, keep: (
        a if keep is None else a * keep
    )
    arrange: Callable[[Tensor], Tensor] = lambda out: out

    def edges_of(self, graph: Graph) -> Edges:
        source, target = graph.edge_index
        return self.edges((source, target, torch.arange(len(source), device=source.device)))

    def __call__(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        z = (x @ params.weight.flatten(1)).unflatten(1, params.weight.shape[1:])
        j, i, given = self.edges_of(graph)
        t, s = (
            (z * vector).sum(2) for vector in self.vectors(params.att_target, params.att_source)
        )
        e = self.score(t.index_select(0, i) + s.index_select(0, j), params.negative_slope)
        alpha = self.normalise(e, j, i, graph.num_nodes)
        alpha = self.drop(
            alpha, None if params.keep is None else params.keep.index_select(0, given)
        )
        return self.arrange(sums(alpha[..., None] * z.index_select(0, j), i, graph.num_targets))
