"""A command's options as one model, which the command line and Python calls both fill.

A field's annotation holds all about it: its rule, its help, and how a report spells it.
"""

import os
import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from harness.errors import InputError, suggest


class Spelled(Enum):
    """In the command that repeats a study. By default, an option is there if it was changed."""

    never = auto()  # it changes where or how fast a study runs, but not what it finds
    always = auto()
    as_layer = auto()
    as_name_or_path = auto()


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
    verb: ClassVar[str]

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """None stands for an option's default."""
        for name in given:
            if name not in cls.model_fields:
                hint = suggest(name, cls.model_fields)
                raise TypeError(f"{cls.verb} has no option {name!r}; {hint}")
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(_problem(error)) from None

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """The command's own first, and then those that it shares."""
        names = [name for base in cls.__mro__ for name in getattr(base, "__annotations__", ())]
        return {name: cls.model_fields[name] for name in names if name in cls.model_fields}

    def execute(self) -> int:
        """Carry out the command, and give its exit status."""
        raise NotImplementedError


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return str(cause)
    option = flag(str(first["loc"][0]))
    if first["type"] == "missing":
        return f"{option} is required"
    rule = str(cause) if cause else first["msg"].replace("Input", "it", 1)
    return f"{option} {first['input']!r}: {rule}"


def repeatable(convert: Callable[[Any], Any]) -> BeforeValidator:
    """For an option that is a list. A single value does too."""

    def each(given: Any) -> list[Any]:
        # Not any iterable: a graph or a module may be one.
        several = isinstance(given, list | tuple)
        return [convert(value) for value in (given if several else [given])]

    return BeforeValidator(each)


def path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def positive(value: float) -> float:
    if not 0 < value <= 1e6:
        raise ValueError("it must be above 0 and at most 1,000,000")
    return value


def device_name(value: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", value.lower()):
        raise ValueError("use cpu, cuda or cuda:N")
    return value.lower()
