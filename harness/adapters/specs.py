"""A spec names a layer: a built-in name, `FILE.py:FUNCTION` or `package.module:FUNCTION`."""

import os
from pathlib import Path

from harness.errors import InputError, suggest
from impls import BUILT_IN

FAULT_PREFIX = "fault:"


def split_spec(spec: str) -> tuple[str, str]:
    """The module or file, and the function."""
    if spec in BUILT_IN:
        return f"impls.{spec}", "layer"
    if spec.startswith(FAULT_PREFIX):
        return "harness.agreement.faults", spec.removeprefix(FAULT_PREFIX)
    where, _, function = spec.rpartition(":")
    if not where or not function.isidentifier():
        if spec.endswith(".py"):
            raise InputError(f"name the function too, as in {spec}:layer")
        forms = "FILE.py:FUNCTION or package.module:FUNCTION"
        raise InputError(
            f"unknown implementation {spec!r}: give {forms}, or {suggest(spec, BUILT_IN)}"
        )
    return where, function


def is_users(spec: str) -> bool:
    """Whether the layer is someone else's code, and not ours."""
    return ":" in spec and not spec.startswith(FAULT_PREFIX)


def check_spec(spec: str) -> str:
    """The spec in its usual spelling. Refuses what is plainly wrong, importing nothing."""
    spec = spec.lower() if spec.lower() in BUILT_IN else os.path.expanduser(spec)
    where, _ = split_spec(spec)
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"the layer file {where} does not exist")
    return spec
