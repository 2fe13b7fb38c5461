"""Mistakes that real GAT layers have shipped, each as a change to one step of a right layer.

They serve the diagnosis, the tests, and `--impl fault:NAME`.
"""

from dataclasses import dataclass
from enum import Enum, auto

import torch
from torch import Tensor
from torch.nn.functional import dropout, leaky_relu

from harness.agreement.steps import EdgeLists, Steps, group_total, sums
from impls.contract import Graph, Params


class Shows(Enum):
    """What it takes to see a fault."""

    ALWAYS = auto()
    AT_EXTREMES = auto()  # of the scores or the graph
    IN_GRADIENTS = auto()
    IN_DROPOUT = auto()


@dataclass(frozen=True)
class Fault:
    title: str
    fix: str
    forms: list[Steps]  # the ways in which it gets written; the first is the one that trains
    shows: Shows = Shows.ALWAYS
    local: bool = True  # a node's output depends only on the edges into it
    needs: str = ""  # the one attention in which it can be made
    calls: str = ""  # a pattern for the torch function whose caller has the faulty line
    fix_in_class: str = ""  # if `fix` speaks of the contract

    @property
    def supports(self) -> set[str]:
        supports = {"sparse_features", "target_rows"} if self.local else {"sparse_features"}
        return supports | {self.needs} if self.needs else supports

    def __call__(self, x: Tensor, graph: Graph, params: Params) -> Tensor:
        return self.forms[0](x, graph, params)


def _where(edges: EdgeLists, wanted: Tensor) -> EdgeLists:
    return edges[0][wanted], edges[1][wanted], edges[2][wanted]


def _loops_twice(edges: EdgeLists) -> EdgeLists:
    source, target, _ = edges
    every = torch.arange(len(source), device=source.device)
    return _where(edges, torch.cat([every, every[source == target]]))


def _loops_up_to_last_linked_node(edges: EdgeLists) -> EdgeLists:
    source, target, _ = edges
    last = torch.maximum(source, target).masked_fill(source == target, -1).max()
    return _where(edges, source <= last)


def _totals_repeated_in_order(powers: Tensor, group: Tensor, groups: int) -> Tensor:
    return sums(powers, group, groups).index_select(0, group.sort().values)


def _total_over_heads(powers: Tensor, group: Tensor, groups: int) -> Tensor:
    return group_total(powers, group, groups).sum(1, keepdim=True)


def _total_times_degree(powers: Tensor, group: Tensor, groups: int) -> Tensor:
    return group_total(powers, group, groups) * group_total(torch.ones_like(powers), group, groups)


def _largest(scores: Tensor, per_head: bool) -> Tensor:
    if not len(scores):
        return scores.new_zeros(())
    return scores.detach().amax(0 if per_head else tuple(range(scores.dim())))


def _halved(scores: Tensor, per_head: bool) -> Tensor:
    halvings = (_largest(scores, per_head).clamp(min=10) / 10).log2().ceil()
    return scores / 2**halvings


