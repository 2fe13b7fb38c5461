"""Inside a worker: which files a user's layer really loads, as Python's audit events tell."""

import os
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from harness.adapters.source.neighbours import NAMES
from harness.adapters.specs import is_file, is_users, split_spec
from harness.adapters.tracebacks import LIBRARY_FOLDERS
from harness.study.digests import OWN_FOLDERS, digest

_SYSTEM = (Path(sysconfig.get_path("stdlib")), Path("/proc"), Path("/sys"))
_IMPORTERS = ("<frozen importlib", "<frozen zipimport")
# These open a file on their caller's behalf. Other libraries read their own caches and settings.
_READERS = ("numpy", "pandas", "scipy", "torch.serialization")


class File(NamedTuple):
    name: str  # under the folder that it was imported from, so it may be stored
    path: Path
    digest: str


@dataclass
class Loaded:
    """What the process of a user's layer has loaded."""

    spec: str
    files: list[File]  # the user's own
    libraries: set[str]  # the installed packages, or single files, that those import
    modules: set[str]  # every top-level module
    roots: list[Path]  # where the names of files and libraries start
    remote: bool = False  # its paths are another machine's


class _Watch:
    def __init__(self, spec: str, copy: str | None) -> None:
        self.spec = spec
        where, _ = split_spec(spec)
        self.file, self.package = None, None
        if is_file(where):
            self.file = _absolute(Path(copy, Path(where).name) if copy else where)
        else:
            self.package = where.partition(".")[0]
        self.read: dict[Path, set[str]] = {}  # with the digest of each content that it had
        self.written: set[Path] = set()
        self.libraries: set[str] = set()

    def audit(self, event: str, arguments: tuple) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, caller = _absolute(arguments[0]), sys._getframe(1)
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
            elif caller.f_code.co_filename.startswith(_IMPORTERS):
                self._imported(path, caller)
            elif self._is_asked_by_user(caller, _READERS):
                self._note(path)
        elif event == "import" and arguments[1]:  # only a compiled extension comes with its file
            self._imported(_absolute(arguments[1]), sys._getframe(1))
        elif event == "ctypes.dlopen" and arguments[0]:
            self._note(_absolute(arguments[0]))

    def _imported(self, path: Path, caller: FrameType) -> None:
        source = path
        with suppress(ValueError):
            source = Path(source_from_cache(path))
        if self._is_users(source) and source != path:
            # Python trusts bytecode whose source has the same size and second, so it misses a
            # quick edit. When it cannot open the bytecode, it reads the source.
            raise FileNotFoundError(path)
        if self._is_users(source):
            self._note(source)
        elif (library := _library(source)) and self._is_asked_by_user(caller):
            self.libraries.add(library)

    def _is_users(self, path: Path) -> bool:
        if path == self.file:
            return True
        if any(map(path.is_relative_to, OWN_FOLDERS)):
            return False
        if library := _library(path):
            return library.partition(".")[0] == self.package
        return not any(map(path.is_relative_to, _SYSTEM))

    def _is_asked_by_user(self, frame: FrameType | None, through: tuple[str, ...] = ()) -> bool:
        while frame:
            # A notebook's code is named after its cell, so only its module knows the file.
            files = frame.f_code.co_filename, frame.f_globals.get("__file__")
            if any(isinstance(file, str) and _absolute(file) in self.read for file in files):
                return True
            module = str(frame.f_globals.get("__name__"))
            is_pythons = module.partition(".")[0] in sys.stdlib_module_names
            if not (is_pythons or module.startswith(through)):
                return False
            frame = frame.f_back
        return False

    def _note(self, path: Path) -> None:
        with suppress(OSError):
            if self._is_users(path) and path.is_file():
                self.read.setdefault(path, set()).add(digest(path))

    def loaded(self) -> Loaded:
        # A file that the layer wrote or removed is its scratch, and not its input.
        paths = [path for path in self.read.copy() if path not in self.written and path.exists()]
        names = _import_names(paths) | {p: NAMES[p] for p in paths if p in NAMES}
        roots = [self.file.parent] if self.file else []
        roots += [_absolute(entry) for entry in sys.path]
        roots += [path.parents[name.count("/")] for path, name in names.items()]
        if self.file:
            names[self.file] = self.file.name
        files = [
            File(names.get(path) or _short_name(path, roots), path, content)
            for path in paths
            for content in self.read[path]
        ]
        modules = {name.partition(".")[0] for name in sys.modules.copy()}
        return Loaded(self.spec, files, set(self.libraries), modules, list(dict.fromkeys(roots)))


def _absolute(path: str | bytes | Path) -> Path:
    return Path(os.path.abspath(os.fsdecode(path)))


def _library(path: Path) -> str | None:
    """The installed package or single module that a file is part of."""
    below = [n + 1 for n, part in enumerate(path.parts[:-1]) if part in LIBRARY_FOLDERS]
    return path.parts[below[-1]] if below else None


def _import_names(paths: list[Path]) -> dict[Path, str]:
    """Each module's file as its import spells it, such as package/ops.py, wherever it lies."""
    names = {}
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")  # without waking a lazy module
        if isinstance(file, str) and (path := _absolute(file)) in paths:
            *packages, last = name.split(".")
            if path.name == "__init__.py":
                packages.append(last)
            elif path.name.partition(".")[0] != last:
                continue
            if len(packages) < len(path.parents):
                names[path] = "/".join([*packages, path.name])
    return names


def _short_name(path: Path, roots: list[Path]) -> str:
    names = [path.relative_to(root).as_posix() for root in roots if path.is_relative_to(root)]
    return min(names, key=len, default=path.name)


_watch: _Watch | None = None


def watch(spec: str, copy: str | None = None) -> None:
    """Call this before the layer is loaded. A process has at most one user's layer."""
    global _watch
    if is_users(spec) and _watch is None:
        _watch = _Watch(spec, copy)
        sys.addaudithook(_watch.audit)


def so_far() -> list[Loaded]:
    return [_watch.loaded()] if _watch else []
