"""How to repeat a study wherever it is run: a command line, or else a Python call."""

import os
import re
import shlex
from collections.abc import Iterator
from enum import Enum
from itertools import count
from typing import Any, NamedTuple

from harness.adapters.specs import is_users, object_name
from harness.frontend.options import Options, Spelled, flag
from harness.study.paths import legible, relative_spec, without_parents


class _InMemory(NamedTuple):
    """A value that no command line can name."""

    variable: str


_DATA = _InMemory("data")


def how_to_repeat(options: Options) -> str:
    values = dict(_repeated(options))
    objects = [v for value in values.values() for v in _each(value) if isinstance(v, _InMemory)]
    if not objects:
        return _command_line(options.verb, values)
    variables = " and ".join(dict.fromkeys(each.variable for each in objects))
    keywords = ", ".join(f"{name}={_python(value)}" for name, value in values.items())
    return (
        f"# In Python, with the same {variables}, which the results do not hold:\n"
        f"gat_bench.{options.verb}({keywords})"
    )


def portable(name_or_path: str) -> str:
    if not os.path.isabs(name_or_path):
        return name_or_path
    path = without_parents(name_or_path)
    return path if "/" in path else f"./{path}"  # or a folder named cora would turn into Cora


def _repeated(options: Options) -> Iterator[tuple[str, Any]]:
    for name, field in options.fields().items():
        value, marks = getattr(options, name), field.metadata
        if Spelled.never in marks:
            continue
        if isinstance(field.default, list):  # else a list is one value: several graphs
            if value:
                yield name, _numbered([_spelled(each, marks) for each in value])
        elif (spelled := _spelled(value, marks)) != field.default or Spelled.always in marks:
            yield name, spelled


def _spelled(value: Any, marks: list[Any]) -> Any:
    if isinstance(value, Enum):
        return value.value
    if value is not None and Spelled.as_name_or_path in marks:
        return portable(value) if isinstance(value, str) else _DATA
    if value is not None and Spelled.as_layer in marks:
        if not is_users(value):  # a table's method may be a recipe's file
            return portable(value)
        name = object_name(value)
        return _InMemory(name) if name else relative_spec(value)
    return value


def _numbered(values: list[Any]) -> list[Any]:
    """Several data sets in memory need a variable each."""
    if values.count(_DATA) < 2:
        return values
    numbers = count(1)
    return [_InMemory(f"data{next(numbers)}") if value == _DATA else value for value in values]


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _command_line(verb: str, values: dict[str, Any]) -> str:
    words = ["python", "-m", f"harness.{verb}"]
    for name, value in values.items():
        for each in _each(value):
            words += [flag(name)] if each is True else [flag(name), _quoted(str(each))]
    return " ".join(words)


def _quoted(word: str) -> str:
    if legible(word) == word:
        return shlex.quote(word)
    escaped = re.sub(rb"[^\w./-]", lambda byte: rb"\x%02x" % byte[0][0], os.fsencode(word))
    return f"$'{escaped.decode()}'"  # the shell's way to write bytes that are not text


def _python(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return value.variable if isinstance(value, _InMemory) else repr(value)
