"""The largest graph accepted. Readers check as they go, before they allocate."""

from pathlib import Path

from harness.errors import InputError

Origin = Path | str  # what a message calls the user's data: a file, or words for an object

LIMITS = {
    "nodes": 5_000_000,
    "edges": 50_000_000,
    "feature values": 500_000_000,  # nodes × features, zeros included
    "classes": 10_000,
    "label values": 500_000_000,  # nodes × labels, in multi-label data
    "splits": 1_000,
    "mask values": 500_000_000,  # nodes × splits
    "bytes": 4_000_000_000,
}


def check_limit(origin: Origin, what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{origin} has {count:,} {what} or more; the limit is {LIMITS[what]:,}")
