"""What a cell of text means: a number, a truth value, or that a value is missing."""

import re
from array import array
from collections.abc import Collection
from pathlib import Path

import numpy as np

from harness.data.limits import check_limit
from harness.data.parsing.tables import fail

# In lower case: how programs and people write that there is no value.
NEVER_A_NAME = {"", "#n/a", "#nv", "<na>", "\\n"}
MAYBE_A_NAME = {"na", "n/a", "n.a.", "nan", "null", "?", "-", "--", ".", "\u2013", "\u2014"}
MISSING = NEVER_A_NAME | MAYBE_A_NAME | {"none", "missing"}
TRUTH = {"true": 1.0, "false": 0.0}


class Numbers:
    """Collects rows of features, written with decimal points or decimal commas but not both."""

    _GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")

    def __init__(
        self, path: Path, names: list[str], optional: Collection[int] = (), separator: str = ""
    ) -> None:
        """In an `optional` column, a missing value is 0."""
        self.path, self.names, self._optional = path, names, optional
        self._values, self.lines = array("f"), array("q")
        self._first: dict[str, tuple[int, str]] = {}  # the first cell with each decimal mark
        # The marks that may group thousands, until a cell shows otherwise. Spreadsheets that
        # group with points save with semicolons.
        self._doubtful = {",", "."} if separator == ";" else {","}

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
            if mark in self._doubtful and mark in text and self._is_decimal(mark, cells):
                self._doubtful.remove(mark)
        try:
            self._values.extend(map(number if "," in text or "_" in text else float, cells))
        except ValueError:  # the values before it were added
            for column in range(len(self._values) - start, len(cells)):
                self._values.append(self._truth_or_number(line, column, cells[column].strip()))
        self.lines.append(line)

    def _is_decimal(self, mark: str, cells: list[str]) -> bool:
        return any(mark in cell and not self._GROUPED.fullmatch(cell) for cell in cells)

    def _truth_or_number(self, line: int, column: int, cell: str) -> float:
        try:
            return TRUTH[cell.lower()] if cell.lower() in TRUTH else number(cell)
        except ValueError:
            problem = f"is {cell[:40]!r}, not a number" if cell else "is missing"
            raise fail(self.path, line, f"the feature {self.names[column]!r} {problem}") from None

    def finish(self) -> np.ndarray:
        if len(self._first) == 2:
            (line, cell), (other_line, other) = self._first[","], self._first["."]
            problem = f"{cell!r} has a comma but {other!r} on line {other_line} has a point"
            raise fail(self.path, line, f"{problem}; use one decimal mark and no grouping")
        for mark, (line, cell) in self._first.items():
            if mark in self._doubtful:
                problem = f"the {mark!r} in {cell!r} could mark decimals or thousands"
                fix = "save with commas between cells, decimal points and no grouping"
                raise fail(self.path, line, f"{problem}; {fix}")
        values = np.frombuffer(self._values, np.float32).reshape(len(self.lines), len(self.names))
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            problem = f"is {values[row, column]}, not a finite float32 number"
            raise fail(self.path, self.lines[row], f"the feature {self.names[column]!r} {problem}")
        return values


def number(cell: str) -> float:
    if "_" in cell:  # Python alone would read 1_0 as ten
        raise ValueError(cell)
    return float(cell.replace(",", ".").replace("\u2212", "-"))  # some locales write a true minus


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return cell.strip().lower() in TRUTH
    return True
