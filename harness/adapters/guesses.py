"""Arguments that might build a class, the likeliest first."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from itertools import product
from typing import Any

from harness.adapters.roles import IN_CONSTRUCTOR, Role, forms_for, role_of
from harness.errors import InputError

ALL_HEADS = "heads * features"
RATES = {Role.SLOPE, Role.DROPOUT, Role.ATTENTION_DROPOUT, Role.OTHER_DROPOUT, Role.KEEP_RATE}
SIZES = {Role.INPUTS, Role.OUTPUTS, Role.HEAD_WIDTH, Role.WIDTH, Role.HEADS}
# For arguments without a default. No number is made up for one whose purpose is unknown.
IF_REQUIRED = {
    Role.CONCAT: ["True"],
    Role.MERGE: ["'concat'", "'cat'", "'flatten'", "'add'"],
    Role.ACTIVATION: ["None", "nn.Identity()", "'elu'", "'relu'", "nn.Identity"],
    Role.BIAS: ["True"],
    Role.SWITCH: ["False"],
    Role.COUNT: ["1"],
    Role.NODES: ["nodes"],
    Role.EDGE_WIDTH: ["1"],
    Role.UNKNOWN: ["heads", "slope", "dropout", "None"],
}


@dataclass(frozen=True)
class Argument:
    name: str
    role: Role
    is_required: bool
    owner: str = ""  # the options object that it is read from, if any


@dataclass(frozen=True)
class Guess:
    given: str  # by the user
    open: list[Argument]  # the rest
    values: dict[Argument, str]  # for those of them that do not keep their default

    def __str__(self) -> str:
        by_owner: dict[str, list[str]] = {"": [self.given] if self.given else []}
        for argument, value in self.values.items():
            by_owner.setdefault(argument.owner, []).append(f"{argument.name}={value}")
        direct = by_owner.pop("")
        direct += [f"{owner}=Options({', '.join(keys)})" for owner, keys in by_owner.items()]
        return f"({', '.join(direct)})"


def open_arguments(maker: Any, given: str) -> list[Argument]:
    """Those left to us: none if the user's own are complete."""
    parameters = _parameters(maker)
    if given:
        call = ast.parse(f"maker{given}", mode="eval").body
        assert isinstance(call, ast.Call)
        named = {keyword.arg for keyword in call.keywords}
        parameters = [each for each in parameters[len(call.args) :] if each.name not in named]
        is_unpacked = None in named or any(isinstance(each, ast.Starred) for each in call.args)
        if is_unpacked or all(each.default is not Parameter.empty for each in parameters):
            return []
    arguments = []
    for parameter in parameters:
        argument = _argument(parameter)
        if argument.role == Role.OPTIONS and argument.is_required:
            arguments += _options(maker, parameter.name)
        else:
            arguments.append(argument)
    return arguments


def guesses(arguments: list[Argument], given: str) -> Iterator[Guess]:
    given = ast.unparse(ast.parse(f"f{given or '()'}"))[2:-1]
    sizings = list(_sizings(arguments))
    rest = [argument for argument in arguments if argument not in sizings[0]]
    choices = {argument: _choices(argument, arguments) for argument in rest}
    choices = {argument: values for argument, values in choices.items() if values}
    for *values, sizing in product(*choices.values(), sizings):
        chosen = sizing | dict(zip(choices, values, strict=True))
        yield Guess(given, arguments, {each: chosen[each] for each in arguments if each in chosen})


def _parameters(maker: Any) -> list[Parameter]:
    """With a base class's, where a constructor passes on what it gets."""
    if isinstance(maker, partial):
        unbound = _parameters(maker.func)[len(maker.args) :]
        return [each for each in unbound if each.name not in maker.keywords]
    if not isinstance(maker, type):
        signatures = [list(inspect.signature(maker).parameters.values())]
    else:
        inits = [vars(kind)["__init__"] for kind in maker.__mro__ if "__init__" in vars(kind)]
        signatures = [list(inspect.signature(init).parameters.values())[1:] for init in inits]
    found: dict[str, Parameter] = {}
    for parameters in signatures:
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        found |= {each.name: each for each in named if each.name not in found}
        takes_rest = any(each.kind == each.VAR_POSITIONAL for each in parameters)
        if not takes_rest and (named or not parameters):
            break
    return list(found.values())


