"""Which graph each node lies in, where one file or object holds several."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from harness.data.limits import Origin
from harness.data.parsing.arrays import Arrays, strings
from harness.data.parsing.labels import Place
from harness.errors import InputError

COLUMN = re.compile(r"graph[\W_]*ids?")  # in a table, a vaguer name may be a feature's
KEYS = (
    "graph_id",
    "graph_ids",
    "batch",
    "graph",
    "graphs",
    "graph_idx",
    "graph_index",
    "graph_indicator",
    "node_graph_id",
)


class Graphs(NamedTuple):
    """Numbered in order of first appearance, so that spelling cannot matter."""

    numbers: np.ndarray  # each node's
    ids: np.ndarray  # each graph's


def graphs_of_arrays(arrays: Arrays, edges: np.ndarray, count: int) -> Graphs:
    sizes = {key: math.prod(arrays.shape(key)) for key in KEYS if key in arrays.names}
    if found := next((key for key, size in sizes.items() if size == count), None):
        graphs = graphs_of_ids(_ids(arrays, found), lambda at: f"{arrays.origin}, {found}[{at}]")
        refuse_edges_between(graphs, edges, arrays.origin, found, range(count))
        return graphs
    for key, size in sizes.items():
        if size > 1:  # a single value is the name of a single graph
            problem = f"{key} must have shape ({count},), a graph id for each node"
            raise arrays.error(f"{problem}, not {arrays.shape(key)}")
    return Graphs(np.zeros(count, np.int64), np.zeros(1))


def _ids(arrays: Arrays, key: str) -> np.ndarray:
    ids = arrays.take(key)
    if sparse.issparse(ids) or ids.dtype.kind not in "biufUS":
        raise arrays.error(f"{key} must be a dense array of numbers or text, not {ids.dtype}")
    return np.array(strings(ids)) if ids.dtype.kind in "US" else ids.ravel()


def graphs_of_ids(ids: np.ndarray, place: Place) -> Graphs:
    missing = ids == "" if ids.dtype.kind == "U" else np.isnan(ids)
    if missing.any():
        raise InputError(f"{place(int(missing.argmax()))}: the graph id is missing")
    distinct, first_nodes, ranks = np.unique(ids, return_index=True, return_inverse=True)
    order = first_nodes.argsort()
    return Graphs(order.argsort()[ranks], distinct[order])


def refuse_edges_between(
    graphs: Graphs, edges: np.ndarray, origin: Origin, key: str, node_ids: Sequence[object]
) -> None:
    """Such an edge would bring a test graph into training."""
    sources, targets = graphs.numbers[edges]
    if (between := sources != targets).any():
        ends = " and ".join(
            f"node {node_ids[node]!r} of graph {graphs.ids[graphs.numbers[node]].item()!r}"
            for node in edges[:, between.argmax()]
        )
        raise InputError(
            f"{origin}: an edge joins {ends}; number the nodes across all graphs and keep each "
            f"edge within one, or rename {key} if it is no graph id"
        )
