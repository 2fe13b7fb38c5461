"""Short digests of values, of files, and of our own code."""

import hashlib
import json
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).absolute().parents[2]
OWN_FOLDERS = (PROJECT / "harness", PROJECT / "impls")


def short_hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def subject_digest(kind: str, fingerprint: str, labels: Iterable[str], files: Iterable[str]) -> str:
    """Of what a study is about: its data, and its recipes' labels and files."""
    paths = {os.path.normpath(file) for file in files}
    return short_hash([kind, fingerprint, sorted(set(labels)), sorted(paths)])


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
