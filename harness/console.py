"""What commands print while they work: wrapped text, and progress with the time left."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
LOG_EVERY_SECONDS = 20  # where there is no terminal to draw a bar on


def say(text: str = "", indent: str = "") -> None:
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        lines = textwrap.wrap(
            text, width - len(indent), break_long_words=False, break_on_hyphens=False
        )
        text = f"\n{indent}".join(lines)
    print(indent + text, flush=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def progress(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    if not total:
        return
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        columns = (
            title,
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            "left",
        )
        with bars.Progress(
            *columns, console=Console(stderr=True), speed_estimate_period=600
        ) as bar:
            yield from bar.track(items, total)
        return
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - shown > LOG_EVERY_SECONDS or done == total:
            left = (now - start) / done * (total - done)
            rest = f"about {duration(left)} left" if left else f"done in {duration(now - start)}"
            print(f"{title}: {done}/{total}, {rest}", file=sys.stderr, flush=True)
            shown = now
