"""What pandas, R and spreadsheets add to a table that is not data: row numbers and totals."""

import re

import numpy as np

from harness.data.parsing.cells import MISSING

ENOUGH_ROWS = 10  # to tell counting from chance
NO_NAME = re.compile(r"unnamed: \d+(\.\d+)*|\.\.\.\d+")  # a nameless column, read and saved again
INDEX_NAME = re.compile(r"|index|level_\d+|row[._ ]?(names?|id|number)")
MAYBE_INDEX_NAME = re.compile(r"x(\.\d+)?|[xv]1|column1|row|no\.?|#")
TOTAL = re.compile(r"(.+ )?(sub-?)?totals?:?|(sum|summe|gesamt|mean|average|count):?", re.I)


def index_columns(header: list[str]) -> list[int]:
    """Those whose names show them to be a saved index, which programs put before the data."""
    return [
        column
        for column, name in enumerate(header)
        if NO_NAME.fullmatch(name) or (column < header.index("id") and INDEX_NAME.fullmatch(name))
    ]


def row_number_columns(names: list[str], values: np.ndarray, before_id: int) -> list[int]:
    """Those that count the rows, in any order. After rows are dropped, a name has to show it.

    In a file sorted by class, a row number would give the labels away.
    """
    if len(values) < ENOUGH_ROWS:
        return []
    count, found = len(values), []
    may_count = np.isin(values.min(0), (0, 1)) & (np.ptp(values, axis=0) == count - 1)
    for column, name in enumerate(names):
        named = INDEX_NAME.fullmatch(name) or (
            column < before_id and MAYBE_INDEX_NAME.fullmatch(name)
        )
        if named or may_count[column]:
            distinct = np.unique(values[:, column])
            if len(distinct) == count and distinct[0] >= 0 and not (distinct % 1).any():
                found.append(column)
    return found


def total_rows(
    ids: list[str], labels: list[str], values: np.ndarray, edges: np.ndarray
) -> list[int]:
    """The rows that are in no edge and show two of three signs of being a total.

    The signs: an id such as Total, a label that no linked node has, and the other rows' sums.
    """
    linked = np.bincount(edges.ravel(), minlength=len(ids)) > 0
    suspects = [
        row
        for row in np.flatnonzero(~linked).tolist()
        if row in (0, len(ids) - 1) or TOTAL.fullmatch(ids[row])
    ]
    if not suspects:
        return []
    classes = {labels[row] for row in np.flatnonzero(linked).tolist()}
    sums = values.sum(0, np.float64)

    def signs(row: int) -> int:
        named = bool(TOTAL.fullmatch(ids[row]))
        classless = labels[row] not in classes or labels[row].lower() in MISSING
        adds_up = values[row].any() and np.allclose(values[row], sums - values[row], rtol=0.01)
        is_no_chance = named or len(ids) >= ENOUGH_ROWS
        return [named, classless, bool(adds_up and is_no_chance)].count(True)

    return [row for row in suspects if signs(row) >= 2]
