"""This machine and its software: what records say about them, and how many workers fit."""

import hashlib
import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import psutil

from harness.study import cgroups
from harness.study.digests import PROJECT

LIBRARIES = ("torch", "torch-geometric", "dgl", "numba", "numpy", "scipy")


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


@cache
def cpu() -> str:
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return platform.processor() or platform.machine()


def identity() -> str:
    return hashlib.sha256(f"{platform.node()} {cpu()} {os.cpu_count()}".encode()).hexdigest()[:8]


@cache
def commit() -> str:
    """The harness's own commit, if it runs from a checkout."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(PROJECT), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    if (PROJECT / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            edited = git("status", "--porcelain", "harness", "impls")
            return git("rev-parse", "--short=12", "HEAD") + ("+edits" if edited else "")
    return ""


def cores() -> int:
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min([count, *cgroups.core_limits()])


def free_memory() -> int:
    return min([psutil.virtual_memory().available, *cgroups.memory_left()])


def workers_that_fit(bytes_each: int) -> int:
    """By memory alone."""
    return max(1, int(0.8 * free_memory() / bytes_each))