FAULTS = {
    "softmax-by-source": Fault(
        "The softmax is grouped by source",
        "Normalise over the edges that share a target: group by edge_index[1].",
        [Steps(group=lambda source, target: source)],
        local=False,
        calls="softmax|exp",
        fix_in_class="Normalise over the same axis, or the same end of the edges, that the "
        "messages are summed over.",
    ),
    "one-vector": Fault(
        "One attention vector scores both ends",
        "Score the target with att_target and the source with att_source.",
        [Steps(vectors=lambda a: (a[1], a[1])), Steps(vectors=lambda a: (a[0], a[0]))],
        fix_in_class="Score the target with one learned vector, and the source with another.",
    ),
    "negated-scores": Fault(
        "The scores are negated",
        "Take the softmax of LeakyReLU(score), with no minus sign.",
        [Steps(after_relu=torch.neg), Steps(before_relu=torch.neg)],
        calls="neg",
    ),
    "swapped-vectors": Fault(
        "The source and target vectors are swapped",
        "Use att_source on the sender, edge_index[0], and att_target on the receiver.",
        [Steps(vectors=lambda a: (a[1], a[0]))],
    ),
    "no-leaky-relu": Fault(
        "There is no LeakyReLU",
        "Apply leaky_relu(score, params.negative_slope) before the softmax.",
        [Steps(relu=lambda raw, slope: raw)],
        calls="softmax|exp",
        fix_in_class="Apply leaky_relu(score, 0.2) before the softmax.",
    ),
    "default-slope": Fault(
        "The LeakyReLU's slope is left at torch's 0.01",
        "Pass params.negative_slope to leaky_relu; the paper uses 0.2.",
        [Steps(relu=lambda raw, slope: leaky_relu(raw))],
        calls="leaky_relu",
        fix_in_class="Give the LeakyReLU its slope; the paper uses 0.2.",
    ),
    "no-self-attention": Fault(
        "A node does not attend to itself",
        "Keep the self-loops that are in edge_index.",
        [Steps(edges=lambda edges: _where(edges, edges[0] != edges[1]))],
        calls="fill_diagonal|eye",
        fix_in_class="Keep the self-loops that the graph comes with, or add one for each node.",
    ),
    "self-loops-twice": Fault(
        "Self-loops are added twice",
        "Add no self-loops: edge_index already has one for each node.",
        [Steps(edges=_loops_twice)],
        fix_in_class="Add one self-loop for each node, once.",
    ),
    "no-attention": Fault(
        "Attention has no effect: every neighbour gets the same weight",
        "Weight each message by its softmax score, and take the softmax over neighbours.",
        [Steps(after_relu=lambda scores: scores * 0)],
        calls="softmax",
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
        [Steps(shift=lambda *_: 0), Steps(shift=lambda *_: 0, epsilon=1e-16)],
        Shows.AT_EXTREMES,
        calls="exp",
    ),
    "global-maximum": Fault(
        "One maximum is subtracted for the whole graph, so low-scoring nodes underflow",
        "Subtract each target's own largest score.",
        [
            Steps(shift=lambda scores, *_: _largest(scores, per_head=False), epsilon=1e-16),
            Steps(shift=lambda scores, *_: _largest(scores, per_head=True)),
        ],
        Shows.AT_EXTREMES,
        local=False,
        calls="a?max",
    ),
    "clipped-scores": Fault(
        "The scores are clipped to ±2",
        "Do not clip; subtract each target's largest score to keep exp in range.",
        [
            Steps(after_relu=lambda scores: scores.clamp(-2, 2)),
            Steps(before_relu=lambda raw: raw.clamp(-2, 2)),
        ],
        calls="clamp|clip",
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
            Steps(vectors=lambda a: (a[0][0], a[1][0])),
            Steps(vectors=lambda a: (a[0][-1], a[1][-1])),
            Steps(vectors=lambda a: (a[0].mean(0), a[1].mean(0))),
        ],
        fix_in_class="Give each head its own attention vector.",
    ),
    "assumes-sorted-edges": Fault(
        "The edges are assumed to be sorted by target",
        "Index by edge_index[1], or sort the edges first: they come in no promised order.",
        [
            Steps(total=_totals_repeated_in_order),
            Steps(total=_totals_repeated_in_order, shift=lambda *_: 0),
            Steps(edges=lambda edges: (edges[0], edges[1].sort().values, edges[2])),
        ],
        local=False,
        calls="repeat_interleave",
    ),
    "dropout-when-evaluating": Fault(
        "Dropout is on when evaluating",
        "Use the rate params.dropout, which is 0 when evaluating, or multiply by params.keep.",
        [Steps(drop=lambda alpha, keep: dropout(alpha, 0.6) if keep is None else alpha * keep)],
        Shows.IN_DROPOUT,
        calls="dropout",
        fix_in_class="Pass training=self.training to dropout, or keep an nn.Dropout in the module.",
    ),
    "no-attention-dropout": Fault(
        "There is no attention dropout in training",
        "Multiply the attention by params.keep when it is not None.",
        [Steps(drop=lambda alpha, keep: alpha)],
        Shows.IN_DROPOUT,
    ),
    "node-count-from-edges": Fault(
        "The node count is taken from the edges, so isolated last nodes are lost",
        "Use graph.num_nodes, not edge_index.max() + 1.",
        [Steps(edges=_loops_up_to_last_linked_node)],
        Shows.AT_EXTREMES,
        local=False,
        calls="max",
        fix_in_class="Take the node count from the rows of x, not from edge_index.max() + 1.",
    ),
    "fixed-slope": Fault(
        "The LeakyReLU's slope is fixed at 0.2",
        "Use params.negative_slope.",
        [Steps(relu=lambda raw, slope: leaky_relu(raw, 0.2))],
        calls="leaky_relu",
    ),
    "softmax-per-feature": Fault(
        "The score is not summed over features, so each feature has its own softmax",
        "Sum the products with the attention vector over each head's features, to one score.",
        [Steps(over_features=lambda terms: terms)],
        calls="leaky_relu",
    ),
    "softmax-over-all-pairs": Fault(
        "One softmax runs over all pairs of nodes",
        "Normalise over the edges into each target, so that its weights sum to 1.",
        [
            Steps(group=lambda source, target: target * 0),
            Steps(
                group=lambda source, target: target * 0,
                shift=lambda scores, *_: _largest(scores, per_head=False),
                total=_total_over_heads,
            ),
        ],
        local=False,
        calls="softmax|exp",
    ),
    "averaged-messages": Fault(
        "The weighted messages are averaged, so the output is divided by the degree",
        "Sum them, as with aggr='add': the softmax has already made the weights total 1.",
        [Steps(total=_total_times_degree)],
    ),
    "halved-scores": Fault(
        "All scores are halved until the largest is at most 10",
        "Do not rescale; subtract each target's largest score to keep exp in range.",
        [
            Steps(after_relu=lambda scores: _halved(scores, per_head=False)),
            Steps(after_relu=lambda scores: _halved(scores, per_head=True)),
        ],
        Shows.AT_EXTREMES,
        local=False,
        calls="a?max",
    ),
    "sends-target-projection": Fault(
        "GATv2's messages use the matrix that scores the target",
        "Send the same projection that scores the source.",
        [Steps(projections=lambda projections: (projections[1], projections[0]))],
        needs="v2",
        calls="einsum|bmm|index_add|scatter_add",
    ),
    "no-gradient": Fault(
        "A parameter never gets a gradient, so it keeps its initial value",
        "Use the parameter itself, with no detach(), .data or no_grad().",
        [Steps(vectors=lambda a: (a[0].detach(), a[1].detach()))],
        Shows.IN_GRADIENTS,
        calls="detach",
        fix_in_class="Register it as an nn.Parameter, or in an nn.ModuleList, and use it with no "
        "detach(), .data or no_grad().",
    ),
}
