"""Which weights with no effect are faults. One that another option may need is not."""

import inspect
import re
from dataclasses import replace
from types import CodeType

from torch import nn

from harness.adapters.calling.roles import Role
from harness.agreement.classes.specimen import Specimen
from harness.agreement.classes.understanding.understand import with_an_effect

SETS_UP = re.compile("init|reset|repr")  # in the names of methods


def never_trained(specimen: Specimen, idle: list[str]) -> list[str]:
    """Of the `idle` groups, those that no code reads, or that their own switch leaves idle."""
    return [
        name
        for name in idle
        if specimen.groups[name].members[0].learns
        and (_is_never_read(specimen, name) or _ignores_its_switch(specimen, name))
    ]


def _is_never_read(specimen: Specimen, name: str) -> bool:
    """Whether the class names the attribute that holds it only to set it up."""
    holders = [slot.owners[0] for slot in specimen.groups[name].members[0].slots]
    return not any(_mentions(module, attribute) for module, attribute in holders)


def _mentions(module: nn.Module, attribute: str) -> bool:
    codes = [
        getattr(inspect.unwrap(getattr(method, "fget", method)), "__code__", None)
        for kind in type(module).__mro__
        for name, method in vars(kind).items()
        if not SETS_UP.search(name)
    ]
    return any(_names(code, attribute) for code in codes if code)


def _names(code: CodeType, attribute: str) -> bool:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    is_named = attribute in code.co_names or attribute in code.co_consts
    return is_named or any(_names(each, attribute) for each in inner)


def _ignores_its_switch(specimen: Specimen, name: str) -> bool:
    """As a `W_skip` that stays idle under `skip=True`."""
    module_class, words = specimen.module_class, set(re.split(r"[\W_]+", name.lower()))
    if module_class.guess is None:
        return False
    switches = [
        argument
        for argument in module_class.guess.having(Role.SWITCH)
        if argument.name.lower().rpartition("_")[2] in words
    ]
    if not switches:
        return False
    guess = replace(
        module_class.guess, values=module_class.guess.values | dict.fromkeys(switches, "True")
    )
    switched = replace(
        module_class, constructor=replace(module_class.constructor, arguments=str(guess))
    )
    try:
        other = Specimen(switched, before_call=specimen.before_call)
        return name in other.groups and name not in with_an_effect(other)
    except Exception:  # that option is not the one under check
        return False
