"""What commands print while they work: wrapped text, the time left, and how far runs are."""

import math
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
LOG_EVERY_SECONDS = 20  # where there is no terminal to draw a bar on
LOG_STATUS_SECONDS = 60  # likewise, for each run


class News(NamedTuple):
    """From a run that is under way."""

    title: str
    text: str
    is_status: bool  # it replaces the run's last status; an empty one says that the run has ended


_statuses: dict[str, str] = {}  # by title, under the progress bar
_logged_at: dict[str, float] = {}  # by title
_has_bar = threading.Event()


def say(text: str = "", indent: str = "") -> None:
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, 100)
        lines = textwrap.wrap(
            text, width - len(indent), break_long_words=False, break_on_hyphens=False
        )
        text = f"\n{indent}".join(lines)
    print(f"{indent}{text}\n", end="", flush=True)  # in one piece, since threads may say too


def show(news: News) -> None:
    title, text, is_status = news
    with suppress(BrokenPipeError):  # that nobody reads it is no fault of the run's
        if not is_status:
            say(f"{title}: {text}")
        elif not text:
            _statuses.pop(title, None)
            _logged_at.pop(title, None)
        elif _has_bar.is_set():
            _statuses[title] = text
        elif time.monotonic() - _logged_at.get(title, -math.inf) > LOG_STATUS_SECONDS:
            _logged_at[title] = time.monotonic()
            print(f"{title}: {text}\n", end="", file=sys.stderr, flush=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def progress(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    if total:
        yield from (_with_bar if sys.stderr.isatty() else _with_lines)(items, total, title)


def _with_bar(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    from rich import progress as bars
    from rich.console import Console
    from rich.text import Text

    class Bar(bars.Progress):
        def get_renderables(self) -> Iterator[Any]:
            yield from super().get_renderables()
            for run, status in _statuses.copy().items():
                yield Text(f"  {run}: {status}")

    columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn(), "left"
    bar = Bar(
        *columns,
        console=Console(stderr=True),
        speed_estimate_period=math.inf,  # an hour may pass between two runs' ends
        redirect_stdout=sys.stdout.isatty(),
    )
    _has_bar.set()
    try:
        with bar:
            yield from bar.track(items, total)
    finally:
        _has_bar.clear()


def _with_lines(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - shown > LOG_EVERY_SECONDS or done == total:
            left = (now - start) / done * (total - done)
            rest = f"about {duration(left)} left" if left else f"done in {duration(now - start)}"
            print(f"{title}: {done}/{total}, {rest}", file=sys.stderr, flush=True)
            shown = now
