"""Where a role lies in a group of weights. Only reshaping and permuting lead there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from math import prod

import torch
from torch import Tensor

from harness.agreement.classes.groups import Group
from harness.agreement.classes.specimen import Weights
from harness.training.architecture import Shape

MOST_PARTS = 4  # as when queries, keys, values and a residual share one matrix


@dataclass(frozen=True)
class Place:
    group: str
    order: str  # of the group's axes: p(arts), i(nputs), h(eads) and f(eatures)
    parts: int = 1
    part: int = 0

    @property
    def siblings(self) -> list["Place"]:
        """The group's other parts."""
        return [replace(self, part=part) for part in range(self.parts) if part != self.part]

    @property
    def axes(self) -> str:
        """Those of "ihf" that it has."""
        return "".join(axis for axis in "ihf" if axis in self.order)

    def read(self, weights: Weights, size: Shape) -> Tensor:
        """As [inputs, heads, features], with 1 for an axis that it lacks."""
        return weights[self.group][_index(self, size)]

    def write(self, weights: Weights, tensor: Tensor, size: Shape) -> None:
        """`tensor` is [inputs or 1, heads, features]. Heads that share get the first one's."""
        index = _index(self, size).to(tensor.device)
        flat = weights.get(self.group)
        if flat is None:
            flat = tensor.new_zeros(index.numel() * self.parts)
        weights[self.group] = flat.index_put(
            (index,), tensor[:, : index.shape[1], : index.shape[2]]
        )


def layouts(group: Group, axes: str, size: Shape) -> Iterator[Place]:
    """The first part of each distinct way in which the group could be parts with these axes."""
    parts, rest = divmod(group.size, prod(size["ihf".index(axis)] for axis in axes))
    if rest or parts > MOST_PARTS:
        return
    seen: list[Tensor] = []
    for order in permutations("p" + axes):
        place = Place(group.name, "".join(order), parts)
        if not any(torch.equal(_index(place, size), index) for index in seen):
            seen.append(_index(place, size))
            yield place


def places(group: Group, axes: str, size: Shape) -> list[Place]:
    """Every part of every layout."""
    return [place for first in layouts(group, axes, size) for place in (first, *first.siblings)]


@lru_cache(maxsize=256)
def _index(place: Place, size: Shape) -> Tensor:
    """Where each entry lies in the flat group: [inputs or 1, heads or 1, features or 1]."""
    sizes = dict(zip("pihf", (place.parts, *size), strict=True))
    order = place.order + "".join(axis for axis in "ihf" if axis not in place.order)
    shape = [sizes[axis] if axis in place.order else 1 for axis in order]
    numbers = torch.arange(prod(shape)).view(shape)
    return numbers.permute([order.index(axis) for axis in "pihf"])[place.part].contiguous()
