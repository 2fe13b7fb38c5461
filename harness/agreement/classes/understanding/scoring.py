"""Which of a module's weights score the edges, and under which model."""

from dataclasses import dataclass, replace
from itertools import groupby

import torch

from harness.agreement.classes.groups import Group
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import SLOPE
from harness.agreement.classes.understanding.constants import other_constants
from harness.agreement.classes.understanding.scorers import scored_readings
from harness.agreement.matching import MOST_AT_ONCE, Behaviour, Forms, near
from harness.agreement.probes import exact
from harness.agreement.steps import RIGHT
from harness.operators.operator import MATRICES, VECTORS

SEARCHED_DEEPLY = 2  # of the nearest readings, for the most faults at once


@dataclass
class Scoring:
    reading: Reading
    behaviour: Behaviour
    forms: Forms | None = None  # the faults that always show, if any set explains it

    @classmethod
    def of(cls, reading: Reading) -> "Scoring":
        behaviour = Behaviour.of(reading.layer, reading.operator, reading.frame)
        # A matrix that the operator lacks needs values of its own, or it could pass for another.
        for role in sorted(reading.places.keys() & set(MATRICES) - set(reading.operator.learns)):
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
    """The reading that explains it with the fewest faults, or else the nearest that is possible.

    `free` are the groups that may score: they are not the projection, and do nothing alone.
    """
    tried = []
    for message in messages:
        for reading in scored_readings(message, free, is_global):
            tried.append(scoring := Scoring.of(reading))
            if scoring.behaviour.is_like(RIGHT):
                return replace(scoring, forms={})

    possible = _possible(tried, free)
    possible.sort(key=lambda scoring: scoring.behaviour.distance())
    if not free:  # it may be that nothing scores the edges
        possible[:0] = [Scoring.of(each.framed(slope=SLOPE)) for each in messages]

    varied = possible + [
        Scoring.of(each)
        for scoring in possible
        for each in other_constants(scoring.reading, scoring.behaviour)
    ]
    for count in range(most_faults + 1):
        for scoring in varied if count < MOST_AT_ONCE else possible[:SEARCHED_DEEPLY]:
            forms = scoring.behaviour.explained_by(count)
            # Any layer has no attention while the weights that do score are left at zero.
            if forms is not None and not (free and "no-attention" in forms):
                return replace(scoring, forms=forms)
    return min(possible, key=lambda scoring: scoring.behaviour.distance(), default=None)


def left_out(reading: Reading, free: list[Group]) -> list[str]:
    """The groups that have no role, and so stay at zero, though they were not meant to."""
    return [each.name for each in free if each.name not in reading.groups and not each.may_be_zero]


def _possible(tried: list[Scoring], free: list[Group]) -> list[Scoring]:
    """Of those whose layout is true, the ones that leave out the fewest weights."""

    def missed(scoring: Scoring) -> int:
        return len(left_out(scoring.reading, free))

    for _, scorings in groupby(sorted(tried, key=missed), missed):
        if possible := list(filter(_features_line_up, scorings)):
            return possible
    return []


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
    # Of two halves of one vector, a fault may leave one idle.
    is_halved = set(last) == set(VECTORS) and len({reading.places[v].group for v in VECTORS}) == 1
    return any(matter) if is_halved else all(matter)
