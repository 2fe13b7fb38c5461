"""What a network must know to stack a user's class as its layer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import filterfalse

from harness.adapters import experiments
from harness.adapters.behaviour import (
    experimenting,
)
from harness.adapters.building.arguments import Argument
from harness.adapters.building.guesses import ALL_HEADS, Guess
from harness.adapters.calling.edge_habits import EdgeHabits
from harness.adapters.calling.roles import Role
from harness.adapters.modules import ModuleClass
from harness.adapters.search.discovery import search
from harness.errors import InputError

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
    edge_habits: EdgeHabits
    keeps_first_graph: bool  # it caches that of its first call
    mixes_graphs: bool  # in a batch, one graph's outputs depend on the others

    @property
    def has_heads(self) -> bool:
        """If not, each head is a module of its own."""
        return "heads" in self.module_class.takes and not self.module_class.averages_heads

    def notes(self) -> list[str]:
        """For a report."""
        module_class = self.module_class
        notes = [f"It trains its own parameters, built as {module_class.built_as}."]
        if not self.has_heads:
            notes.append("Each head is a module of its own.")
        if self.activation:
            notes.append(
                f"It ends in {self.activation}, in the last layer too, so the network adds no "
                "bias or activation after it."
            )
        elif self.has_bias:
            notes.append("It has a bias, so the network adds none.")
        if "dropout" not in module_class.takes:
            notes.append("It takes no dropout rate, so attention_dropout has no effect.")
        if self.edge_habits.reverses:
            notes.append("It sends messages against the edges, so it is given them reversed.")
        if self.edge_habits.adds_self_loops:
            notes.append("It always adds self-loops, so it is given none.")
        if self.mixes_graphs:
            notes.append("It is not local, so it is given the graphs of a batch one at a time.")
        return notes


def refuse_untrainable(module_class: ModuleClass) -> None:
    """Whatever the recipe and the data."""
    if module_class.guess is None:
        raise InputError(
            f"one {module_class.name} cannot be every layer of a network; give its class instead"
        )
    if module_class.fixed_inputs:
        raise wrong_size(module_class, f"always takes {module_class.fixed_inputs} columns")
    if module_class.unregistered:
        raise InputError(
            f"{module_class.name} uses a parameter of shape {list(module_class.unregistered[0])} "
            "that its parameters() lacks, so it would never be trained; hold it in an "
            "nn.ModuleList or nn.ParameterList, and make it in __init__"
        )
    with experimenting():
        if experiments.is_bound_when_built(module_class):
            raise InputError(
                f"{module_class.built_as} keeps the graph that it is built with, so it would "
                "ignore the data's. Turn off its cache, or hold the graph in a buffer"
            )


def wrong_size(module_class: ModuleClass, problem: str) -> InputError:
    return InputError(
        f"{module_class.built_as} {problem}. Each layer of the network has its own sizes, so "
        "give the class alone, or name them, as in "
        f"{module_class.name}(inputs, features, heads=heads)"
    )


@cache
def stacking(module_class: ModuleClass) -> Stacking:
    with experimenting():
        if module_class.averages_heads:
            joined = _switched(module_class, [(Role.CONCAT, "True")])
            module_class = next((each for each in joined if not each.averages_heads), module_class)
        if experiments.activation(module_class):
            plain = _switched(module_class, NO_ACTIVATION)
            module_class = next(filterfalse(experiments.activation, plain), module_class)
        return Stacking(
            module_class,
            activation=experiments.activation(module_class),
            has_bias=experiments.has_bias(module_class),
            edge_habits=experiments.edge_habits(module_class),
            keeps_first_graph=experiments.keeps_first_graph(module_class),
            mixes_graphs=experiments.mixes_graphs(module_class),
        )


def _switched(module_class: ModuleClass, switches: list[tuple[Role, str]]) -> Iterator[ModuleClass]:
    """The class with each of these in turn, where it has such an argument and still works."""
    if (guess := module_class.guess) is None:
        return
    for role, value in switches:
        for argument in guess.having(role):
            with suppress(InputError):
                yield search(module_class.constructor, _with_either_width(guess, {argument: value}))


def _with_either_width(guess: Guess, changes: dict[Argument, str]) -> Iterator[Guess]:
    """Whether "out" is one head's width may depend on a switch."""
    for width in "features", ALL_HEADS:
        outputs = {each: width for each in guess.values if each.role == Role.OUTPUTS}
        yield replace(guess, values=guess.values | outputs | changes)
