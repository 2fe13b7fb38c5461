"""A module's weights, wherever it keeps them, in a form that can be swapped for others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

NORMS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.BatchNorm1d, nn.InstanceNorm1d)


class Slot(NamedTuple):
    """`container[key]` holds a tensor."""

    name: str
    container: Any
    key: str | int
    owners: tuple[tuple[nn.Module, str], ...]  # each module on the way to it, and its attribute


@dataclass(eq=False)
class Weight:
    original: Tensor
    learns: bool  # an optimiser that is given the module's parameters() would train it
    slots: list[Slot] = field(default_factory=list)  # several if it is tied

    @property
    def name(self) -> str:
        return self.slots[0].name


@dataclass(eq=False)
class Group:
    """Like weights of numbered heads or parts, taken as one flat tensor."""

    name: str
    members: list[Weight]

    @property
    def size(self) -> int:
        return len(self.members) * self.members[0].original.numel()

    @property
    def may_be_zero(self) -> bool:
        """It is the bias of a library's layer, or starts at zero."""
        weight = self.members[0]
        return weight.slots[0].key == "bias" or not weight.original.any()

    def swap_in(self, values: Tensor) -> None:
        for member, part in zip(self.members, values.chunk(len(self.members)), strict=True):
            tensor = part.view(member.original.shape)
            for slot in member.slots:
                slot.container[slot.key] = tensor if member.learns else tensor.detach()

    def restore(self) -> None:
        for member in self.members:
            for slot in member.slots:
                slot.container[slot.key] = member.original


def groups_of(module: nn.Module) -> dict[str, Group]:
    """By name, with * for a number. Norms and PReLUs keep their own weights, and are left out."""
    trained = {id(tensor) for tensor in module.parameters() if tensor.requires_grad}
    weights: dict[int, Weight] = {}
    for slot in _slots(module, "", ()):
        tensor = slot.container[slot.key]
        if id(tensor) in trained or _looks_random(tensor):
            learns = id(tensor) in trained or id(tensor._base) in trained
            weights.setdefault(id(tensor), Weight(tensor, learns)).slots.append(slot)

    alike: dict[str, list[Weight]] = {}
    for weight in weights.values():
        alike.setdefault(re.sub(r"\d+", "*", weight.name), []).append(weight)
    groups = []
    for pattern, members in alike.items():
        if len({member.original.shape for member in members}) == 1:
            groups.append(Group(pattern, members))
        else:
            groups += _by_shape(members)
    return {group.name: group for group in groups if group.size}


def _by_shape(members: list[Weight]) -> list[Group]:
    shapes: dict[torch.Size, list[Weight]] = {}
    for member in members:
        shapes.setdefault(member.original.shape, []).append(member)
    return [Group(same[0].name, same) for same in shapes.values()]


def _looks_random(tensor: Tensor) -> bool:
    """As a weight does that was never registered; a constant, a mask or a graph does not."""
    if not tensor.is_floating_point() or tensor.layout != torch.strided or tensor.numel() < 2:
        return False
    return len(tensor.unique()) > 0.9 * tensor.numel()


def _slots(module: nn.Module, prefix: str, owners: tuple) -> Iterator[Slot]:
    if isinstance(module, (*NORMS, nn.PReLU)) or any(module is owner for owner, _ in owners):
        return
    plain = {key: value for key, value in vars(module).items() if not key.startswith("_")}
    stores: list[Any] = [module._parameters, module._buffers, module._modules]
    for container, keys in [*((store, store) for store in stores), (vars(module), plain)]:
        for key in keys:
            yield from _within(container, key, prefix + key, (*owners, (module, key)))


def _within(container: Any, key: Any, name: str, owners: tuple) -> Iterator[Slot]:
    value = container[key]
    if isinstance(value, Tensor) and not isinstance(container, tuple):
        yield Slot(name, container, key, owners)
    elif isinstance(value, nn.Module):
        yield from _slots(value, f"{name}.", owners)
    elif isinstance(value, list | tuple | dict):
        for inner in value if isinstance(value, dict) else range(len(value)):
            yield from _within(value, inner, f"{name}.{inner}", owners)
