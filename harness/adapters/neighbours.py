"""The imports of a user's file. Their own modules become scripts too; libraries load as ever."""

import ast
import builtins
import linecache
import os
import re
import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from harness.adapters.scripts import Script
from harness.adapters.tracebacks import LIBRARY_FOLDERS

ROOTS: list[Path] = []  # every folder that a module was found under, which starts its name
OURS = {"gat_bench", "harness", "impls"}
LEVELS_UP = 5  # how far above a file the root of its project may lie
DEPTH = 8  # of imports that lead to a class; they may form a circle


class Project:
    """The files that one layer is made of. No two layers share a module."""

    def __init__(self, path: Path) -> None:
        self._scripts: dict[Path, Script] = {}
        self._versions: dict[Path, tuple[int, int]] = {}
        self._folder = path.parent
        self._roots = [*path.parents[: LEVELS_UP + 1], Path.cwd()]
        self.main = self.script(path)

    def script(self, path: Path) -> Script:
        """Of a file, or of a folder that has no __init__.py."""
        if path not in self._scripts:
            self._versions[path] = _version(path)
            script = self._scripts[path] = Script(path, partial(self._import, path))
            vars(script.module)["__getattr__"] = partial(self._attribute, script)
        return self._scripts[path]

    def was_edited(self) -> bool:
        return any(_version(path) != version for path, version in self._versions.items())

    def may_be_function(self, name: str) -> bool:
        """Not if it is a class, nor if it is misspelt: neither is worth running the file for."""
        if self.main.binders(name) or self.main.binders("*"):
            return not self._is_class(self.main, name)
        words = re.findall(r"\w+", "".join(linecache.getlines(str(self.main.path))))
        return name in words  # a loop may define it

    def _is_class(self, script: Script, name: str, depth: int = 0) -> bool:
        """Whether a class statement defines the name, there or in the file that it comes from."""
        binders = script.binders(name)
        for statement in binders[:1] or script.binders("*"):
            for node in ast.walk(statement.node):
                if isinstance(node, ast.ClassDef) and node.name == name:
                    return True
                if isinstance(node, ast.ImportFrom) and node is statement.node and depth < DEPTH:
                    path = self.locate(script.path, node.module or "", node.level)
                    there = node.names[0].name if binders else name
                    if path and self._is_class(self.script(path), there, depth + 1):
                        return True
        return False

    def locate(self, origin: Path, name: str, level: int) -> Path | None:
        """The user's file that an import in `origin` means; None for a library, or for nothing."""
        if level:
            if is_library(_package(origin).partition(".")[0]):
                return None
            # A cluster's copy has the layer's file in one folder with all that was above it.
            return _first([origin.parents[level - 1], self._folder], name)
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top in OURS:
            return None
        if not _package(origin) and (beside := _first([origin.parent], name)) and beside.is_file():
            return beside  # as when a script is run, its neighbours come first
        return None if is_library(top) else _first([*self._roots, origin.parent], name)

    def _import(
        self,
        origin: Path,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        """Stands in for `__import__` in the file `origin`."""
        if not (path := self.locate(origin, name, level)):
            try:
                return _import_library(origin, name, fromlist, level)
            except ModuleNotFoundError:
                self._roots += self._scripts[origin].extend_path()
                if level or not (path := _first(self._roots, name)):
                    raise
        return self.script(path).module if fromlist else self._top(path, name)

    def _top(self, path: Path, name: str) -> Any:
        """What `import a.b.c` binds: the package a."""
        module = path.parent if path.stem == "__init__" else path.with_suffix("")
        top = [module, *module.parents][name.count(".")]
        return self.script(_module_at(top) or top).module

    def _attribute(self, script: Script, name: str) -> Any:
        if not name.startswith("__"):
            is_package = script.path.stem == "__init__" or script.path.is_dir()
            folder = script.path if script.path.is_dir() else script.path.parent
            part = _module_at(folder / name) if is_package else None
            if part and not script.binders(name):
                return self.script(part).module
            try:
                if script.binders(name) or not hasattr(builtins, name):
                    return script[name]
            except KeyError:
                if part:
                    return self.script(part).module
        raise AttributeError(f"{script.path.name} does not define {name}")


@cache
def is_library(top: str) -> bool:
    """Whether a top-level module is installed, in place or for editing."""
    if not top:
        return False
    libraries = [entry for entry in sys.path if LIBRARY_FOLDERS & set(Path(entry).parts)]
    found = PathFinder.find_spec(top, libraries)
    return bool(found and found.origin) or any(metadata.distributions(name=top, path=libraries))


def find_source(name: str) -> Path | None:
    """The file of an importable module, if it is the user's own. Imports nothing."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top in OURS or is_library(top):
        return None
    path = _first([Path(entry) for entry in sys.path], name)
    return path if path and path.is_file() else None


def _import_library(origin: Path, name: str, fromlist: Sequence[str] | None, level: int) -> Any:
    package = _package(origin)
    if level and not is_library(package.partition(".")[0]):
        raise ImportError(f"its neighbour {'.' * level}{name} is missing")
    return builtins.__import__(name, {"__package__": package}, None, fromlist or (), level)


def _package(path: Path) -> str:
    """The dotted name of the package that a file lies in, or nothing."""
    names: list[str] = []
    for folder in path.parents:
        if not (folder / "__init__.py").is_file():
            break
        names.insert(0, folder.name)
    return ".".join(names)


def _first(roots: list[Path], name: str) -> Path | None:
    """A module under one of these folders. As in Python, a bare folder is the last resort."""
    roots = [Path(os.path.abspath(root)) for root in roots]
    found = [(root, _module_at(root.joinpath(*name.split(".")))) for root in roots]
    if not name:
        found = [(roots[0], _module_at(roots[0] / "__init__") or roots[0])]
    modules = [(root, path) for root, path in found if path]
    if not modules:
        return None
    root, path = min(modules, key=lambda module: module[1].is_dir())
    if root not in ROOTS:
        ROOTS.append(root)
    return path


def _module_at(stem: Path) -> Path | None:
    for path in stem / "__init__.py", Path(f"{stem}.py"):
        if os.path.isfile(path):
            return path
    return stem if os.path.isdir(stem) and any(stem.glob("*.py")) else None


def _version(path: Path) -> tuple[int, int]:
    status = path.stat() if path.is_file() else None
    return (status.st_mtime_ns, status.st_size) if status else (0, 0)
