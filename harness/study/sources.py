"""What a user's layer was seen to load: whether it has changed, and what a cluster needs of it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from harness.adapters.specs import is_file
from harness.study.digests import OWN_FOLDERS, digest
from harness.study.loading import Loaded
from harness.study.paths import legible
from harness.study.records import Stamp

UNKNOWN = "unknown"  # the digest of a file that cannot be found again; it equals no other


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


class Sources:
    """A user's layer as inspection saw it. A job may load more, which its record's stamp lists."""

    def __init__(self, inspected: Loaded) -> None:
        self.inspected, self._installed = inspected, Installed()
        self.contents = sorted((file.name, file.digest) for file in inspected.files)
        self.contents += _variables_named(inspected)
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
                    stamp.files[legible(name)] = content if findable and unique else UNKNOWN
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


def _variables_named(inspected: Loaded) -> list[tuple[str, str]]:
    """The environment variables that the layer's code has in quotes: each may be a switch."""
    code = b"".join(file.path.read_bytes() for file in inspected.files if is_file(file.path.name))
    # In a notebook's JSON, a backslash comes before each double quote.
    quoted = {name.decode() for name in re.findall(rb"""["'](\w+)\\?["']""", code)}
    return [(f"${name}", os.environ[name]) for name in sorted(quoted & os.environ.keys())]


def _neighbours_named(package: Path, folder: Path, source: bytes) -> Iterator[tuple[str, Path]]:
    """The modules and packages in `folder` that an import line of `source` names."""
    lines = b" ".join(line for line in source.splitlines() if b"import" in line)
    for word in sorted({found.decode() for found in re.findall(rb"\w{1,99}", lines)}):
        if folder / word not in OWN_FOLDERS:
            for path in [*folder.glob(f"{word}.py"), *(folder / word).rglob("*.py")]:
                yield (package / path.relative_to(folder)).as_posix(), path
