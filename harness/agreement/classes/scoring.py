"""Which of a module's weights score the edges, and under which model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, permutations, product
from typing import Any

import torch
from scipy.optimize import minimize_scalar

from harness.agreement.classes.places import Place, places
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import SLOPE
from harness.agreement.classes.tensors import Group
from harness.agreement.matching import MOST_AT_ONCE, Behaviour, Forms, near, outputs
from harness.agreement.probes import exact
from harness.agreement.steps import RIGHT
from harness.operators import GAT, OPERATORS
from harness.operators.operator import MATRICES, VECTORS

TORCHS_SLOPE = 0.01
SEARCHED_DEEPLY = 2  # of the nearest readings, for the most faults at once


@dataclass
class Scoring:
    reading: Reading
    behaviour: Behaviour
    forms: Forms | None = None  # the faults that always show, if any set explains it

    @classmethod
    def of(cls, reading: Reading) -> "Scoring":
        behaviour = Behaviour.of(reading.layer, reading.operator, reading.frame)
        for role in reading.places.keys() & set(MATRICES) - set(reading.operator.learns):
            own = [
                exact(torch.randn(reading.size) / reading.size.inputs**0.5) for _ in behaviour.mild
            ]
            behaviour.mild = [
                p.changed(**{role: w}) for p, w in zip(behaviour.mild, own, strict=True)
            ]
        return cls(reading, behaviour)


def best_scoring(
    messages: list[Reading], free: list[Group], is_global: bool, most_faults: int
) -> Scoring | None:
    """The reading that explains it with the fewest faults, or else the nearest that is possible."""
    tried = []
    for reading in (each for message in messages for each in _readings(message, free, is_global)):
        tried.append(scoring := Scoring.of(reading))
        if scoring.behaviour.is_like(RIGHT):
            return replace(scoring, forms={})

    def left_out(scoring: Scoring) -> int:
        placed = {place.group for place in scoring.reading.places.values()}
        return sum(group.name not in placed and not group.may_be_zero for group in free)

    possible: list[Scoring] = []
    for _, scorings in groupby(sorted(tried, key=left_out), left_out):
        if possible := [scoring for scoring in scorings if _features_line_up(scoring)]:
            break
    possible.sort(key=lambda scoring: scoring.behaviour.distance())
    if not free:  # it may be that nothing scores the edges
        possible[:0] = [Scoring.of(_framed(each, slope=SLOPE)) for each in messages]

    varied = possible + [each for scoring in possible for each in _other_constants(scoring)]
    for count in range(most_faults + 1):
        for scoring in varied if count < MOST_AT_ONCE else possible[:SEARCHED_DEEPLY]:
            forms = scoring.behaviour.explained_by(count)
            # Any layer has no attention while the weights that do score are left at zero.
            if forms is not None and not (free and "no-attention" in forms):
                return replace(scoring, forms=forms)
    return min(possible, key=lambda scoring: scoring.behaviour.distance(), default=None)


def _framed(reading: Reading, **changes: Any) -> Reading:
    return replace(reading, frame=replace(reading.frame, **changes))


def _readings(message: Reading, free: list[Group], is_global: bool) -> Iterator[Reading]:
    """Every way to give the scoring roles to these groups, the plainest first."""
    size, weight = message.size, message.places["weight"]
    vectors = [
        place for group in free for axes in ("hf", "f") for place in places(group, axes, size)
    ]
    if size.heads == 1:
        vectors = [place for place in vectors if "h" in place.order]
    matrices = weight.siblings + _like(message, free)
    pairs = [pair for pair in permutations(vectors, 2) if _fit_together(*pair)]
    pairs += [(vector, vector) for vector in vectors if vector.parts == 1]

    def reading(attention: str, ends: tuple[Place, Place], **scorers: Place) -> Reading:
        roles = {"weight": weight} | scorers
        ties = {}
        for role, place in zip(MATRICES[1:], ends, strict=True):
            if place != weight and place in roles.values():
                ties[role] = MATRICES[1]
            elif place != weight:
                roles[role] = place
            elif role in OPERATORS[attention].learns:
                ties[role] = "weight"
        frame = replace(message.frame, slope=SLOPE, ties=ties)
        return replace(message, operator=OPERATORS[attention], frame=frame, places=roles)

    # The matrices that score the target and the source; as a rule, the second is the one it sends.
    usual = [(matrix, weight) for matrix in (weight, *matrices)]
    others = [ends for ends in product((weight, *matrices), matrices) if _fit_together(*ends, True)]
    for ends in usual + others:
        for target, source in pairs:
            attention = "global" if is_global else GAT.attention
            yield reading(attention, ends, att_target=target, att_source=source)
        if is_global:
            continue
        if ends in usual or weight not in ends:  # else it is the fault sends-target-projection
            yield from (reading("v2", ends, att_source=v) for v in vectors if v.parts == 1)
        yield reading("dot", ends)


def _like(message: Reading, free: list[Group]) -> list[Place]:
    """Places for further matrices. One of the projection's shape is laid out as that is."""
    weight = message.places["weight"]
    carrier = message.specimen.groups[weight.group]
    found = []
    for group in free:
        if group.size == carrier.size and _shape(group) == _shape(carrier):
            first = replace(weight, group=group.name, part=0)
            found += [first, *first.siblings]
        else:
            found += places(group, "ihf", message.size)
    return found


