"""Class numbers from labels, whatever file they came from."""

import unicodedata
from collections.abc import Callable

import numpy as np

from harness.errors import InputError


def class_numbers(labels: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """In order of first appearance, so that spelling cannot matter. No label gives -1.

    Empty text, a negative number or NaN is no label. `place` says where a node is in its file.
    """
    is_text = labels.dtype.kind in "UT"
    nodes = np.flatnonzero(labels != "" if is_text else labels >= 0)
    _, first, classes = np.unique(labels[nodes], return_index=True, return_inverse=True)
    if is_text:
        _refuse_look_alikes({str(labels[node]): node for node in np.sort(nodes[first])}, place)
    numbers = np.full(len(labels), -1)
    numbers[nodes] = first.argsort().argsort()[classes]
    return numbers


def _refuse_look_alikes(first_nodes: dict[str, int], place: Callable[[int], str]) -> None:
    """`Red` beside `red` may be a slip or a class, and a wrong guess would change the result."""
    spellings: dict[str, str] = {}
    for label, node in first_nodes.items():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if (other := spellings.setdefault(plain, label)) != label:
            raise InputError(
                f"{place(node)}: the label {label!r} is nearly {other!r}; spell them alike "
                "if they are one class, or rename one if they are two"
            )
