"""The labels that an array gives: a class for each node, or a yes or no for each of several."""

import math

import numpy as np
from scipy import sparse

from harness.data.limits import check_limit
from harness.data.parsing.arrays import Array, Arrays, strings
from harness.data.parsing.labels import Classes, classes_of_numbers, classes_of_text
from harness.data.parsing.raw_graph import RawGraph
from harness.data.splits import Split
from harness.errors import InputError


def take_labels(arrays: Arrays, key: str, count: int) -> Array:
    """[nodes] of numbers or text, or [nodes, columns] of numbers."""
    shape = arrays.shape(key)
    if len(shape) > 2 or shape[:1] != (count,) or 0 in shape:
        problem = f"{key} must have shape ({count},) or ({count}, labels), a label for each node"
        raise arrays.error(f"{problem}, not {shape}; labels of whole graphs cannot be learnt here")
    check_limit(arrays.origin, "classes", math.prod(shape[1:]))
    y = arrays.take(key)
    if math.prod(shape) == count:
        y = (y.toarray() if sparse.issparse(y) else y).ravel()
    if y.dtype.kind in "US":
        if y.ndim == 2:
            raise arrays.error(f"{key} is text of {shape}; give several labels as 0 and 1")
        return np.array(strings(y))
    if y.dtype.kind not in "biuf":
        raise arrays.error(f"{key} must be numbers or text, not {y.dtype}")
    return y


def classes_of(raw: RawGraph) -> Classes:
    y = raw.labels
    if y.ndim == 2:
        return _classes_of_columns(raw)
    if y.dtype.kind == "U":
        return classes_of_text(y.tolist(), lambda node: _cell(raw, node))
    if np.isinf(y).any():
        raise InputError(f"{_cell(raw, np.isinf(y).argmax())} is infinite, which is not a class")
    return classes_of_numbers(y)


def _classes_of_columns(raw: RawGraph) -> Classes:
    """Multi-label if a node has several ones; else one-hot, where a row of zeros is no label."""
    y, width = raw.labels, raw.labels.shape[1]
    ones, missing, nonzero = (cells.sum(1) for cells in (y == 1, (y < 0) + (y != y), y != 0))
    if (odd := (nonzero != ones) & (missing != width)).any():
        raise InputError(
            f"{_cell(raw, odd.argmax())} is not one-hot or multi-label: a node needs 0 or 1 in "
            "every column, or NaN or -1 in every column if it has no label"
        )
    if ones.max() < 2:
        labels = np.full(raw.num_nodes, -1)
        nodes, columns = (y == 1).nonzero()
        labels[nodes] = columns
        return classes_of_numbers(labels)
    check_limit(raw.origin, "label values", math.prod(y.shape))
    labels = (y == 1).astype(np.int8)
    labels = labels.toarray() if sparse.issparse(labels) else labels
    labels[missing > 0] = -1
    return Classes(labels, [str(column) for column in range(width)])


def refuse_untrained_multi_label(raw: RawGraph, labels: np.ndarray, split: Split) -> None:
    """Or one held-out node would turn the loss from softmax to sigmoid."""
    several = labels.sum(1) > 1
    if not several[split.train].any():
        raise InputError(
            f"{_cell(raw, several.argmax())} has several labels, but no training node has; give "
            "each node one class, or train on some that have several"
        )


def _cell(raw: RawGraph, node: int | np.integer) -> str:
    return f"{raw.origin_of(int(node))}: {raw.labels_key}[{raw.numbers[int(node)]}]"
