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

from harness.study.sources import PROJECT

LIBRARIES = ("torch", "torch-geometric", "dgl", "numba", "numpy", "scipy")
CGROUP = Path("/sys/fs/cgroup")  # a container's limits, which psutil does not see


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
    with suppress(OSError, ValueError):
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        count = min(count, -(-quota // period))
    return count


def free_memory() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError, KeyError):
        used = dict(line.split() for line in (CGROUP / "memory.stat").read_text().splitlines())
        free = min(free, int((CGROUP / "memory.max").read_text()) - int(used["anon"]))
    return free


def workers_that_fit(bytes_each: int) -> int:
    return max(1, min(cores(), int(0.8 * free_memory() / bytes_each)))
