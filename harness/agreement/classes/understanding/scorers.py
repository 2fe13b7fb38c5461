"""The ways in which a module's free weights could score its edges."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product

import torch

from harness.agreement.classes.groups import Group
from harness.agreement.classes.places import Place, places
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import SLOPE
from harness.operators import GAT, OPERATORS
from harness.operators.operator import MATRICES


def scored_readings(message: Reading, free: list[Group], is_global: bool) -> Iterator[Reading]:
    """Every way to give the scoring roles to these groups, the plainest first."""
    size, weight = message.size, message.places["weight"]
    vectors = [
        place for group in free for axes in ("hf", "f") for place in places(group, axes, size)
    ]
    if size.heads == 1:
        vectors = [place for place in vectors if "h" in place.order]
    matrices = weight.siblings + _further_matrices(message, free)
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
    others = [
        ends
        for ends in product((weight, *matrices), matrices)
        if _fit_together(*ends, is_matrix=True)
    ]
    for ends in usual + others:
        for target, source in pairs:
            attention = "global" if is_global else GAT.attention
            yield reading(attention, ends, att_target=target, att_source=source)
        if is_global:
            continue
        if ends in usual or weight not in ends:  # else it is the fault sends-target-projection
            yield from (reading("v2", ends, att_source=v) for v in vectors if v.parts == 1)
        yield reading("dot", ends)


def _further_matrices(message: Reading, free: list[Group]) -> list[Place]:
    """One of the projection's shape is laid out as that is."""
    weight = message.places["weight"]
    projection = message.specimen.groups[weight.group]
    found = []
    for group in free:
        if group.size == projection.size and _shape(group) == _shape(projection):
            first = replace(weight, group=group.name, part=0)
            found += [first, *first.siblings]
        else:
            found += places(group, "ihf", message.size)
    return found


def _shape(group: Group) -> torch.Size:
    return group.members[0].original.shape


def _fit_together(first: Place, second: Place, is_matrix: bool = False) -> bool:
    """Parts of one group share its layout. Vectors of two groups must each be all of theirs."""
    if first.group == second.group:
        return first.order == second.order
    return is_matrix or first.parts == second.parts == 1
