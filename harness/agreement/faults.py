"""Mistakes that real GAT layers have shipped, each as a change to one step of a right layer.

They serve the diagnosis, the tests, and `--impl fault:NAME`.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import dropout, leaky_relu

from harness.agreement.steps import Edges, Steps, normalised, shifted_exp, softmax, sums
from impls.contract import Graph, Params


@dataclass(frozen=True)
class Fault:
    title: str
    fix: str
    forms: list[Steps]  # the ways in which it gets written; the first is the one that trains
    local: bool = True  # a node's output depends only on the edges into it
    random: bool = False

    @property
    def supports(self) -> set[str]:
        return {"sparse_features", "target_rows"} if self.local else {"sparse_features"}

    def __call__(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        return self.forms[0](x, graph, params)


def _where(edges: Edges, wanted: Tensor) -> Edges:
    return edges[0][wanted], edges[1][wanted], edges[2][wanted]


def _loops_twice(edges: Edges) -> Edges:
    source, target, number = edges
    return _where(edges, torch.cat([number, number[source == target]]))


def _loops_up_to_last_linked_node(edges: Edges) -> Edges:
    source, target, _ = edges
    last = torch.maximum(source, target).masked_fill(source == target, -1).max()
    return _where(edges, source <= last)


def _sums_repeated_in_order(shifted: bool) -> Steps:
    def normalise(e: Tensor, j: Tensor, i: Tensor, n: int) -> Tensor:
        powers = shifted_exp(e, i, n) if shifted else e.exp()
        return powers / sums(powers, i, n).index_select(0, i.sort().values)

    return Steps(normalise=normalise)


def _no_maximum(epsilon: float) -> Steps:
    return Steps(normalise=lambda e, j, i, n: normalised(e.exp(), i, n, epsilon))


def _one_maximum(epsilon: float, per_head: bool) -> Steps:
    def normalise(e: Tensor, j: Tensor, i: Tensor, n: int) -> Tensor:
        return normalised((e - (e.amax(0) if per_head else e.max())).exp(), i, n, epsilon)

    return Steps(normalise=normalise)


FAULTS = {
    "softmax-by-source": Fault(
        "The softmax is grouped by source",
        "Normalise over the edges that share a target: group by edge_index[1].",
        [Steps(normalise=lambda e, j, i, n: softmax(e, j, n))],
        local=False,
    ),
    "one-vector": Fault(
        "One attention vector scores both ends",
        "Score the target with att_target and the source with att_source.",
        [Steps(vectors=lambda t, s: (s, s)), Steps(vectors=lambda t, s: (t, t))],
    ),
    "negated-scores": Fault(
        "The scores are negated",
        "Take the softmax of LeakyReLU(score), with no minus sign.",
        [Steps(score=lambda r, k: -leaky_relu(r, k)), Steps(score=lambda r, k: leaky_relu(-r, k))],
    ),
    "swapped-vectors": Fault(
        "The source and target vectors are swapped",
        "Use att_source on the sender, edge_index[0], and att_target on the receiver.",
        [Steps(vectors=lambda t, s: (s, t))],
    ),
    "no-leaky-relu": Fault(
        "There is no LeakyReLU",
        "Apply leaky_relu(score, params.negative_slope) before the softmax.",
        [Steps(score=lambda r, k: r)],
    ),
    "default-slope": Fault(
        "The LeakyReLU's slope is left at torch's 0.01",
        "Pass params.negative_slope to leaky_relu; the paper uses 0.2.",
        [Steps(score=lambda r, k: leaky_relu(r))],
    ),
    "no-self-attention": Fault(
        "A node does not attend to itself",
        "Keep the self-loops that are in edge_index.",
        [Steps(edges=lambda edges: _where(edges, edges[0] != edges[1]))],
    ),
    "self-loops-twice": Fault(
        "Self-loops are added twice",
        "Add no self-loops: edge_index already has one for each node.",
        [Steps(edges=_loops_twice)],
    ),
    "no-attention": Fault(
        "Attention has no effect: every neighbour gets the same weight",
        "Weight each message by its softmax score, and take the softmax over neighbours.",
        [Steps(score=lambda r, k: r * 0)],
    ),
    "reversed-edges": Fault(
        "The edges are reversed",
        "Send messages from edge_index[0] to edge_index[1]; in a dense mask, rows are targets.",
        [Steps(edges=lambda edges: (edges[1], edges[0], edges[2]))],
        local=False,
    ),
    "no-maximum": Fault(
        "No maximum is subtracted before exp, so large scores overflow",
        "Subtract each target's largest score before exp, or use a library's softmax.",
        [_no_maximum(0), _no_maximum(1e-16)],
    ),
    "global-maximum": Fault(
        "One maximum is subtracted for the whole graph, so low-scoring nodes underflow",
        "Subtract each target's own largest score.",
        [_one_maximum(epsilon, per_head) for per_head in (False, True) for epsilon in (1e-16, 0)],
        local=False,
    ),
    "clipped-scores": Fault(
        "The scores are clipped to ±2",
        "Do not clip; subtract each target's largest score to keep exp in range.",
        [
            Steps(score=lambda r, k: leaky_relu(r, k).clamp(-2, 2)),
            Steps(score=lambda r, k: leaky_relu(r.clamp(-2, 2), k)),
        ],
    ),
    "reshaped-heads": Fault(
        "The heads are merged by reshape, not transpose",
        "Turn [heads, nodes, features] into [nodes, heads, features] with transpose(0, 1).",
        [Steps(arrange=lambda out: out.transpose(0, 1).reshape(out.shape))],
        local=False,
    ),
    "shared-vector": Fault(
        "One attention vector serves all heads",
        "Give head h its own att_target[h] and att_source[h].",
        [
            Steps(vectors=lambda t, s: (t[0], s[0])),
            Steps(vectors=lambda t, s: (t[-1], s[-1])),
            Steps(vectors=lambda t, s: (t.mean(0), s.mean(0))),
        ],
    ),
    "assumes-sorted-edges": Fault(
        "The edges are assumed to be sorted by target",
        "Index by edge_index[1], or sort the edges first: they come in no promised order.",
        [
            _sums_repeated_in_order(shifted=True),
            _sums_repeated_in_order(shifted=False),
            Steps(edges=lambda edges: (edges[0], edges[1].sort().values, edges[2])),
        ],
        local=False,
    ),
    "dropout-when-evaluating": Fault(
        "Dropout is on when evaluating",
        "Use the rate params.dropout, which is 0 when evaluating, or multiply by params.keep.",
        [Steps(drop=lambda alpha, keep: dropout(alpha, 0.6) if keep is None else alpha * keep)],
        random=True,
    ),
    "no-attention-dropout": Fault(
        "There is no attention dropout in training",
        "Multiply the attention by params.keep when it is not None.",
        [Steps(drop=lambda alpha, keep: alpha)],
    ),
    "node-count-from-edges": Fault(
        "The node count is taken from the edges, so isolated last nodes are lost",
        "Use graph.num_nodes, not edge_index.max() + 1.",
        [Steps(edges=_loops_up_to_last_linked_node)],
        local=False,
    ),
    "fixed-slope": Fault(
        "The LeakyReLU's slope is fixed at 0.2",
        "Use params.negative_slope.",
        [Steps(score=lambda r, k: leaky_relu(r, 0.2))],
    ),
}
