"""What a cell of text means: a number, a truth value, or that a value is missing."""

import re
from array import array
from collections.abc import Collection
from pathlib import Path

import numpy as np

from harness.data.limits import check_limit
from harness.data.tables import fail

# In lower case: how programs and people write that there is no value.
NEVER_A_NAME = {"", "#n/a", "#nv", "<na>", "\\n"}
MAYBE_A_NAME = {"na", "n/a", "n.a.", "nan", "null", "?", "-", "--", ".", "\u2013", "\u2014"}
MISSING = NEVER_A_NAME | MAYBE_A_NAME | {"none", "missing"}
TRUTH = {"true": 1.0, "false": 0.0}


class Numbers:
    """Collects rows of features, written with decimal points or decimal commas but not both."""

    _GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")

    def __init__(self, path: Path, names: list[str], optional: Collection[int] = ()) -> None:
        """In an `optional` column, a missing value is 0."""
        self.path, self.names, self._optional = path, names, optional
        self._values, self.lines = array("f"), array("q")
        self._first: dict[str, tuple[int, str]] = {}  # the first cell with each decimal mark
        self._comma_is_decimal = False

    def add(self, line: int, cells: list[str]) -> None:
        start = len(self._values)
        check_limit(self.path, "feature values", start + len(cells))
        for column in self._optional:
            if cells[column].strip().lower() in MISSING:
                cells[column] = "0"
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self._first:
                self._first[mark] = line, next(cell for cell in cells if mark in cell)
        if "," in text and not self._comma_is_decimal:
            self._comma_is_decimal = any("," in c and not self._GROUPED.fullmatch(c) for c in cells)
        try:
            self._values.extend(map(number if "," in text or "_" in text else float, cells))
        except ValueError:  # the values before it were added
            for column in range(len(self._values) - start, len(cells)):
                self._values.append(self._truth_or_number(line, column, cells[column].strip()))
        self.lines.append(line)

    def _truth_or_number(self, line: int, column: int, cell: str) -> float:
        try:
            return TRUTH[cell.lower()] if cell.lower() in TRUTH else number(cell)
        except ValueError:
            problem = f"is {cell[:40]!r}, not a number" if cell else "is missing"
            raise fail(self.path, line, f"the feature {self.names[column]!r} {problem}") from None

    def finish(self) -> np.ndarray:
        if "," in self._first:
            line, cell = self._first[","]
            if "." in self._first:
                other_line, other = self._first["."]
                problem = f"{cell!r} has a comma but {other!r} on line {other_line} has a point"
                raise fail(self.path, line, f"{problem}; use one decimal mark and no grouping")
            if not self._comma_is_decimal:
                problem = f"the comma in {cell!r} could mark decimals or thousands"
                raise fail(self.path, line, f"{problem}; use a decimal point and no grouping")
        values = np.frombuffer(self._values, np.float32).reshape(-1, len(self.names))
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            problem = f"is {values[row, column]}, not a finite float32 number"
            raise fail(self.path, self.lines[row], f"the feature {self.names[column]!r} {problem}")
        return values


def number(cell: str) -> float:
    if "_" in cell:  # Python alone would read 1_0 as ten
        raise ValueError(cell)
    return float(cell.replace(",", "."))


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return cell.strip().lower() in TRUTH
    return True
