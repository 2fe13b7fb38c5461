"""Text tables as people save them, read row by row so that an error can name its line."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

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


@dataclass
class Table:
    path: Path
    separator: str
    header: list[str]  # in lower case; "" for a column with no name
    above: list[str]  # the lines before the header

    def rows(self, is_row: Callable[[list[str]], bool]) -> Iterator[Row]:
        """The rows under the header, each with a cell for every column.

        `is_row` recognises data in a line's cells, so that none is lost as a title or in quotes.
        """
        for line, text in enumerate(self.above, 1):
            if is_row(self._padded(_cells(text, self.separator))):
                raise fail(self.path, line, "this row of data lies above the header")

        ended = False

        def note_the_end() -> Iterator[str]:
            nonlocal ended
            ended = True
            yield from ()

        skip, width = len(self.above) + 1, len(self.header)
        source = chain(islice(lines(self.path), skip, None), note_the_end())
        reader = csv.reader(source, delimiter=self.separator, skipinitialspace=True)
        line = skip + 1
        try:
            for cells in reader:
                last_line = skip + reader.line_num
                if ended:  # the reader looks past a row's line only from inside quotes
                    raise fail(self.path, line, "a quote opens in this row and never closes")
                if last_line > line and any(map(is_row, self._later_lines(cells))):
                    problem = f"a quote opens in this row and closes only on line {last_line}"
                    raise fail(self.path, line, f"{problem}, so it would hide other rows")
                if "".join(cells).strip():
                    yield line, cells if len(cells) == width else self._fitted(line, cells)
                line = last_line + 1
        except csv.Error as error:
            raise fail(self.path, line, f"{error}; is a quote left open?") from None

    def quoted(self, column: int, wanted: set[int]) -> set[int]:
        """Which of these lines have that column's cell in quotes. The csv module does not say."""
        found = set()
        for line, text in enumerate(islice(lines(self.path), max(wanted)), 1):
            if line in wanted:
                cell = self._padded(_cells(text, self.separator))[column]
                emptied = text.replace('"' + cell.replace('"', '""') + '"', '""')
                if not self._padded(_cells(emptied, self.separator))[column]:
                    found.add(line)
        return found

    def unused_titles(self) -> list[str]:
        titles = [text for text in self.above if text.strip(f"{SEPARATORS} \r\n")]
        return [f"the text above the header of {self.path.name}"] if titles else []

    def describe(self, column: int) -> str:
        name = self.header[column]
        what = f"column {name[:40]!r}" if name else f"unnamed column {column + 1}"
        return f"the {what} of {self.path.name}"

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if extra := "".join(cells[width:]).strip():
            problem = f"{extra[:40]!r} lies past the header's {width} columns"
            raise fail(self.path, line, f"{problem}; name every column, row names too")
        return self._padded(cells)

    def _padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (len(self.header) - len(cells))

    def _later_lines(self, cells: list[str]) -> Iterator[list[str]]:
        """A row of several lines as it would read with no quotes, from its second line on."""
        for text in self.separator.join(cells).replace('"', "").splitlines()[1:]:
            yield self._padded(text.split(self.separator))


def read_table(path: Path, required: set[str], meaning: Callable[[str], str] = str) -> Table:
    """The header is found by its names, or by what `meaning` takes them for."""
    # Spaces come last, or a title such as "source and target" would pass for the header.
    for separators in (SEPARATORS, " "):
        above: list[str] = []
        for text in islice(lines(path), HEADER_WITHIN):
            for separator in separators:
                header = [cell.strip().lower() for cell in _cells(text, separator)]
                if required <= set(map(meaning, header)):
                    return _table(path, separator, header, above)
            above.append(text)
    names = " and ".join(sorted(required))
    raise InputError(
        f"{path} has no header with the columns {names} in its first {HEADER_WITHIN} lines "
        "(separated by commas, semicolons, tabs or spaces, in UTF-8)"
    )


def _table(path: Path, separator: str, header: list[str], above: list[str]) -> Table:
    while not header[-1]:
        header.pop()
    for name, count in Counter(header).items():
        if name and count > 1:
            raise fail(path, len(above) + 1, f"the column {name!r} appears twice")
    # R's write.table quotes the header and the row names, and has no header cell for the latter.
    top = list(islice(lines(path), len(above), len(above) + 2))
    if all(text.startswith('"') for text in top):
        first_row = _cells(top[-1], separator)
        if len(first_row) == len(header) + 1 and first_row[-1].strip():
            header = ["", *header]
    return Table(path, separator, header, above)


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):  # a cell of many megabytes, as under the wrong separator
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return []