def _shape(group: Group) -> torch.Size:
    return group.members[0].original.shape


def _fit_together(first: Place, second: Place, is_matrix: bool = False) -> bool:
    if first.group == second.group:
        return first.order == second.order
    return is_matrix or first.parts == second.parts == 1


def _features_line_up(scoring: Scoring) -> bool:
    """Whether the layout is the true one, whatever the faults.

    In every model, a feature of one role meets only the same feature of the others. So with some
    features zero in all roles but one, it must not matter what that one has there.
    """
    reading, behaviour = scoring.reading, scoring.behaviour
    probe = behaviour.mild[0]
    heads, features = torch.meshgrid(*map(torch.arange, reading.size[1:]), indexing="ij")
    is_shared = any("h" not in place.order for place in reading.places.values())
    kept = (features + (0 if is_shared else heads)) % 3 != 1
    masked = {role: getattr(probe.params, role) * kept for role in reading.places}
    scorers = [role for role in reading.places if role != "weight"]

    def output(**changes: torch.Tensor) -> torch.Tensor:
        found = behaviour.on(probe.changed(**(masked | changes)))
        return torch.tensor(torch.nan) if found is None else found

    base = output()
    if not all(near(output(**{role: getattr(probe.params, role)}), base).all() for role in scorers):
        return False
    # Each must matter, too. Of two roles in one place, only the later is written.
    last = {reading.places[role]: role for role in scorers}.values()
    matter = [not near(output(**{role: masked[role] * 0}), base).all() for role in last]
    is_halved = set(last) == set(VECTORS) and len({reading.places[v].group for v in VECTORS}) == 1
    return any(matter) if is_halved else all(matter)


def _other_constants(scoring: Scoring) -> list[Scoring]:
    """The same reading with another slope or, for a dot product, another usual divisor."""
    reading, (inputs, heads, features) = scoring.reading, scoring.reading.size
    if reading.operator.has_leaky_relu:
        return [Scoring.of(_framed(reading, slope=slope)) for slope in _other_slopes(scoring)]
    widths = sorted({1, inputs, heads * features} - {features})
    return [Scoring.of(_framed(reading, query_scale=(features / each) ** 0.5)) for each in widths]


def _other_slopes(scoring: Scoring) -> list[float]:
    """The numbers that the module holds, and the slope that fits it best."""
    reading, behaviour = scoring.reading, scoring.behaviour
    probe, actual = behaviour.mild[0], behaviour.on(behaviour.mild[0])
    if actual is None:
        return []

    def error(slope: float) -> float:
        expected = outputs(RIGHT, probe, replace(reading.frame, slope=float(slope)))
        return float((actual - expected).square().sum().nan_to_num(1e30))

    best = minimize_scalar(error, bounds=(0, 1), method="bounded")
    slopes = [
        value
        for part in reading.specimen.module.modules()
        for name, value in vars(part).items()
        if isinstance(value, float) and name != "p" and "drop" not in name
    ]
    if best.fun < 1e-6:
        slopes.append(round(float(best.x), 3))
    # Torch's default is a mistake unless it was asked for, and 0 and 1 make no LeakyReLU.
    slopes = [slope for slope in slopes if TORCHS_SLOPE < slope < 0.99]
    if str(TORCHS_SLOPE) in reading.specimen.module_class.constructor.arguments:
        slopes.append(TORCHS_SLOPE)
    return sorted(set(slopes) - {SLOPE})
