"""Reading a layer's attention mask off its output, to check one that it draws itself."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from harness.agreement.candidate import Candidate
from harness.agreement.oracle import solve
from harness.agreement.probes import Probe, exact, for_operator, keep, off_kink
from harness.operators import GAT, Operator
from impls.contract import Params

CLIQUE, HEADS = 4, 4
SIGMAS = 6.5  # a right layer goes past this less than once in a billion tests


def revealing(
    rng: np.random.Generator, rate: float, cliques: int = 100, operator: Operator = GAT
) -> Probe:
    """Cliques of one-hot nodes: output [i, head, k] is i's weight on the k-th of its clique."""
    clique, target, source = np.indices((cliques, CLIQUE, CLIQUE)).reshape(3, -1)
    edges = torch.as_tensor(np.stack([source, target]) + CLIQUE * clique)
    weight = exact(np.eye(CLIQUE))[:, None].repeat(1, HEADS, 1)
    vectors = exact(rng.normal(size=(2, HEADS, CLIQUE)) / 2)
    mask = keep(rng, rate, edges.shape[1], HEADS) if rate else None
    params = Params(weight, vectors[0], vectors[1], dropout=rate, keep=mask)
    x = exact(np.tile(np.eye(CLIQUE), (cliques, 1)))
    return for_operator(rng, Probe(f"cliques at dropout {rate}", x, edges, params), operator)


def applied_mask(probe: Probe, output: Tensor) -> Tensor:
    """What each attention weight was multiplied by: [cliques, target, source, heads]."""
    undropped = solve(probe.x, probe.graph, replace(probe.params, keep=None)).output
    return (output / undropped).transpose(1, 2).reshape(-1, CLIQUE, CLIQUE, HEADS)


def is_dropout(mask: Tensor, scale: float) -> bool:
    """Whether a mask holds zeros and `scale`, and nothing else."""
    dropped, kept = mask.abs() < 1e-4, (mask - scale).abs() < 1e-4 * scale
    return bool((dropped | kept).all() and dropped.any() and kept.any())


def own_mask_flaws(
    candidate: Candidate, rng: np.random.Generator, rate: float, operator: Operator
) -> Iterator[str]:
    """The ways in which the layer's own masks are not independent draws at this rate."""
    probe, scale = candidate.frame.fit(revealing(rng, rate, operator=operator)), 1 / (1 - rate)
    forward = replace(candidate, wants="output")
    masks = torch.stack([applied_mask(probe, forward.run(probe)["output"]) for _ in range(8)])
    if not is_dropout(masks, scale):
        seen = ", ".join(f"{value:.4g}" for value in masks.round(decimals=3).unique()[:4])
        yield f"its mask must hold only 0 and {scale:.4g}, but it holds {seen}"
        return

    # Standardised, so that the mean of n entries, or of n products, has variance 1 / n.
    z = ((masks.abs() < 1e-4).double() - rate) / math.sqrt(rate * (1 - rate))

    def stands_out(values: Tensor) -> bool:
        return abs(float(values.mean())) * math.sqrt(values.numel()) > SIGMAS

    groups = {"edges": z, "self-loops": z.diagonal(dim1=2, dim2=3)}
    groups |= {f"head {head}'s edges": z[..., head] for head in range(HEADS)}
    for name, group in groups.items():
        if stands_out(group):
            share = rate + float(group.mean()) * math.sqrt(rate * (1 - rate))
            yield f"{share:.0%} of {name} are dropped"
    axes = {
        0: "calls",
        1: "parts of the graph",
        2: "edges from a node",
        3: "edges to a node",
        4: "heads",
    }
    for axis, name in axes.items():
        first, second = z.unflatten(axis, (-1, 2)).unbind(axis + 1)
        if stands_out(first * second):
            yield f"different {name} do not get independent masks"
    if stands_out(z[:, :, [0, 2], [1, 3]] * z[:, :, [1, 3], [0, 2]]):
        yield "the two directions of an edge do not get independent masks"

    probe = candidate.frame.fit(off_kink(rng, revealing(rng, rate, cliques=4, operator=operator)))
    values = candidate.run(probe)
    used = (applied_mask(probe, values["output"]).abs() > 1e-4).double().reshape(-1, HEADS) * scale
    if not (gap := candidate.gap(probe.changed(keep=used), values)).ok:
        yield f"the {gap.quantity} does not fit the mask that the forward pass drew"
