"""What a module computes: first its messages, then its scores, then the weights that are left."""

from dataclasses import dataclass

import torch
from torch import Tensor

from harness.adapters.probe_graph import PROBE, complete_graph
from harness.agreement.classes.groups import Group
from harness.agreement.classes.reading import GRAPH, Reading
from harness.agreement.classes.specimen import NotUnderstood, Specimen
from harness.agreement.classes.understanding.extras import Extra, expected, find_extras
from harness.agreement.classes.understanding.messages import message_readings, projections
from harness.agreement.classes.understanding.responses import COMPLETE, NODES
from harness.agreement.classes.understanding.scoring import Scoring, best_scoring, left_out
from harness.agreement.matching import MOST_AT_ONCE, near, together
from harness.agreement.steps import Steps

DRAWS = 4


@dataclass
class Understanding:
    reading: Reading
    steps: Steps | None  # what it computes on mild graphs, if known faults explain that
    extras: list[Extra]
    unused: list[str]  # groups with no effect, as when only another option needs them
    unplaced: list[str]  # biases and residuals of a module that nothing explains


def understand(specimen: Specimen) -> Understanding:
    """Raises NotUnderstood rather than guess."""
    specimen.bypass_norms()
    used = with_an_effect(specimen)
    unused = [name for name in specimen.groups if name not in used]
    projection = _projection(specimen, used)
    used = [name for name in used if name not in specimen.held]
    added = [name for name in used if name != projection.name and _acts_alone(specimen, name)]
    free = [specimen.groups[name] for name in used if name not in (projection.name, *added)]

    scoring = _scoring(specimen, projection, free)
    reading = scoring.reading
    if scoring.forms is None:
        # It differs, unless that comes of a weight which was not understood, and so left at zero.
        if missed := left_out(reading, free):
            raise NotUnderstood(f"the role of its weight {missed[0]} was not found")
        return Understanding(
            reading, None, [], unused, [n for n in used if n not in reading.groups]
        )

    steps = together(scoring.forms.values())
    assert steps
    extras = find_extras(reading, steps, scoring.behaviour.mild[0], used)
    weights, x = specimen.random_case()
    actual = reading.run(weights, x, GRAPH)
    if not near(actual, expected(reading, steps, extras, weights, x, GRAPH)).all():
        raise NotUnderstood("its weights do not act together as they do one by one")
    return Understanding(reading, steps, extras, unused, [])


def _differ(first: Tensor, second: Tensor) -> bool:
    return not torch.allclose(first, second, rtol=0, atol=2e-5 * float(first.abs().max()))


def with_an_effect(specimen: Specimen) -> list[str]:
    """Under any of several draws: while all scores have one sign, a score's bias has none."""
    found: set[str] = set()
    for _ in range(DRAWS):
        weights, x = specimen.random_weights(), 2 * specimen.random_x(PROBE.nodes)
        before = specimen.run(weights, x, PROBE.index)
        if not before.isfinite().all():
            raise NotUnderstood("its output is not finite")
        for name in specimen.groups:
            changed = weights | specimen.random_weights(name)
            if name not in found and _differ(before, specimen.run(changed, x, PROBE.index)):
                found.add(name)
    return [name for name in specimen.groups if name in found]


def _acts_alone(specimen: Specimen, name: str) -> bool:
    """As a bias or a residual does, and a weight that only scores does not."""
    x, weights = specimen.random_x(NODES), {name: specimen.random_weights(name)[name].abs()}
    return _differ(specimen.run(weights, x.abs(), COMPLETE), specimen.run({}, x.abs(), COMPLETE))


def _projection(specimen: Specimen, used: list[str]) -> Group:
    """If a square matrix comes before or after it, that is held at the identity."""
    found = projections(specimen, used)
    for name in [] if found else used[::-1]:
        weight, *others = specimen.groups[name].members
        if not others and weight.original.dim() == 2 and len(set(weight.original.shape)) == 1:
            specimen.held = {name: torch.eye(len(weight.original)).flatten()}
            if found := projections(specimen, [other for other in used if other != name]):
                break
    if len(found) != 1:
        specimen.held = {}
        raise NotUnderstood("no one matrix carries a node's features to its neighbours")
    return found[0]


def _scoring(specimen: Specimen, projection: Group, free: list[Group]) -> Scoring:
    weights, x = specimen.random_case()
    everyone = complete_graph(PROBE.nodes).index
    is_global = not _differ(*(specimen.run(weights, x, edges) for edges in (PROBE.index, everyone)))

    nearest, has_messages = None, False
    for messages in message_readings(specimen, projection):
        has_messages |= bool(messages)
        # Once a likelier number of heads is possible, another needs a plain explanation.
        scoring = best_scoring(messages, free, is_global, 1 if nearest else MOST_AT_ONCE)
        if scoring and scoring.forms is not None:
            return scoring
        nearest = nearest or scoring
    if nearest:
        return nearest
    if has_messages:
        raise NotUnderstood("its weights score the edges in no known way")
    raise NotUnderstood(f"its messages are not {projection.name} times the features, in any layout")
