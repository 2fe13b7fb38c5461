"""The arguments of a class's constructor, each with what its name suggests."""

import ast
import inspect
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import Parameter
from typing import Any

from harness.adapters.calling.roles import IN_CONSTRUCTOR, Role, named, role_of
from harness.errors import InputError

RATES = {Role.SLOPE, Role.DROPOUT, Role.ATTENTION_DROPOUT, Role.OTHER_DROPOUT, Role.KEEP_RATE}
SIZES = {Role.INPUTS, Role.OUTPUTS, Role.HEAD_WIDTH, Role.WIDTH, Role.HEADS}


@dataclass(frozen=True)
class Argument:
    name: str
    role: Role
    is_required: bool
    owner: str = ""  # the options object that it is read from, if any


def open_arguments(maker: Any, given: str) -> list[Argument]:
    """Those left to us: none if the user's own are complete."""
    parameters = _parameters(maker)
    if given:
        call = ast.parse(f"maker{given}", mode="eval").body
        assert isinstance(call, ast.Call)
        keywords = {keyword.arg for keyword in call.keywords}
        parameters = [each for each in parameters[len(call.args) :] if each.name not in keywords]
        is_unpacked = None in keywords or any(isinstance(each, ast.Starred) for each in call.args)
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
        found |= {each.name: each for each in named(parameters) if each.name not in found}
        kinds = {each.kind for each in parameters}
        passes_on = Parameter.VAR_POSITIONAL in kinds or kinds == {Parameter.VAR_KEYWORD}
        if not passes_on:
            break
    return list(found.values())


def _argument(parameter: Parameter, owner: str = "") -> Argument:
    role, default = role_of(parameter, IN_CONSTRUCTOR), parameter.default
    is_required = default is Parameter.empty
    is_number = is_required or default is None or type(default) in (int, float)
    if role in SIZES | RATES and (not is_number or parameter.annotation in (bool, "bool")):
        role = Role.SWITCH
    return Argument(parameter.name, role, is_required, owner)


def source_of(maker: Any) -> str:
    """Of the methods that a class and its bases add to torch's."""
    source = ""
    for kind in getattr(maker, "__mro__", []):
        for method in filter(inspect.isfunction, vars(kind).values()):
            if kind.__module__.partition(".")[0] != "torch":
                with suppress(OSError):
                    source += inspect.getsource(method)
    return source


def _options(maker: Any, owner: str) -> list[Argument]:
    """The keys that the class's code reads from an options object."""
    source = source_of(maker)
    # As options.key, options["key"] or options.get("key"), but not options.method().
    reads = re.findall(rf"""\b{owner}(?:(\.get\(["'])|\.|\[["'])(\w+)\b(?!\()""", source)
    keys = {key: None if has_default else Parameter.empty for has_default, key in reads}
    if not keys:
        raise InputError(f"what {maker.__name__} wants in {owner} cannot be told; give it yourself")
    kind = Parameter.KEYWORD_ONLY
    return [_argument(Parameter(key, kind, default=it), owner) for key, it in keys.items()]
