"""Markdown that reads well unrendered too, and in which users' text stays text."""

import math
import re
from collections.abc import Iterable, Sequence

from harness.reporting.statistics import Estimate

Rows = list[list[object]]  # a table, under its header
MOST_LISTED, LONGEST_NAME = 12, 40

# Punctuation that can be markup, an _ at a word's edge, and what would make a link of an address.
_MARKUP = re.compile(r"[\\`*\[\]>|$~&#@]|<(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)|(?<=www)\.")


class Bold(str):
    """A cell of a table that stands out."""


def text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))


def fenced(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}\n{command}\n{fence}"


def table(rows: Iterable[Sequence[object]], escape: bool = True) -> str:
    cells = [[_cell(cell) if escape else str(cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _cell(value: object) -> str:
    return f"**{text(value)}**" if isinstance(value, Bold) else text(value)


def without_empty_columns(rows: Rows) -> Rows:
    kept = [n for n in range(len(rows[0])) if any(row[n] != "" for row in rows[1:])]
    return [[row[n] for n in kept] for row in rows]


def listing(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def few(items: Sequence[str]) -> str:
    """A listing of the first, if there are many."""
    if len(items) > MOST_LISTED:
        items = [*items[: MOST_LISTED - 1], f"{len(items) - MOST_LISTED + 1:,} more"]
    return listing(items)


def quoted(name: str) -> str:
    """A name from a user's data."""
    return f"'{shortened(name, LONGEST_NAME)}'"


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - 3]}..."


def figures(value: float) -> str:
    """Three significant figures, without an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0}f}"


def seconds(value: float) -> str:
    return f"{figures(value)} s" if value >= 1 else f"{figures(value * 1000)} ms"


def megabytes(count: int | None) -> str:
    if count is None:
        return ""
    return "< 1 MB" if count < 1e6 else f"{count / 1e6:,.0f} MB"


def difference(estimate: Estimate) -> str:
    if math.isnan(estimate.low):
        return f"{estimate.value:+z.2f}"
    return f"{estimate.value:+z.2f} ({estimate.low:+.2f} to {estimate.high:+.2f})"


def ratio(estimate: Estimate) -> str:
    interval = (
        ""
        if math.isnan(estimate.low)
        else f" ({figures(estimate.low)} to {figures(estimate.high)})"
    )
    return f"{figures(estimate.value)}×{interval}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
