"""Labels given as a column for each: one-hot classes, or several labels a node."""

import math
import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from harness.data.limits import Origin, check_limit
from harness.data.parsing.arrays import Array
from harness.data.parsing.cells import MISSING, TRUTH
from harness.data.parsing.labels import Classes, Place, classes_of_numbers
from harness.data.splits import Split
from harness.errors import InputError

COLUMN = re.compile(r"label[\W_]+(.+)")  # of a table, with the label's name
_YES_OR_NO = TRUTH | {"yes": 1, "no": 0} | {f"{n}{end}": n for n in (0, 1) for end in ("", ".0")}
_VALUES = _YES_OR_NO | dict.fromkeys([*MISSING, "-1"], -1)


def classes_of_columns(y: Array, origin: Origin, place: Place) -> Classes:
    """Multi-label if a node has several ones; else one-hot, where a row of zeros is no label."""
    count, width = y.shape
    ones, missing, nonzero = (cells.sum(1) for cells in (y == 1, (y < 0) + (y != y), y != 0))
    if (odd := (nonzero != ones) & (missing != width)).any():
        raise InputError(
            f"{place(int(odd.argmax()))} is not one-hot or multi-label: a node needs 0 or 1 in "
            "every column, or a missing value (NaN or -1) in every column if it has no label"
        )
    if ones.max() < 2:
        labels = np.full(count, -1)
        nodes, columns = (y == 1).nonzero()
        labels[nodes] = columns
        return classes_of_numbers(labels)
    check_limit(origin, "label values", math.prod(y.shape))
    labels = (y == 1).astype(np.int8)
    labels = labels.toarray() if sparse.issparse(labels) else labels
    labels[missing > 0] = -1
    return Classes(labels, [str(column) for column in range(width)])


def are_yes_or_no(values: np.ndarray | list[str]) -> bool:
    return all(str(value).lower() in _YES_OR_NO for value in np.unique(values))


def classes_of_cells(columns: dict[str, list[str]], origin: Origin, place: Place) -> Classes:
    """Of a table's columns, by their headers."""
    for header, cells in columns.items():
        if odd := next((cell for cell in dict.fromkeys(cells) if cell.lower() not in _VALUES), ""):
            problem = f"{header} is {odd[:40]!r}, not 0 or 1; a column of classes is called label"
            raise InputError(f"{place(cells.index(odd))}: {problem}")
    y = np.array([[_VALUES[cell.lower()] for cell in cells] for cells in columns.values()], np.int8)
    labels, numbers = classes_of_columns(y.T, origin, place)
    names = [COLUMN.sub(r"\1", header) for header in columns]
    return Classes(labels, [names[int(number)] for number in numbers])


def refuse_untrained_multi_label(labels: np.ndarray, splits: Sequence[Split], place: Place) -> None:
    """Or one held-out node would turn the loss from softmax to sigmoid."""
    if labels.ndim == 1:
        return
    several = labels.sum(1) > 1
    if any(len(train) and not several[train].any() for train, _, _ in splits):
        raise InputError(
            f"{place(int(several.argmax()))} has several labels, but no training node has; give "
            "each node one class, or train on some that have several"
        )
