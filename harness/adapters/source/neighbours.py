"""The imports of a user's file. Their own modules become scripts too; libraries load as ever."""

import builtins
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from harness.adapters.source.scripts import Script
from harness.adapters.tracebacks import LIBRARY_FOLDERS

# Where each file must lie in a copy of a layer for its import to find it, such as utils/ops.py.
NAMES: dict[Path, str] = {}
OURS = {"gat_bench", "harness", "impls"}


class Project:
    """The files that one layer is made of. No two layers share a module."""

    def __init__(self, path: Path) -> None:
        self._scripts: dict[Path, Script] = {}
        self._versions: dict[Path, tuple[int, int]] = {}
        self._roots = [*_folders_above(path), Path.cwd()]
        self.main = self._script(path)

    def was_edited(self) -> bool:
        return any(_version(path) != version for path, version in self._versions.items())

    def _script(self, path: Path) -> Script:
        """Of a file, or of a folder that has no __init__.py."""
        if path not in self._scripts:
            self._versions[path] = _version(path)
            script = self._scripts[path] = Script(path, partial(self._import, path))
            vars(script.module)["__getattr__"] = partial(self._attribute, script)
        return self._scripts[path]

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
        package = _package(origin)
        path = None if _means_library(origin, name, level) else self._find(origin, name, level)
        if path is None:
            try:
                if level and not is_library(package.partition(".")[0]):
                    raise ImportError(f"its neighbour {'.' * level}{name} is missing")
                return builtins.__import__(
                    name, {"__package__": package}, {}, fromlist or (), level
                )
            except ModuleNotFoundError:
                self._roots += self._scripts[origin].extend_path()
                if (path := self._find(origin, name, level)) is None:
                    raise
        if not fromlist:  # `import a.b.c` binds the package a
            stem = path.parent if path.stem == "__init__" else path.with_suffix("")
            top = [stem, *stem.parents][name.count(".")]
            path = _module_at(top) or top
            NAMES.setdefault(path, path.relative_to(top.parent).as_posix())
        return self._script(path).module

    def _find(self, origin: Path, name: str, level: int) -> Path | None:
        if not level:
            return _first([*([] if _package(origin) else [origin.parent]), *self._roots], name)
        # A copy has the layer's file in one folder with all that was above it.
        folders = [origin.parents[level - 1], self._roots[0]]
        inside = Path(NAMES.get(origin, origin.name)).parents
        return _first(folders, name, inside[min(level, len(inside)) - 1])

    def _attribute(self, script: Script, name: str) -> Any:
        """What a file defines, or else a part of its package."""
        is_builtin = hasattr(builtins, name) and not script.binders(name)
        if not (name.startswith("__") or is_builtin):
            try:
                return script[name]
            except KeyError:
                init = script.path / "__init__.py" if script.path.is_dir() else script.path
                place = Path(NAMES.get(script.path, ""))
                place = place if script.path.is_dir() else place.parent
                if init.stem == "__init__" and (part := _first([init.parent], name, place)):
                    return self._script(part).module
        raise AttributeError(f"{script.path.name} does not define {name}")


def find_source(name: str) -> Path | None:
    """The file of an importable module, if it is the user's own. Imports nothing."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top in OURS or is_library(top):
        return None
    return _first([Path(entry) for entry in sys.path], name)


@cache
def is_library(top: str) -> bool:
    """Whether a top-level module is installed, in place or for editing."""
    if not top:
        return False
    libraries = [entry for entry in sys.path if LIBRARY_FOLDERS & set(Path(entry).parts)]
    found = PathFinder.find_spec(top, libraries)
    return bool(found and found.origin) or any(metadata.distributions(name=top, path=libraries))


def _means_library(origin: Path, name: str, level: int) -> bool:
    """As when a script is run, what lies beside it comes before what is installed."""
    package = _package(origin)
    top = (package if level else name).partition(".")[0]
    if top in sys.stdlib_module_names or top in OURS:
        return not level
    beside = None if package or level else _module_at(origin.parent / top)
    return is_library(top) and not (beside and beside.is_file())


def _folders_above(path: Path) -> Iterator[Path]:
    """Any of them may be where its project is run from. Shared folders are no project's."""
    shared = {Path.home(), Path(tempfile.gettempdir()), Path(path.anchor)}
    for folder in path.parents:
        if folder in shared and folder != path.parent:
            return
        yield folder
        if folder in shared or os.path.exists(folder / ".git"):
            return


def _package(path: Path) -> str:
    """The dotted name of the package that a file lies in, or nothing."""
    names: list[str] = []
    for folder in path.parents:
        if not os.path.isfile(folder / "__init__.py"):
            break
        names.insert(0, folder.name)
    return ".".join(names)


def _first(roots: list[Path], name: str, place: Path = Path()) -> Path | None:
    """A module under one of these, which a copy has at `place`. A bare folder is a last resort."""
    found = []
    for root in (Path(os.path.abspath(root)) for root in roots):
        itself = _module_at(root / "__init__") or root
        if path := _module_at(root.joinpath(*name.split("."))) if name else itself:
            found.append((path, root))
    if not found:
        return None
    path, root = min(found, key=lambda each: each[0].is_dir()) if name else found[0]
    NAMES.setdefault(path, (place / path.relative_to(root)).as_posix())
    return path


def _module_at(stem: Path) -> Path | None:
    for path in stem / "__init__.py", Path(f"{stem}.py"):
        if os.path.isfile(path):
            return path
    return stem if any(stem.glob("*.py")) or any(stem.glob("*/*.py")) else None


def _version(path: Path) -> tuple[int, int]:
    status = path.stat() if path.is_file() else None
    return (status.st_mtime_ns, status.st_size) if status else (0, 0)
