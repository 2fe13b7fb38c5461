"""The forms in which modules take a graph. In a matrix, rows are targets and columns sources."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch
from scipy import sparse
from torch import Tensor


class Family(Enum):
    EDGES = auto()
    ADJACENCY = auto()  # dense, and marks the edges
    MASK = auto()  # dense, and marks the pairs to leave out
    SPARSE = auto()
    DGL = auto()


@dataclass(frozen=True)
class Edges:
    index: Tensor  # [2, edges]: sources, then targets
    nodes: int
    dtype: torch.dtype = torch.float32  # of the features


@dataclass(frozen=True)
class GraphForm:
    name: str  # by which a constructor's arguments may ask for it
    words: str
    family: Family
    make: Callable[[Edges], Any]

    @property
    def is_dense(self) -> bool:
        return self.family in (Family.ADJACENCY, Family.MASK)


def _is_edge(edges: Edges) -> Tensor:
    matrix = edges.index.new_zeros(edges.nodes, edges.nodes, dtype=torch.bool)
    matrix[edges.index[1], edges.index[0]] = True
    return matrix


def _adjacency(edges: Edges) -> Tensor:
    return _is_edge(edges).to(edges.dtype)


def _bias(edges: Edges, elsewhere: float) -> Tensor:
    is_edge = _is_edge(edges)
    return torch.full_like(is_edge, elsewhere, dtype=edges.dtype).masked_fill_(is_edge, 0)


def _coo(edges: Edges) -> Tensor:
    ones = edges.index.new_ones(edges.index.shape[1], dtype=edges.dtype)
    size = edges.nodes, edges.nodes
    return torch.sparse_coo_tensor(
        edges.index.flip(0), ones, size, check_invariants=True
    ).coalesce()


def _scipy(edges: Edges) -> sparse.coo_matrix:
    coo = _coo(edges).cpu()
    return sparse.coo_matrix((coo.values().numpy(), tuple(coo.indices().numpy())), coo.shape)


def _neighbour_lists(edges: Edges) -> list[list[int]]:
    lists: list[list[int]] = [[] for _ in range(edges.nodes)]
    for source, target in edges.index.T.tolist():
        lists[target].append(source)
    return lists


def _dgl(edges: Edges) -> Any:
    try:
        import dgl
    except ImportError as error:  # no reason to stop: the class may want another form
        raise RuntimeError(f"a DGL graph cannot be made: {error}") from None
    return dgl.graph(tuple(edges.index.clone()), num_nodes=edges.nodes)


EDGE_INDEX = GraphForm("edge_index", "edges [2, E]", Family.EDGES, lambda e: e.index.clone())
ADJACENCY = GraphForm("adjacency", "a 0/1 adjacency", Family.ADJACENCY, _adjacency)
DGL_GRAPH = GraphForm("dgl_graph", "a DGL graph", Family.DGL, _dgl)
NUMPY_ADJACENCY = GraphForm(
    "numpy_adjacency",
    "a NumPy adjacency",
    Family.ADJACENCY,
    lambda e: _adjacency(e).cpu().numpy(),
)
FORMS = (
    ADJACENCY,
    EDGE_INDEX,
    GraphForm("is_edge", "a boolean adjacency", Family.ADJACENCY, _is_edge),
    GraphForm(
        "byte_adjacency", "a uint8 adjacency", Family.ADJACENCY, lambda e: _is_edge(e).byte()
    ),
    GraphForm("bias_mask", "a 0/-inf mask", Family.MASK, lambda e: _bias(e, -torch.inf)),
    GraphForm("finite_mask", "a 0/-1e9 mask", Family.MASK, lambda e: _bias(e, -1e9)),
    GraphForm(
        "is_masked", "a mask that is True off the edges", Family.MASK, lambda e: ~_is_edge(e)
    ),
    GraphForm(
        "one_if_masked", "a mask that is 1 off the edges", Family.MASK, lambda e: 1 - _adjacency(e)
    ),
    GraphForm("edge_pairs", "edges [E, 2]", Family.EDGES, lambda e: e.index.T.clone()),
    GraphForm("sparse_adjacency", "a sparse COO adjacency", Family.SPARSE, _coo),
    GraphForm(
        "csr_adjacency", "a sparse CSR adjacency", Family.SPARSE, lambda e: _coo(e).to_sparse_csr()
    ),
    NUMPY_ADJACENCY,
    GraphForm("scipy_adjacency", "a SciPy COO adjacency", Family.SPARSE, _scipy),
    GraphForm("neighbour_lists", "each node's list of sources", Family.EDGES, _neighbour_lists),
    DGL_GRAPH,
)
