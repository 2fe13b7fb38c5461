"""What a module computes: first its messages, then its scores, then the weights that are left."""

from dataclasses import dataclass

import torch
from torch import Tensor

from harness.adapters.probe_graph import PROBE
from harness.agreement.classes.extras import Extra, expected, find_extras
from harness.agreement.classes.hearing import COMPLETE, NODES
from harness.agreement.classes.messages import carriers, message_readings
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.scoring import Scoring, best_scoring
from harness.agreement.classes.specimen import NotUnderstood, Specimen
from harness.agreement.classes.tensors import Group
from harness.agreement.matching import MOST_AT_ONCE, near, together
from harness.agreement.steps import Steps
from impls.contract import Graph

GRAPH = Graph(PROBE.index, PROBE.nodes)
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
    carrier = _carrier(specimen, used)
    used = [name for name in used if name not in specimen.held]
    added = [name for name in used if name != carrier.name and _acts_alone(specimen, name)]
    free = [specimen.groups[name] for name in used if name not in (carrier.name, *added)]

    scoring = _scoring(specimen, carrier, free)
    reading = scoring.reading
    if scoring.forms is None:
        # It differs, unless that comes of a weight which was not understood, and so left at zero.
        placed = {place.group for place in reading.places.values()}
        if odd := [
            group.name for group in free if group.name not in placed and not group.may_be_zero
        ]:
            raise NotUnderstood(f"the role of its weight {odd[0]} was not found")
        return Understanding(reading, None, [], unused, [n for n in used if n not in placed])

    steps = together(scoring.forms.values())
    assert steps
    extras = find_extras(reading, steps, scoring.behaviour.mild[0], used)
    values, x = specimen.random(), specimen.random_x(PROBE.nodes)
    actual = reading.run(values, x, GRAPH)
    if not near(actual, expected(reading, steps, extras, values, x, GRAPH)).all():
        raise NotUnderstood("its weights do not act together as they do one by one")
    return Understanding(reading, steps, extras, unused, [])


def _differ(first: Tensor, second: Tensor) -> bool:
    return not torch.allclose(first, second, rtol=0, atol=2e-5 * float(first.abs().max()))


def with_an_effect(specimen: Specimen) -> list[str]:
    """Under any of several draws: while all scores have one sign, a score's bias has none."""
    found: set[str] = set()
    for _ in range(DRAWS):
        values, x = specimen.random(), 2 * specimen.random_x(PROBE.nodes)
        before = specimen.run(values, x, PROBE.index)
        if not before.isfinite().all():
            raise NotUnderstood("its output is not finite")
        for name in specimen.groups:
            changed = values | specimen.random(name)
            if name not in found and _differ(before, specimen.run(changed, x, PROBE.index)):
                found.add(name)
    return [name for name in specimen.groups if name in found]


def _acts_alone(specimen: Specimen, name: str) -> bool:
    x, values = specimen.random_x(NODES), {name: specimen.random(name)[name].abs()}
    return _differ(specimen.run(values, x.abs(), COMPLETE), specimen.run({}, x.abs(), COMPLETE))


def _carrier(specimen: Specimen, used: list[str]) -> Group:
    """The projection. If a square matrix comes before or after it, that is held at the identity."""
    found = carriers(specimen, used)
    for name in [] if found else used[::-1]:
        weight, *others = specimen.groups[name].members
        if not others and weight.original.dim() == 2 and len(set(weight.original.shape)) == 1:
            specimen.held = {name: torch.eye(len(weight.original)).flatten()}
            if found := carriers(specimen, [other for other in used if other != name]):
                break
    if len(found) != 1:
        specimen.held = {}
        raise NotUnderstood("no one matrix carries a node's features to its neighbours")
    return found[0]


def _scoring(specimen: Specimen, carrier: Group, free: list[Group]) -> Scoring:
    values, x = specimen.random(), specimen.random_x(PROBE.nodes)
    everyone = torch.ones(PROBE.nodes, PROBE.nodes).nonzero().T.contiguous()
    is_global = not _differ(*(specimen.run(values, x, edges) for edges in (PROBE.index, everyone)))

    nearest, has_messages = None, False
    for messages in message_readings(specimen, carrier):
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
    raise NotUnderstood(f"its messages are not {carrier.name} times the features, in any layout")
