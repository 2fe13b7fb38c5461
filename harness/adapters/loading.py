"""Loading a spec's layer: a function with its whole file, a class with what it needs."""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.adapters.implementation import Implementation
from harness.adapters.source.neighbours import Project, find_source
from harness.adapters.source.scripts import Script
from harness.adapters.specs import FAULT_PREFIX, OBJECT_FILE, is_file, is_users, parse_spec
from harness.adapters.tracebacks import users_line
from harness.errors import InputError, describe, is_external, suggest
from impls import BUILT_IN, graphbolt

_layer_folders: list[Path] = []  # of the files that this process has loaded, in order
_projects: dict[Path, Project] = {}
_classes: dict[tuple[int, str], Implementation] = {}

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
    where, name, arguments = parse_spec(spec)
    if copy and is_file(where):
        where = str(Path(copy, Path(where).name))
    elif copy and copy not in sys.path:
        sys.path.insert(0, copy)
    project = _project(where) if is_users(spec) else None
    may_run_whole = not (arguments or where.endswith(".ipynb"))
    if project and not (may_run_whole and project.main.is_function_or_instance(name)):
        return _from_project(project, name, arguments)
    return _implementation(_from_module(spec, where, name), arguments, spec in BUILT_IN)


def _project(where: str) -> Project | None:
    """None for a library's module."""
    path = Path(os.path.abspath(where)) if is_file(where) else find_source(where)
    if path is None or path.name == OBJECT_FILE or not path.is_file():
        return None
    if path not in _projects or _projects[path].was_edited():
        _projects[path] = Project(path)
    return _projects[path]


def _from_project(project: Project, name: str, arguments: str) -> Implementation:
    """Only what the name needs is run."""
    script = project.main
    if not hasattr(script.module, name):
        names = {name for statement in script.statements for name in statement.binds}
        raise _not_found(script.path.name, name, sorted(names))
    return _implementation(getattr(script.module, name), arguments, names=script)


def _from_module(spec: str, where: str, name: str) -> Any:
    """The whole module is run."""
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
    if not callable(members.get(name)):
        raise _not_found(where, name, [name for name, value in members.items() if callable(value)])
    return members[name]


def _not_found(where: str, name: str, names: list[str]) -> InputError:
    hint = suggest(name, [each for each in names if each[0] != "_"])
    return InputError(f"{where} has no class or function {name!r}; {hint}")


def _implementation(
    layer: Any, arguments: str, built_in: bool = False, names: Script | None = None
) -> Implementation:
    """Finding out how a class is built takes a moment, so a process does it once."""
    key = id(layer), arguments  # what is kept holds the layer, so no other gets its id
    if key in _classes:
        return _classes[key]
    if arguments:
        impl = Implementation.of_class(layer, arguments, names)
    else:
        impl = Implementation.of(layer, built_in)
    if impl.module_class:
        _classes[key] = impl
    return impl
