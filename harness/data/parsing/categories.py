"""Columns of text as one-hot features, and how categories are told from other text."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from harness.data.parsing.cells import MAYBE_A_NAME, NEVER_A_NAME, is_number
from harness.data.parsing.labels import SPREADSHEET_ERROR, Place, are_codes, look_alikes
from harness.errors import InputError

MOST_CATEGORIES = 1000
MOST_WORDS = 6  # in a category's name, on average
# Text that stands for a number, whose order one-hot columns would lose. 18-25 and 2nd are names.
AMOUNT = re.compile(
    r"(?!\d+(st|nd|rd|th)$)([A-Z]{3} |[^\w<>]*)\d[\d.,'\u2019_\s]*(e[-+]?\d+)?\D{0,12}"
)
DATE_OR_TIME = re.compile(r"\d+[-/. ]+\w+[-/. ]+\d+.*|\d{4}-[01]\d|\w+\.? \d+, \d{4}|\d+:\d\d.*")


class OneHot(NamedTuple):
    categories: list[str]  # sorted, as pandas.get_dummies has them
    columns: sparse.csr_array  # [nodes, categories]; a missing value has no column


def one_hot(name: str, cells: list[str], place: Place) -> OneHot | None:
    """None for identifiers and free text, whose columns would only name the nodes."""
    counts = _without_missing(Counter(cells))
    _refuse_numbers(name, counts, cells, place)
    if _is_free_text(counts):
        return None
    if pair := look_alikes(counts):
        first, second = pair
        raise InputError(
            f"{place(cells.index(second))}: the feature {name!r} is {second!r}, which is nearly "
            f"{first!r}; spell them alike if they are one category, or rename one if they are two"
        )
    numbers = {category: number for number, category in enumerate(sorted(counts))}
    chosen = np.array([numbers.get(cell, -1) for cell in cells])
    nodes = np.flatnonzero(chosen >= 0)
    ones = np.ones(len(nodes), np.float32), (nodes, chosen[nodes])
    return OneHot(list(numbers), sparse.csr_array(ones, (len(cells), len(numbers))))


def restates_labels(name: str, cells: list[str], labels: list[str]) -> bool:
    """As label_name does beside label. As a feature it would give the answers away."""
    if not re.search("label|class|target", name):
        return False
    pairs = {(cell, label) for cell, label in zip(cells, labels, strict=True) if label}
    return len(pairs) == len({cell for cell, _ in pairs}) == len({label for _, label in pairs})


def _without_missing(counts: Counter[str]) -> Counter[str]:
    """NA is a name beside empty cells, or among codes such as EU."""
    filled = [cell for cell in counts if cell.lower() not in NEVER_A_NAME]
    doubtful = {cell for cell in filled if cell.lower() in MAYBE_A_NAME}
    if len(filled) < len(counts) or are_codes(set(filled) - doubtful):
        doubtful.discard("NA")
    if "+" in counts:
        doubtful.discard("-")
    return Counter({cell: counts[cell] for cell in filled if cell not in doubtful})


def _refuse_numbers(name: str, counts: Counter[str], cells: list[str], place: Place) -> None:
    """One stray word, or a unit, must not turn a measurement into categories."""

    def refusal(cell: str, problem: str) -> InputError:
        where = place(cells.index(cell))
        return InputError(f"{where}: the feature {name!r} is {cell[:40]!r}, {problem}")

    def are_most(values: list[str]) -> bool:
        return 2 * sum(counts[value] for value in values) >= counts.total() > 0

    if numbers := [cell for cell in counts if is_number(cell)]:
        if are_most(numbers):
            raise refusal(next(cell for cell in cells if not is_number(cell)), "not a number")
        if not _is_free_text(counts):
            raise refusal(numbers[0], "a number among names; give only numbers, or only names")
    if errors := [cell for cell in counts if SPREADSHEET_ERROR.fullmatch(cell)]:
        raise refusal(errors[0], "a spreadsheet's error")
    if are_most(dates := [cell for cell in counts if DATE_OR_TIME.fullmatch(cell)]):
        raise refusal(dates[0], "not a number; give a date or time as one, such as a year")
    if are_most(amounts := [cell for cell in counts if AMOUNT.fullmatch(cell)]):
        fix = "leave out units and grouping, or start with a letter if it is a category"
        raise refusal(amounts[0], f"not a number; {fix}")


def _is_free_text(counts: Counter[str]) -> bool:
    """Categories are few and short, and each comes twice or more on average."""
    if len(counts) > MOST_CATEGORIES or 2 * len(counts) > counts.total():
        return True
    return sum(len(cell.split()) for cell in counts) > MOST_WORDS * len(counts)
