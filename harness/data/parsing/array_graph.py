"""The graph that some named arrays hold, in any of the layouts that graphs are published in."""

import math

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset, assemble
from harness.data.limits import LIMITS, check_limit
from harness.data.parsing.array_splits import splits_of_arrays
from harness.data.parsing.arrays import Array, Arrays, strings
from harness.data.parsing.labels import Classes, classes_of_numbers, classes_of_text
from harness.data.scaling import Features

# The keys that each part goes by. The first one present is read.
FEATURES = ("x", "node_features", "features", "node_feat", "attr_matrix", "attr")
LABELS = ("y", "node_labels", "labels", "label", "node_label", "target")
EDGE_LISTS = ("edge_index", "edges")
ADJACENCIES = ("adj", "adj_matrix", "adj_t")  # rows are sources, except in PyG's transposed adj_t


def graph_of_arrays(
    name: str, title: str, arrays: Arrays, directed: bool, use_split: bool
) -> Dataset:
    """`title` is what a report calls the arrays."""
    features_key = arrays.first_of(FEATURES, "node features")
    edges_key = arrays.first_of(EDGE_LISTS + ADJACENCIES, "edges")
    labels_key = arrays.first_of(LABELS, "node labels")

    features = _features(arrays, features_key)
    count, unused = features.shape[0], []
    if edges_key in EDGE_LISTS:
        edges = _edge_list(arrays, edges_key, count)
    else:
        edges, weights = _adjacency(arrays, edges_key, count)
        if (weights != 1).any():
            unused.append(f"the edge weights in {edges_key!r} of {title}")
    classes = _with_given_names(_classes(arrays, labels_key, count), arrays)
    splits = splits_of_arrays(arrays, classes.numbers) if use_split else ()
    ids = _names(arrays, "node_names", fewest=count, most=count)
    unused += [f"the array {other[:40]!r} of {title}" for other in arrays.untaken]
    return assemble(
        name,
        features,
        edges,
        classes.numbers,
        directed=directed,
        fixed_splits=splits,
        ids=ids,
        class_names=classes.names,
        unused=unused,
    )


def _features(arrays: Arrays, key: str) -> Features:
    shape = arrays.shape(key)
    check_limit(arrays.origin, "nodes", math.prod(shape[:1]))
    check_limit(arrays.origin, "feature values", math.prod(shape))
    x = arrays.take(key)
    if x.ndim != 2 or 0 in x.shape or x.dtype.kind not in "biuf":
        raise arrays.error(f"{key} must be numbers of [nodes, features], not {x.dtype} {x.shape}")
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    if not np.isfinite(x.data if sparse.issparse(x) else x).all():
        cells = sparse.coo_array(x)
        first = np.isfinite(cells.data).argmin()
        cell = f"{key}[{cells.row[first]}, {cells.col[first]}]"
        raise arrays.error(f"{cell} is {cells.data[first]}, not a finite number")
    return x


def _edge_list(arrays: Arrays, key: str, count: int) -> np.ndarray:
    check_limit(arrays.origin, "edges", math.prod(arrays.shape(key)) // 2)
    edges = arrays.take(key)
    is_list = edges.ndim == 2 and 2 in edges.shape and not sparse.issparse(edges)
    if not is_list or (edges.size and edges.dtype.kind not in "iu"):
        found = f"{edges.dtype} {edges.shape}"
        raise arrays.error(f"{key} must be integers of [2, edges] or [edges, 2], not {found}")
    arrays.check_nodes(key, edges, count)
    if edges.shape == (2, 2):  # only the key can tell
        return edges if key == "edge_index" else edges.T
    return edges if len(edges) == 2 else edges.T


def _adjacency(arrays: Arrays, key: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges, and their weights."""
    matrix = arrays.take(key)
    if matrix.shape != (count, count) or matrix.dtype.kind not in "biuf":
        found = f"{matrix.dtype} {matrix.shape}"
        raise arrays.error(f"{key} must be numbers of [{count}, {count}], not {found}")
    check_limit(arrays.origin, "edges", (matrix != 0).sum())
    rows, columns, weights = sparse.find(matrix.astype(np.float32))
    return np.stack([columns, rows] if key == "adj_t" else [rows, columns]), weights


def _classes(arrays: Arrays, key: str, count: int) -> Classes:
    shape = arrays.shape(key)
    if len(shape) > 2 or shape[:1] != (count,) or 0 in shape:
        raise arrays.error(f"{key} must have shape ({count},), a label for each node, not {shape}")
    check_limit(arrays.origin, "classes", math.prod(shape[1:]))
    y = arrays.take(key)
    if math.prod(shape) > count:
        return classes_of_numbers(_hot_columns(arrays, key, y))
    y = y.toarray() if sparse.issparse(y) else y
    if y.dtype.kind in "US":
        return classes_of_text(strings(y), lambda node: f"{arrays.origin}, {key}[{node}]")
    if y.dtype.kind not in "biuf":
        raise arrays.error(f"{key} must be numbers or text, not {y.dtype}")
    if np.isinf(y).any():
        raise arrays.error(f"{key}[{np.isinf(y).argmax()}] is infinite, which is not a class")
    return classes_of_numbers(y.ravel())


def _hot_columns(arrays: Arrays, key: str, y: Array) -> np.ndarray:
    """Each row's class in a one-hot matrix, or -1 for a row of zeros."""
    if y.dtype.kind not in "biuf" or ((y != 0) != (y == 1)).sum():
        raise arrays.error(f"{key} has shape {y.shape} but is not one-hot; give each node a class")
    nodes, columns = y.nonzero()
    if (several := np.bincount(nodes) > 1).any():
        problem = f"{key} gives node {several.argmax()} several labels"
        raise arrays.error(f"{problem}; multi-label data is not supported, so give each one class")
    labels = np.full(y.shape[0], -1)
    labels[nodes] = columns
    return labels


def _with_given_names(classes: Classes, arrays: Arrays) -> Classes:
    """Where the labels are numbers, `class_names` may say what each stands for."""
    if not classes.names or not all(name.isdecimal() for name in classes.names):
        return classes
    numbers = [int(name) for name in classes.names]
    given = _names(arrays, "class_names", fewest=max(numbers) + 1, most=LIMITS["classes"])
    return classes._replace(names=[given[number] for number in numbers]) if given else classes


def _names(arrays: Arrays, key: str, fewest: int, most: int) -> list[str] | None:
    """Names change no result, so those that are pickled or do not fit are left out."""
    if key not in arrays.names or not arrays.holds_text(key):
        return None
    return strings(arrays.take(key)) if fewest <= math.prod(arrays.shape(key)) <= most else None
