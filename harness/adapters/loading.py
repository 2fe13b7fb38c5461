"""Importing the layer that a spec names."""

import importlib
import importlib.util
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.adapters.implementation import Implementation
from harness.adapters.specs import FAULT_PREFIX, split_spec
from harness.adapters.tracebacks import users_line
from harness.errors import InputError, describe, is_external, suggest
from impls import BUILT_IN, graphbolt

_layer_folders: list[Path] = []  # of the files that this process has loaded, in order

graphbolt.stand_in()  # a user's file may import DGL


def import_source(where: str) -> ModuleType:
    if not where.endswith(".py"):
        return importlib.import_module(where)
    path = Path(where).absolute()
    name = f"gat_layer_{path.stem}_{abs(hash(path)):x}"  # two files may share a name
    _import_from(path.parent)
    if name not in sys.modules:
        loader = SourceFileLoader(name, str(path))
        found = importlib.util.spec_from_loader(name, loader)
        assert found is not None
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            exec(compile(loader.get_data(str(path)), path, "exec"), vars(module))  # no bytecode
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _import_from(folder: Path) -> None:
    """As when a file there is run: its neighbours can be imported, and come first.

    A worker loads one user's layer, but a test suite may check several with like-named helpers.
    """
    if _layer_folders[-1:] == [folder]:
        return
    sys.path.insert(0, str(folder))
    if earlier := set(_layer_folders) - {folder}:
        for name, module in sys.modules.copy().items():
            top = name.partition(".")[0]
            file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            was_a_neighbour = any(
                file == other / f"{top}.py" or file.is_relative_to(other / top) for other in earlier
            )
            if was_a_neighbour and PathFinder.find_spec(top, [str(folder)]):
                del sys.modules[name]
    _layer_folders.append(folder)


def load_layer(spec: str, copy: str | None = None) -> Implementation:
    """`copy` is a folder that holds the layer's files, in place of where `spec` says they are."""
    where, function = split_spec(spec)
    if copy and where.endswith(".py"):
        where = str(Path(copy, Path(where).name))
    elif copy and copy not in sys.path:
        sys.path.insert(0, copy)
    try:
        module = import_source(where)
    except (Exception, SystemExit) as error:
        if is_external(error):
            raise
        if spec in BUILT_IN:
            raise InputError(describe(error).partition(": ")[2]) from None
        raise InputError(
            f"{where} cannot be loaded: {describe(error)}{users_line(error)}"
        ) from None
    members = module.FAULTS if spec.startswith(FAULT_PREFIX) else vars(module)
    layer: Any = members.get(function)
    if not callable(layer):
        names = [name for name, value in members.items() if callable(value) and name[0] != "_"]
        raise InputError(f"{where} has no function {function!r}; {suggest(function, names)}")
    return Implementation.of(layer, built_in=spec in BUILT_IN)
