"""The largest graph accepted. Readers check as they go, before they allocate."""

from pathlib import Path

from harness.errors import InputError

LIMITS = {
    "nodes": 5_000_000,
    "edges": 50_000_000,
    "feature values": 500_000_000,
    "classes": 10_000,
    "bytes": 4_000_000_000,
}


def check_limit(path: Path, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{path} has {count:,} {what} or more; the limit is {LIMITS[what]:,}")
