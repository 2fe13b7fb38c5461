"""The first step at which a layer departs from the oracle, found on probes that mute the rest."""

from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.findings import Step
from harness.agreement.matching import near, score_factors
from harness.agreement.probes import Probe
from harness.agreement.shrink import fails

MOST_NODES = 6  # that are tried one by one


def first_departure(candidate: Candidate, probe: Probe) -> Step | None:
    """None if its output on this probe is right, or it gives none."""
    if not fails(candidate, probe):
        return None
    with suppress(LayerError):
        uniform = _with_equal_scores(probe)
        # A class's projection was matched when it was understood.
        if not candidate.frame.is_of_class and not _projects(candidate, uniform):
            return Step.SUM if _bends_the_mean(candidate, uniform) else Step.PROJECTION
        if not _weights_sum_to_one(candidate, probe) or _depends_on_strangers(candidate, probe):
            return Step.SOFTMAX
        return Step.SUM if fails(candidate, uniform) else Step.SCORES
    return None


def _with_equal_scores(probe: Probe) -> Probe:
    names = score_factors(probe.operator)
    return probe.changed(**{name: getattr(probe.params, name) * 0 for name in names})


def _copies_of(probe: Probe, row: Tensor) -> Probe:
    """Every node has the same features, so it does not matter how they are weighted."""
    return replace(probe, x=row.expand_as(probe.x), by_hand=None)


def _projects(candidate: Candidate, uniform: Probe) -> bool:
    """Up to one factor, which would be the softmax's doing."""
    for row in uniform.x[:MOST_NODES]:
        gap = candidate.gap(_copies_of(uniform, row))
        actual, expected = gap.actual[0], gap.expected[0]
        factor = (actual * expected).sum() / expected.square().sum().clamp(min=1e-300)
        error = (actual - factor * expected).abs().max() / expected.abs().max().clamp(min=1e-300)
        if not gap.ok and error > gap.tolerance:
            return False
    return True


def _bends_the_mean(candidate: Candidate, uniform: Probe) -> bool:
    """Whether something follows the sum: two nodes do not get the mean of what each sends."""
    pair = torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1]])
    both = replace(uniform, x=torch.stack([uniform.x[0], -2 * uniform.x[0]]), edge_index=pair)
    alone = [candidate.run(_copies_of(both, row))["output"] for row in both.x]
    return not near(candidate.run(both)["output"], (alone[0] + alone[1]) / 2).all()


def _weights_sum_to_one(candidate: Candidate, probe: Probe) -> bool:
    return not any(fails(candidate, _copies_of(probe, row)) for row in probe.x[:MOST_NODES])


def _depends_on_strangers(candidate: Candidate, probe: Probe) -> bool:
    """Whether a node's output depends on nodes that send it no edge."""
    if probe.operator.is_quadratic:
        return False
    source, target = probe.edge_index
    gap = candidate.gap(probe)
    worst = (gap.actual - gap.expected).abs().flatten(1).amax(1).argsort(descending=True)
    for node in worst[:MOST_NODES]:
        is_neighbour = torch.isin(torch.arange(len(probe.x)), source[target == node])
        muted = candidate.run(replace(probe, x=probe.x * is_neighbour[:, None]))["output"]
        if not near(muted[node], gap.actual[node]).all():
            return True
    return False
