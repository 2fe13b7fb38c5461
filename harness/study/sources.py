"""The code behind a result: ours, and what a user's layer was seen to load."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from harness.study.records import Stamp

PROJECT = Path(__file__).absolute().parents[2]
OWN_FOLDERS = (PROJECT / "harness", PROJECT / "impls")
UNKNOWN = "unknown"  # the digest of a file that cannot be found again; it equals no other


def short_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def digest(path: Path) -> str:
    """Of a file, or of the Python files in a folder."""
    if path.is_dir():
        return _digest_of_all(path, path.rglob("*.py"))
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=10_000)
def _file_digest(path: Path, *version: int) -> str:
    content = path.read_bytes()
    if path.suffix == ".py":  # git may check it out with either line end
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:16]


def _digest_of_all(root: Path, paths: Iterable[Path]) -> str:
    return short_hash({p.relative_to(root).as_posix(): digest(p) for p in paths if p.is_file()})


def own_code() -> str:
    """A digest of all our code but the reports', which compute no record."""
    paths = (path for folder in OWN_FOLDERS for path in folder.rglob("*.py"))
    reporting = PROJECT / "harness" / "reporting"
    return _digest_of_all(PROJECT, (path for path in paths if not path.is_relative_to(reporting)))


def version(distribution: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return "missing"


class Installed:
    """The versions of distributions, each as it was when first asked for."""

    def __init__(self) -> None:
        self.version = cache(version)
        self._providers = metadata.packages_distributions()

    def behind(self, modules: Iterable[str]) -> dict[str, str]:
        """Of those that provide these top-level modules."""
        names = {name for module in modules for name in self._providers.get(module, []) if name}
        return {name: self.version(name) for name in sorted(names)}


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


class Sources:
    """A user's layer as inspection saw it. A job may load more, which its record's stamp lists."""

    def __init__(self, inspected: Loaded) -> None:
        self.inspected, self._installed = inspected, Installed()
        self.contents = sorted((file.name, file.digest) for file in inspected.files)
        self.versions = self._installed.behind(
            name.partition(".")[0] for name in inspected.libraries
        )
        self._current = cache(self._digest_now)

    def were_edited(self, loaded: Loaded) -> bool:
        before = {file.path: file.digest for file in self.inspected.files}
        return any(before.get(file.path, file.digest) != file.digest for file in loaded.files)

    def stamp(self, loads: list[Loaded]) -> Stamp:
        stamp = Stamp()
        for loaded in loads:
            stamp.versions |= self._installed.behind(loaded.modules)
            stamp.files |= {name: self._current(name) for name in sorted(loaded.libraries)}
            for name, path, content in loaded.files:
                if (name, content) not in self.contents:
                    findable = loaded.remote or self._find(name) == path
                    unique = stamp.files.get(name, content) == content
                    stamp.files[name] = content if findable and unique else UNKNOWN
        return stamp

    def match(self, stamp: Stamp) -> bool:
        versions = {name: self._installed.version(name) for name in stamp.versions}
        files = {name: self._current(name) for name in stamp.files}
        return stamp == Stamp(files=files, versions=versions) and UNKNOWN not in files.values()

    def _find(self, name: str) -> Path | None:
        return next((root / name for root in self.inspected.roots if (root / name).exists()), None)

    def _digest_now(self, name: str) -> str:
        path = self._find(name)
        return digest(path) if path else UNKNOWN

    def to_send(self) -> dict[str, bytes]:
        """For a machine that lacks the layer: its files, and the modules that they may yet load."""
        waiting = [(file.name, file.path) for file in self.inspected.files]
        sent: dict[str, bytes] = {}
        while waiting:
            name, path = waiting.pop(0)
            if name not in sent:
                sent[name] = path.read_bytes()
                if path.suffix == ".py":
                    waiting += _neighbours_named(Path(name).parent, path.parent, sent[name])
        return sent


def _neighbours_named(package: Path, folder: Path, source: bytes) -> Iterator[tuple[str, Path]]:
    """The modules and packages in `folder` that an import line of `source` names."""
    lines = b" ".join(line for line in source.splitlines() if b"import" in line)
    for word in sorted({found.decode() for found in re.findall(rb"\w{1,99}", lines)}):
        if folder / word not in OWN_FOLDERS:
            for path in [*folder.glob(f"{word}.py"), *(folder / word).rglob("*.py")]:
                yield (package / path.relative_to(folder)).as_posix(), path
