"""What a network must know to stack a user's class as its layer. All of it is found by trial."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import torch
from torch import Tensor

from harness.adapters.behaviour import (
    are_alike,
    experimenting,
    influence,
    last_activation,
    scramble,
    seeded,
)
from harness.adapters.building.arguments import Argument
from harness.adapters.building.guesses import ALL_HEADS, Guess
from harness.adapters.calling.roles import Role
from harness.adapters.modules import PROBE, PROBE_SIZES, ModuleClass
from harness.adapters.search.discovery import search
from harness.errors import InputError

INPUTS, HEADS, FEATURES = PROBE_SIZES[:3]
NO_ACTIVATION = [
    (Role.ACTIVATION, "None"),
    (Role.ACTIVATION, "nn.Identity()"),
    (Role.CONCAT, "False"),
]


@dataclass(frozen=True, eq=False)
class Stacking:
    module_class: ModuleClass  # set to keep its heads apart and to end in no activation, if it can
    activation: str  # that it still ends in, or nothing
    has_bias: bool
    reverses_edges: bool  # its first nodes listen to its second
    appends_self_loops: bool  # even to a node that has one

    @property
    def has_heads(self) -> bool:
        """If not, each head is a module of its own."""
        return "heads" in self.module_class.takes and not self.module_class.averages_heads

    def edges(self, with_self_loops: Tensor) -> Tensor:
        """What to give it, so that each target hears its sources, and itself once."""
        edges = with_self_loops
        if self.appends_self_loops:
            edges = edges[:, edges[0] != edges[1]]
        return edges.flip(0) if self.reverses_edges else edges

    def notes(self) -> list[str]:
        """For a report."""
        found = self.module_class
        notes = [f"It trains its own parameters, built as {found.built_as}."]
        if not self.has_heads:
            notes.append("Each head is a module of its own.")
        if self.activation:
            notes.append(
                f"It ends in {self.activation}, in the last layer too, so the network adds no "
                "bias or activation after it."
            )
        elif self.has_bias:
            notes.append("It has a bias, so the network adds none.")
        if "dropout" not in found.takes:
            notes.append("It takes no dropout rate, so attention_dropout has no effect.")
        if self.reverses_edges:
            notes.append("It sends messages against the edges, so it is given them reversed.")
        if self.appends_self_loops:
            notes.append("It always adds self-loops, so it is given none.")
        return notes


def refuse_untrainable(found: ModuleClass) -> None:
    """Whatever the recipe and the data."""
    if found.guess is None:
        raise InputError(
            f"one {found.name} cannot be every layer of a network; give its class instead"
        )
    if found.fixed_inputs:
        raise wrong_size(found, f"always takes {found.fixed_inputs} columns")
    if found.unregistered:
        raise InputError(
            f"{found.name} uses a parameter of shape {list(found.unregistered[0])} that its "
            "parameters() lacks, so it would never be trained; hold it in an nn.ModuleList or "
            "nn.ParameterList, and make it in __init__"
        )


def wrong_size(found: ModuleClass, problem: str) -> InputError:
    return InputError(
        f"{found.built_as} {problem}. Each layer of the network has its own sizes, so give the "
        f"class alone, or name them, as in {found.name}(inputs, features, heads=heads)"
    )


@cache
def stacking(found: ModuleClass) -> Stacking:
    with experimenting():
        if found.averages_heads:
            joined = _switched(found, [(Role.CONCAT, "True")])
            found = next((each for each in joined if not each.averages_heads), found)
        if _Sample(found).activation():
            plain = _switched(found, NO_ACTIVATION)
            found = next((each for each in plain if not _Sample(each).activation()), found)
        sample = _Sample(found)
        return Stacking(
            found,
            sample.activation(),
            sample.has_bias(),
            sample.reverses_edges(),
            sample.appends_self_loops(),
        )


def _switched(found: ModuleClass, switches: list[tuple[Role, str]]) -> Iterator[ModuleClass]:
    """The class with each of these in turn, where it has such an argument and still works."""
    if (guess := found.guess) is None:
        return
    for role, value in switches:
        for argument in (each for each in guess.open if each.role == role):
            with suppress(InputError):
                yield search(found.constructor, _with_either_width(guess, {argument: value}))


def _with_either_width(guess: Guess, changes: dict[Argument, str]) -> Iterator[Guess]:
    """Whether "out" is one head's width may depend on a switch."""
    for width in "features", ALL_HEADS:
        outputs = {each: width for each in guess.values if each.role == Role.OUTPUTS}
        yield replace(guess, values=guess.values | outputs | changes)


class _Sample:
    def __init__(self, found: ModuleClass) -> None:
        self.module = scramble(found.build(INPUTS, HEADS, FEATURES).eval())
        self.call = partial(found.call, self.module)
        self.x = torch.randn(PROBE.nodes, found.input_width(INPUTS, HEADS, FEATURES))
        self.loops = torch.arange(PROBE.nodes).expand(2, -1)

    def activation(self) -> str:
        return last_activation(self.call(self.x, PROBE.index))

    def has_bias(self) -> bool:
        return bool(self.call(torch.zeros_like(self.x), PROBE.index).any())

    def reverses_edges(self) -> bool:
        """On edges from each node to those with higher numbers."""
        upward = PROBE.index[:, PROBE.index[0] <= PROBE.index[1]]
        moves = influence(partial(self.call, edge_index=upward), self.x)
        source, target = upward[:, upward[0] != upward[1]]
        return bool(moves[source, target].sum() > 2 * moves[target, source].sum())

    def appends_self_loops(self) -> bool:
        """A second loop takes a share from a node's neighbours, but is lost on a lone node."""
        source, target = PROBE.index
        others = PROBE.index[:, (source != target) & (source != 0) & (target != 0)]
        looped = seeded(partial(self.call, edge_index=torch.cat([others, self.loops], 1)), self.x)
        with suppress(Exception):  # some refuse a node that hears nobody
            bare = seeded(partial(self.call, edge_index=others), self.x)
            return are_alike(bare[0], looped[0]) and not are_alike(bare[1:], looped[1:])
        return False
