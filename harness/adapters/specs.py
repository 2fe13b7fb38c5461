"""A spec names a layer: a built-in name, or `WHERE:NAME`, or `WHERE:Class(arguments)`.

WHERE is a Python file, a notebook or an importable module. Nothing here imports the layer.
"""

import ast
import os
import re
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, suggest
from impls import BUILT_IN

FAULT_PREFIX = "fault:"
OBJECT_FILE = "python-object.py"  # holds a layer that was given as an object
_SPEC = re.compile(r"(?P<where>.+?):(?P<name>[^\W\d]\w*)(?P<arguments>\(.*\))?\s*", re.DOTALL)


class Spec(NamedTuple):
    where: str
    name: str
    arguments: str = ""  # for a constructor, with their brackets


def parse_spec(spec: str) -> Spec:
    if spec in BUILT_IN:
        return Spec(f"impls.{spec}", "layer")
    if spec.startswith(FAULT_PREFIX):
        return Spec("harness.agreement.faults", spec.removeprefix(FAULT_PREFIX))
    if found := _SPEC.fullmatch(spec):
        return Spec(**found.groupdict(""))
    if is_file(spec):
        raise InputError(f"name the class or function too, as in {spec}:layer")
    forms = "FILE.py:NAME, NOTEBOOK.ipynb:NAME or package.module:NAME"
    raise InputError(f"unknown implementation {spec!r}: give {forms}, or {suggest(spec, BUILT_IN)}")


def split_spec(spec: str) -> tuple[str, str]:
    """The module or file, and the name in it."""
    where, name, _ = parse_spec(spec)
    return where, name


def is_file(where: str) -> bool:
    return where.endswith((".py", ".ipynb"))


def is_users(spec: str) -> bool:
    """Whether the layer is someone else's code, and not ours."""
    return ":" in spec and not spec.startswith(FAULT_PREFIX)


def object_name(spec: str) -> str | None:
    """What reports call a layer that was given as an object; None for any other."""
    where, _, name = spec.rpartition(":")
    return name if Path(where).name == OBJECT_FILE else None


def check_spec(spec: str) -> str:
    """The spec in its usual spelling. Refuses what is plainly wrong, importing nothing."""
    spec = spec.lower() if spec.lower() in BUILT_IN else os.path.expanduser(spec)
    where, name, arguments = parse_spec(spec)
    if is_file(where):
        require_file(where)
    if arguments and not _is_one_call(name + arguments):
        raise InputError(f"{name}{arguments} is not a call, such as {name}(7, 5, heads=3)")
    return spec


def require_file(file: str) -> None:
    if not Path(file).is_file():
        raise InputError(f"the layer file {file} does not exist")


def _is_one_call(text: str) -> bool:
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError:
        return False
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
