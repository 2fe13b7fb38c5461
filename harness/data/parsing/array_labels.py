"""The labels that an array gives: a class for each node, or a yes or no for each of several."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from harness.data.limits import check_limit
from harness.data.parsing.arrays import Array, Arrays, strings
from harness.data.parsing.label_columns import classes_of_columns
from harness.data.parsing.labels import Classes, classes_of_numbers, classes_of_text
from harness.data.parsing.raw_graph import RawGraph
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
        return classes_of_columns(y, raw.origin, partial(cell, raw))
    if y.dtype.kind == "U":
        return classes_of_text(y.tolist(), partial(cell, raw))
    if np.isinf(y).any():
        raise InputError(f"{cell(raw, np.isinf(y).argmax())} is infinite, which is not a class")
    return classes_of_numbers(y)


def cell(raw: RawGraph, node: int | np.integer) -> str:
    return f"{raw.origin_of(int(node))}: {raw.labels_key}[{raw.numbers[int(node)]}]"
