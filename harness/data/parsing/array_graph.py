"""The graph that some named arrays hold, in any of the layouts that graphs are published in."""

import math
from functools import partial

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset, assemble
from harness.data.limits import LIMITS, check_limit
from harness.data.parsing import array_labels
from harness.data.parsing.array_splits import masks_of_arrays
from harness.data.parsing.arrays import Arrays, strings
from harness.data.parsing.given_split import splits_of_masks
from harness.data.parsing.graph_ids import graphs_of_arrays
from harness.data.parsing.label_columns import refuse_untrained_multi_label
from harness.data.parsing.raw_graph import RawGraph
from harness.data.scaling import Features

# The keys that each part goes by. The first one present is read.
FEATURES = ("x", "node_features", "features", "feats", "node_feat", "attr_matrix", "attr")
LABELS = ("y", "node_labels", "labels", "label", "node_label", "target")
EDGE_LISTS = ("edge_index", "edges")
ADJACENCIES = ("adj", "adj_matrix", "adj_t")  # rows are sources, except in PyG's transposed adj_t


def raw_graph(arrays: Arrays, use_split: bool) -> RawGraph:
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
            unused.append(f"the edge weights in {edges_key!r}")
    labels = array_labels.take_labels(arrays, labels_key, count)
    graphs = graphs_of_arrays(arrays, edges, count)
    masks = masks_of_arrays(arrays, graphs) if use_split else {}
    ids = _names(arrays, "node_names", fewest=count, most=count)
    class_names = _names(arrays, "class_names", fewest=2, most=LIMITS["classes"])
    origin = arrays.origin
    return RawGraph(
        origin,
        features=features,
        edges=edges,
        labels=labels,
        labels_key=labels_key,
        graphs=graphs.numbers,
        masks=masks,
        ids=ids,
        class_names=class_names,
        unused=unused + [f"the array {other[:40]!r}" for other in arrays.untaken],
        origin_of=lambda _: origin,
        numbers=range(count),
    )


def dataset_of(raw: RawGraph, name: str, title: str, directed: bool) -> Dataset:
    """`title` is what a report calls the arrays."""
    labels, names = array_labels.classes_of(raw)
    unused = list(raw.unused)
    if raw.class_names:
        if all(each.isdecimal() and int(each) < len(raw.class_names) for each in names):
            names = [raw.class_names[int(number)] for number in names]
        else:
            unused.append("the array 'class_names'")
    splits = splits_of_masks(
        raw.origin, raw.masks, labels, raw.graphs, raw.numbers, lambda n: str(raw.origin_of(n))
    )
    refuse_untrained_multi_label(labels, splits, partial(array_labels.cell, raw))
    return assemble(
        name,
        raw.features,
        raw.edges,
        labels,
        directed=directed,
        graphs=raw.graphs,
        fixed_splits=splits,
        ids=raw.ids,
        class_names=names,
        unused=[f"{phrase} of {title}" for phrase in unused],
    )


def _features(arrays: Arrays, key: str) -> Features:
    shape = arrays.shape(key)
    check_limit(arrays.origin, "nodes", math.prod(shape[:1]))
    check_limit(arrays.origin, "feature values", math.prod(shape))
    x = arrays.take(key)
    if shape[:1] == (0,):
        raise arrays.error(f"{key} is empty, and a graph needs a node or more")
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
    if 0 in edges.shape:  # whatever its type: torch.tensor([]) holds floats
        return np.empty((2, 0), np.int64)
    is_list = edges.ndim == 2 and 2 in edges.shape and not sparse.issparse(edges)
    if not is_list or edges.dtype.kind not in "iu":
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


def _names(arrays: Arrays, key: str, fewest: int, most: int) -> list[str] | None:
    """Names change no result, so those that are pickled or do not fit are left out."""
    if key not in arrays.names or not arrays.holds_text(key):
        return None
    return strings(arrays.take(key)) if fewest <= math.prod(arrays.shape(key)) <= most else None