def _argument(parameter: Parameter, owner: str = "") -> Argument:
    role, default = role_of(parameter, IN_CONSTRUCTOR), parameter.default
    is_required = default is Parameter.empty
    is_number = is_required or default is None or type(default) in (int, float)
    if role in SIZES | RATES and (not is_number or parameter.annotation in (bool, "bool")):
        role = Role.SWITCH
    if role == Role.HEADS and parameter.name.lower() == "k" and not is_required:
        role = Role.UNKNOWN  # more often a number of hops
    return Argument(parameter.name, role, is_required, owner)


def _options(maker: Any, owner: str) -> list[Argument]:
    """The keys that the class's code reads from an options object."""
    source = ""
    for kind in getattr(maker, "__mro__", []):
        for method in filter(inspect.isfunction, vars(kind).values()):
            with suppress(OSError):
                source += inspect.getsource(method) if kind.__module__[:6] != "torch." else ""
    reads = re.findall(rf"""\b{owner}(?:(\.get\(["'])|\.|\[["'])(\w+)\b(?!\()""", source)
    keys = {key: None if has_default else Parameter.empty for has_default, key in reads}
    if not keys:
        raise InputError(f"what {maker.__name__} wants in {owner} cannot be told; give it yourself")
    kind = Parameter.KEYWORD_ONLY
    return [_argument(Parameter(key, kind, default=it), owner) for key, it in keys.items()]


def _sizings(arguments: list[Argument]) -> Iterator[dict[Argument, str]]:
    """Ways to give the widths. Where names say little, the input's comes before the output's."""

    def having(*roles: Role) -> list[Argument]:
        return [argument for argument in arguments if argument.role in roles]

    inputs, outputs = having(Role.INPUTS), having(Role.OUTPUTS)
    spare = [each for each in having(Role.WIDTH, Role.UNKNOWN) if each.is_required]
    spare += [each for each in having(Role.WIDTH) if not each.is_required]
    has_output = outputs or having(Role.HEAD_WIDTH)
    if not inputs and len(spare) > (0 if has_output else 1):
        inputs = [spare.pop(0)]
    if not has_output and spare:
        outputs = [spare.pop(0)]
    inner = [each for each in spare if each.is_required and each.role == Role.WIDTH]
    widths = ["features", ALL_HEADS] if having(Role.HEADS, Role.UNKNOWN) else ["features"]
    if having(Role.HEAD_WIDTH) or not inputs:
        widths.reverse()

    def sizing(*values: str) -> dict[Argument, str]:
        groups = zip((inputs, outputs, inner), values, strict=True)
        return {argument: value for group, value in groups for argument in group}

    for width, inner_width in product(widths, widths):
        yield sizing("inputs", width, inner_width)
    for width in widths:  # a class that adds its input to its output, or that has one width
        yield sizing(
            widths[-1] if inputs and outputs else ALL_HEADS if widths[1:] else width, width, width
        )
        if not inputs:
            yield sizing("", f"(inputs, {width})", width)
        yield sizing("(inputs, inputs)", width, width)


def _choices(argument: Argument, arguments: list[Argument]) -> list[str]:
    """None, for an argument that keeps its default."""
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
    if argument.role in always:
        return [always[argument.role]]
    if not argument.is_required:
        return []
    if argument.role == Role.GRAPH:
        slope = ["slope"] if argument.name == "a" else []
        return slope + [form.name for form in forms_for(argument.name)]
    return IF_REQUIRED[argument.role]
