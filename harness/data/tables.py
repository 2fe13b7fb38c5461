"""Text tables as people save them, read row by row so that an error can name its line."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from harness.data.limits import check_limit
from harness.errors import InputError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines
Row = tuple[int, list[str]]  # a line number and its cells
csv.field_size_limit(1 << 24)


def fail(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def lines(path: Path) -> Iterator[str]:
    check_limit(path, "bytes", path.stat().st_size)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 ("CSV UTF-8")') from None


def read_table(path: Path, required: set[str]) -> tuple[list[str], Iterator[Row]]:
    """The header, in lower case, and the rows under it. The header is found by its names."""
    for skipped, line in enumerate(islice(lines(path), HEADER_WITHIN)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = [cell.strip().lower() for cell in cells]
            if required <= set(header):
                while not header[-1]:
                    header.pop()
                for name, count in Counter(header).items():
                    if name and count > 1:
                        raise fail(path, skipped + 1, f"the column {name!r} appears twice")
                return header, _rows(path, skipped + 1, separator, header)
    names = " and ".join(sorted(required))
    raise InputError(
        f"{path} has no header with the columns {names} in its first {HEADER_WITHIN} lines "
        "(separated by commas, semicolons or tabs, in UTF-8)"
    )


def _rows(path: Path, skip: int, separator: str, header: list[str]) -> Iterator[Row]:
    reader = csv.reader(islice(lines(path), skip, None), delimiter=separator, skipinitialspace=True)
    width, line = len(header), skip + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                if len(cells) < width:
                    cells += [""] * (width - len(cells))
                elif len(cells) > width and (extra := "".join(cells[width:]).strip()):
                    raise fail(path, line, f"{extra[:40]!r} lies past the header's {width} columns")
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise fail(path, line, str(error)) from None


class Numbers:
    """Collects rows of features, written with decimal points or decimal commas but not both."""

    _GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")

    def __init__(self, path: Path, names: list[str]) -> None:
        self.path, self.names = path, names
        self._values, self.lines = array("f"), array("q")
        self._first: dict[str, tuple[int, str]] = {}  # the first cell with each decimal mark
        self._comma_is_decimal = False

    def add(self, line: int, cells: list[str]) -> None:
        check_limit(self.path, "feature values", len(self._values) + len(cells))
        text = "".join(cells)
        for mark in ".,":
            if mark in text and mark not in self._first:
                self._first[mark] = line, next(cell for cell in cells if mark in cell)
        if "," in text and not self._comma_is_decimal:
            self._comma_is_decimal = any("," in c and not self._GROUPED.fullmatch(c) for c in cells)
        try:
            self._values.extend(map(_number if "," in text or "_" in text else float, cells))
        except ValueError:
            column = len(self._values) % len(self.names)  # the values before it were added
            cell = cells[column].strip()
            problem = f"is {cell[:40]!r}, not a number" if cell else "is missing"
            raise fail(self.path, line, f"the feature {self.names[column]!r} {problem}") from None
        self.lines.append(line)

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
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            problem = f"is {values[row, column]}, not a finite float32 number"
            raise fail(self.path, self.lines[row], f"the feature {self.names[column]!r} {problem}")
        return values


def _number(cell: str) -> float:
    if "_" in cell:  # Python alone would read 1_0 as ten
        raise ValueError(cell)
    return float(cell.replace(",", "."))
