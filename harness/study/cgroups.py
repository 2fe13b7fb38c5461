"""The limits that a container or Slurm puts on this process, which psutil does not see."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def core_limits() -> Iterator[int]:
    for group in _groups("cpu"):
        # Version 2 has both numbers in one file, and version 1 a file for each.
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((group / f).read_text() for f in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)


def memory_left() -> Iterator[int]:
    """Under each limit, in bytes. Cached files do not count as used, since they give way."""
    for group in _groups("memory"):
        for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                yield int((group / file).read_text()) - _used(group)


def _used(group: Path) -> int:
    with suppress(OSError):
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return int(counts.get("anon") or counts.get("total_rss") or 0)  # version 2, version 1
    return 0


def _groups(controller: str) -> Iterator[Path]:
    """This process's group and all above it, since the limits of each apply.

    A container may see its own group at the top, and then the folders below do not exist.
    """
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = MOUNT / controller if controllers else MOUNT
                own = Path(path.lstrip("/"))
                yield from (top / group for group in (own, *own.parents))
