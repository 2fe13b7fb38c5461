"""Classes from labels, whatever file they came from."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from harness.data.parsing.cells import MAYBE_A_NAME, MISSING, NEVER_A_NAME, number
from harness.errors import InputError

Place = Callable[[int], str]  # where a node is in its file
Quoted = Callable[[set[int]], set[int]]  # which of these nodes have their label in quotes

NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
WHOLE = re.compile(
    r"[-+\u2212]?((0|[1-9]\d{0,14})(\.0*|,00?)?|\d([.,]\d+)?e\+[01]\d)", re.IGNORECASE
)
NO_NUMBER = MISSING | {"unknown", "unlabeled", "unlabelled", "missing"}  # among numbers
STAND_IN = re.compile(r"-(1|9+|100)")  # for no label
MARKUP = re.compile(r"\0|\x1b\[[\d;]*m|</?[a-z]+>|&nbsp;|^\*\*(?=\w)|(?<=\w)\*\*$")
# The quotes and dashes that a word processor puts in.
TYPEWRITTEN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")
SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+!|NAME\?)")


class Classes(NamedTuple):
    """Numbered in order of first appearance, so that spelling cannot matter."""

    numbers: np.ndarray  # each node's, or of multi-label data [nodes, labels]; -1 for no label
    names: list[str]


def classes_of_numbers(labels: np.ndarray) -> Classes:
    """NaN or a negative number is no label, unless the labels are just -1 and 1."""
    values = np.unique(labels[~np.isnan(labels)])
    if values.tolist() != [-1, 1]:
        values = values[values >= 0]
    names = {value: str(value).removesuffix(".0") for value in values.tolist()}
    return _numbered([names.get(value, "") for value in labels.tolist()])


def classes_of_text(labels: list[str], place: Place, quoted: Quoted = lambda _: set()) -> Classes:
    """Reads 1.0 as 1, and NA, -1 and their like as no label where the file shows that they are."""
    spellings = _first_nodes(labels)
    for label, node in spellings.items():
        if SPREADSHEET_ERROR.fullmatch(label):
            raise InputError(f"{place(node)}: the label {label!r} is a spreadsheet's error")
    names = {label: _name(label) for label in spellings if label.lower() not in NEVER_A_NAME}
    has_blanks = len(names) < len(spellings)
    present = {label: name for label, name in names.items() if label.lower() not in NO_NUMBER}

    if present and all(map(NUMBER.fullmatch, present)):
        values = set(present.values())
        if values == {"-1", "0", "1"} and not has_blanks:
            label = next(label for label, name in present.items() if name == "-1")
            raise _ambiguous(place(spellings[label]), label)
        stand_ins = _stand_ins(values)
        names = {label: name for label, name in present.items() if name not in stand_ins}
    else:
        labels = _without_bare_missing(labels, spellings, has_blanks, place, quoted)
    classes = _numbered([names.get(label, "") for label in labels])
    _refuse_look_alikes(classes, place)
    _refuse_lists(classes, place)
    return classes


def _first_nodes(labels: list[str]) -> dict[str, int]:
    first: dict[str, int] = {}
    for node, label in enumerate(labels):
        first.setdefault(label, node)
    return first


def _name(label: str) -> str:
    """One spelling for a whole number. With a leading zero, as in 007, it is a code."""
    if WHOLE.fullmatch(label) and number(label).is_integer():
        return str(int(number(label)))
    return label


def _stand_ins(values: set[str]) -> set[str]:
    """The numbers that mean no label. On a scale such as -2 to 2, or in -1 and 1, none does."""
    negative = {value for value in values if value.startswith("-")}
    if values == {"-1", "0", "1"} or len(values - negative) < 2:
        return {value for value in negative if STAND_IN.fullmatch(value)} - {"-1"}
    return negative if all(map(STAND_IN.fullmatch, negative)) else set()


def _without_bare_missing(
    labels: list[str], spellings: dict[str, int], has_blanks: bool, place: Place, quoted: Quoted
) -> list[str]:
    """Among names, NA may be North America or R's missing value. The file has to show which."""
    doubtful = {label for label in spellings if label.lower() in MAYBE_A_NAME}
    if "+" in spellings:
        doubtful.discard("-")
    if not doubtful:
        return labels
    others = [
        label for label in spellings if label not in doubtful and label.lower() not in NEVER_A_NAME
    ]
    suspects = {node for node, label in enumerate(labels) if label in doubtful}
    witnesses = {spellings[label] for label in others}
    in_quotes = quoted(suspects | witnesses)
    bare = suspects - in_quotes
    if witnesses <= in_quotes:  # as R writes: every name is in quotes
        return ["" if node in bare else label for node, label in enumerate(labels)]
    for node in sorted(bare):
        if labels[node] != "NA" or not (has_blanks or are_codes(others)):
            raise _ambiguous(place(node), labels[node])
    return labels


def are_codes(labels: Collection[str]) -> bool:
    """Like those of countries and continents."""
    return all(re.fullmatch("[A-Z]{2}", label) for label in labels)


def _ambiguous(place: str, label: str) -> InputError:
    return InputError(
        f"{place}: the label {label!r} could be a class or mean no label; leave it empty "
        "if it is no label, or rename it if it is a class"
    )


def _numbered(labels: list[str]) -> Classes:
    names = [name for name in dict.fromkeys(labels) if name]
    numbers = {"": -1} | {name: index for index, name in enumerate(names)}
    return Classes(np.array([numbers[label] for label in labels], np.int64), names)


def _refuse_lists(classes: Classes, place: Place) -> None:
    known = set(classes.names)
    for index, name in enumerate(classes.names):
        items = re.split(r"\s*[|;,]\s*", name)
        if len(items) > 1 and known.issuperset(items) and not NUMBER.fullmatch(name):
            raise InputError(
                f"{place(int(np.argmax(classes.numbers == index)))}: the label {name!r} looks "
                "like a list of other labels; for several labels a node, give a column of 0 and "
                "1 for each (label_NAME in a table), and otherwise rename it"
            )


def _refuse_look_alikes(classes: Classes, place: Place) -> None:
    if pair := look_alikes(classes.names):
        first, second = pair
        node = int(np.argmax(classes.numbers == classes.names.index(second)))
        raise InputError(
            f"{place(node)}: the label {second!r} is nearly {first!r}; spell them alike "
            "if they are one class, or rename one if they are two"
        )


def look_alikes(names: Iterable[str]) -> tuple[str, str] | None:
    """`Red` beside `red` may be a slip or a name, and a wrong guess would change the result."""
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(_plain(name), name)) != name:
            return first, name
    return None


def _plain(name: str) -> str:
    if NUMBER.fullmatch(name) and not name.isdigit():
        return repr(number(name)).removesuffix(".0")
    text = unicodedata.normalize("NFKC", name).casefold().translate(TYPEWRITTEN)
    text = MARKUP.sub("", text) or text
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return " ".join(visible.strip("\"'").split()).rstrip(".")
