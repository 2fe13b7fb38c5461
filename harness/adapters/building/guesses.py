"""Arguments that might build a class, the likeliest first."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from harness.adapters.building.arguments import Argument, open_arguments, source_of
from harness.adapters.calling.roles import Role, forms_for

HEADS_OR_HOPS = ("K", "k")
ALL_HEADS = "heads * features"
TESTABLE = ("heads", "slope", "dropout")  # behaviour shows whether an argument is one of these
# For a required activation, which may be that of the scores: a module, or what makes one.
SCORE_ACTIVATIONS = ["nn.LeakyReLU(slope)", "lambda: nn.LeakyReLU(slope)"]
# For arguments without a default. No number is made up for one whose purpose is unknown.
IF_REQUIRED = {
    Role.CONCAT: ["True"],
    Role.MERGE: ["'concat'", "'cat'", "'flatten'", "'add'", "'mean'"],
    Role.ACTIVATION: ["None", "nn.Identity()", "'elu'", "'relu'", "nn.Identity"],
    Role.BIAS: ["True"],
    Role.SWITCH: ["False"],
    Role.COUNT: ["1"],
    Role.NODES: ["nodes"],
    Role.EDGE_WIDTH: ["1"],
    Role.UNKNOWN: [*TESTABLE, "None"],
}


@dataclass(frozen=True)
class Guess:
    given: str  # by the user
    open_arguments: list[Argument]  # the rest
    values: dict[Argument, str]  # for those of them that do not keep their default

    def having(self, role: Role) -> list[Argument]:
        return [argument for argument in self.open_arguments if argument.role == role]

    def example(self) -> "Guess":
        """For the user to complete."""
        values = self.values.copy()
        for argument, value in self.values.items():
            is_unknown = argument.role == Role.UNKNOWN and value in IF_REQUIRED[Role.UNKNOWN]
            if is_unknown or value in SCORE_ACTIVATIONS:
                values[argument] = "..."
        return replace(self, values=values)

    def __str__(self) -> str:
        by_owner: dict[str, list[str]] = {"": [self.given] if self.given else []}
        for argument, value in self.values.items():
            by_owner.setdefault(argument.owner, []).append(f"{argument.name}={value}")
        direct = by_owner.pop("")
        direct += [f"{owner}=Options({', '.join(keys)})" for owner, keys in by_owner.items()]
        return f"({', '.join(direct)})"


def guesses(maker: Any, given: str) -> Iterator[Guess]:
    """Each way to give the widths, with each choice for the other arguments."""
    arguments, source = open_arguments(maker, given), source_of(maker).replace('"', "'")
    given = ast.unparse(ast.parse(f"f{given or '()'}"))[2:-1]  # tidied, without its brackets
    sizings = list({str(sizing): sizing for sizing in _sizings(arguments)}.values())
    rest = [argument for argument in arguments if argument not in sizings[0]]

    def is_foreign_string(value: str) -> bool:
        """One that the class does not spell out is less likely."""
        return value.startswith("'") and value not in source

    choices = [sorted(_choices(each, arguments, source), key=is_foreign_string) for each in rest]
    for values, sizing in product(product(*choices), sizings):
        chosen = sizing | dict(zip(rest, values, strict=True))
        guessed = [value for each, value in chosen.items() if each.role == Role.UNKNOWN]
        if all(values.count(value) <= 1 for value in TESTABLE if value in guessed):
            yield Guess(given, arguments, {it: chosen[it] for it in arguments if chosen[it]})


def _sizings(arguments: list[Argument]) -> Iterator[dict[Argument, str]]:
    """Ways to give the widths. Where names say little, the input's comes before the output's."""

    def having(*roles: Role) -> list[Argument]:
        return [argument for argument in arguments if argument.role in roles]

    inputs, outputs = having(Role.INPUTS), having(Role.OUTPUTS)
    spare = [each for each in having(Role.WIDTH, Role.UNKNOWN) if each.is_required]
    spare = [each for each in spare if each.name not in HEADS_OR_HOPS]
    spare += [each for each in having(Role.WIDTH) if not each.is_required]
    has_output = outputs or having(Role.HEAD_WIDTH)
    if not inputs and len(spare) > (0 if has_output else 1):
        inputs = [spare.pop(0)]
    if not has_output and spare:
        outputs = [spare.pop(0)]
    inner = [each for each in spare if each.is_required and each.role == Role.WIDTH]
    may_be_heads = [
        each for each in arguments if _may_be_heads(each) and each not in inputs + outputs
    ]
    widths = ["features", ALL_HEADS] if having(Role.HEADS) or may_be_heads else ["features"]
    total = widths[-1]
    if having(Role.HEAD_WIDTH) or not inputs:
        widths.reverse()

    def sizing(*values: str) -> dict[Argument, str]:
        groups = zip((inputs, outputs, inner), values, strict=True)
        return {argument: value for group, value in groups for argument in group}

    for width, inner_width in product(widths, widths):
        yield sizing("inputs", width, inner_width)
    for width in widths:
        yield sizing(total, width, width)  # it adds its input to its output, or has one width
        yield sizing("(inputs, inputs)", width, width)
        if not inputs:
            yield sizing("", f"(inputs, {width})", width)


def _may_be_heads(argument: Argument) -> bool:
    return argument.role == Role.UNKNOWN and (
        argument.is_required or argument.name in HEADS_OR_HOPS
    )


def _choices(argument: Argument, arguments: list[Argument], source: str) -> list[str]:
    """An empty one stands for its default."""
    has_own_rate = any(each.role == Role.ATTENTION_DROPOUT for each in arguments)
    always = {
        Role.HEADS: "heads",
        Role.HEAD_WIDTH: "features",
        Role.SLOPE: "slope",
        Role.ATTENTION_DROPOUT: "dropout",
        Role.DROPOUT: "0.0" if has_own_rate else "dropout",
        Role.OTHER_DROPOUT: "0.0",
        Role.KEEP_RATE: "1 - dropout",
        Role.DEVICE: "device",
    }
    if argument.name == "alpha" and argument.role == Role.SLOPE and not argument.is_required:
        return ["slope", ""]
    if argument.role in always:
        return [always[argument.role]]
    has_heads = any(each.role == Role.HEADS for each in arguments)
    if argument.role == Role.WIDTH and has_heads and not argument.is_required:
        return ["", ALL_HEADS]  # our heads may not divide its default
    if not argument.is_required:
        return ["heads", ""] if _may_be_heads(argument) else [""]
    if argument.role == Role.UNKNOWN:
        taken = {always.get(each.role) for each in arguments}
        return [value for value in IF_REQUIRED[Role.UNKNOWN] if value not in taken]
    if argument.role == Role.GRAPH:
        slope = ["slope"] if argument.name == "a" else []
        return slope + [form.name for form in forms_for(argument.name)]
    if argument.role == Role.ACTIVATION and "leaky" not in source.lower():
        return SCORE_ACTIVATIONS + IF_REQUIRED[Role.ACTIVATION]
    return IF_REQUIRED[argument.role]
