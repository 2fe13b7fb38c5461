"""From a name, `FILE.py:FUNCTION` or `package.module:FUNCTION` to an implementation."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError, describe, suggest
from impls import BUILT_IN

FAULT_PREFIX = "fault:"
SHORTCUTS = {"sparse_features", "target_rows", "replay"}


@dataclass(frozen=True)
class Implementation:
    layer: Callable[..., Any]
    supports: frozenset[str] = frozenset()

    @classmethod
    def of(cls, layer: Callable[..., Any]) -> "Implementation":
        from impls.contract import CAPABILITIES

        declared = getattr(layer, "supports", ())
        supports = frozenset([declared] if isinstance(declared, str) else declared)
        for name in sorted(supports - CAPABILITIES.keys()):
            raise InputError(f"the layer declares {name!r}; {suggest(name, CAPABILITIES)}")
        return cls(layer, supports)

    def stock(self) -> "Implementation":
        """The layer as its users run it: its textbook form, whole graph, dense features."""
        layer = getattr(self.layer, "stock", self.layer)
        return Implementation(layer, self.supports - SHORTCUTS)


def split_spec(spec: str) -> tuple[str, str]:
    """The module or file, and the function. Refuses what is plainly wrong, importing nothing."""
    if spec in BUILT_IN:
        return f"impls.{spec}", "layer"
    if spec.startswith(FAULT_PREFIX):
        return "harness.agreement.faults", spec.removeprefix(FAULT_PREFIX).replace("-", "_")
    where, _, function = spec.rpartition(":")
    if not where or not function.isidentifier():
        if spec.endswith(".py"):
            raise InputError(f"name the function too, as in {spec}:layer")
        forms = "FILE.py:FUNCTION or package.module:FUNCTION"
        raise InputError(f"unknown implementation {spec!r}: give {forms}, or {suggest(spec, BUILT_IN)}")
    if where.endswith(".py") and not Path(where).is_file():
        raise InputError(f"the layer file {where} does not exist")
    return where, function


def import_source(where: str) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    path = Path(where).resolve()
    name = f"gat_layer_{path.stem}_{abs(hash(path)):x}"  # two files may share a name
    if name not in sys.modules:
        sys.path.insert(0, str(path.parent))  # as when it is run: its neighbours can be imported
        found = importlib.util.spec_from_file_location(name, path)
        assert found is not None
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def load_layer(spec: str) -> Implementation:
    where, function = split_spec(spec)
    try:
        module = import_source(where)
    except (Exception, SystemExit) as error:
        if spec in BUILT_IN:
            raise InputError(describe(error).partition(": ")[2]) from None
        raise InputError(f"{where} cannot be loaded: {describe(error)}{users_line(error)}") from None
    layer = getattr(module, function, None)
    if not callable(layer):
        names = [name for name, value in vars(module).items() if callable(value) and name[0] != "_"]
        raise InputError(f"{where} has no function {function!r}; {suggest(function, names)}")
    return Implementation.of(layer)


def is_users_file(filename: str) -> bool:
    """Neither a library, nor Python's own, nor part of the harness."""
    path = Path(filename)
    foreign = (Path(traceback.__file__).parent, Path(__file__).parent)
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return path.is_file() and not installed and not any(map(path.is_relative_to, foreign))


def users_line(error: BaseException) -> str:
    """Where the user's own code last was when `error` arose, as words to append."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
    if not frames:
        return ""
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno}: {frames[-1].line})"
