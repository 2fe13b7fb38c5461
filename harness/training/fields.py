"""Receptive fields: the part of the graph that some nodes' outputs depend on."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from harness.data.dataset import Dataset
from harness.training.masks import places
from impls.contract import Graph
from impls.features import SparseRows
from impls.kernels.sparse import Pattern


@dataclass(eq=False)
class Hop:
    """What one layer computes on. Its targets are its first nodes, and the next hop's nodes."""

    graph: Graph
    nodes: np.ndarray  # their numbers in the whole graph,
    edges: np.ndarray  # which is what masks are keyed on
    _places: dict[tuple, np.ndarray] = field(default_factory=dict)

    def places(self, of: str, *shape: int) -> np.ndarray:
        if (of, shape) not in self._places:
            self._places[of, shape] = places(getattr(self, of), *shape)
        return self._places[of, shape]


@dataclass(eq=False)
class Field:
    hops: list[Hop]
    x: Tensor | SparseRows
    rows: Tensor | None  # where the wanted nodes lie in the output, if it has others too
    _places: dict[int, np.ndarray] = field(default_factory=dict)

    def entry_places(self, heads: int) -> np.ndarray:
        """For sparse features: the places that their entries have in the dense mask."""
        if heads not in self._places:
            assert isinstance(self.x, SparseRows)
            pattern = self.x.pattern
            by_head = places(self.hops[0].nodes[pattern.row_of_slot], heads)
            self._places[heads] = (
                by_head * np.uint32(pattern.shape[1]) + pattern.by_row.columns[:, None]
            )
        return self._places[heads]


def receptive_hops(dataset: Dataset, targets: np.ndarray, layers: int, device: str) -> list[Hop]:
    source, target = dataset.edges_with_loops
    hops: list[Hop] = []
    for _ in range(layers):
        position = np.full(dataset.num_nodes, -1)
        position[targets] = np.arange(len(targets))
        edges = np.flatnonzero(position[target] >= 0)
        edges = edges[np.argsort(position[target[edges]], kind="stable")]
        reached = np.bincount(source[edges], minlength=dataset.num_nodes) > 0
        nodes = np.concatenate([targets, np.flatnonzero(reached & (position < 0))])
        position[nodes] = np.arange(len(nodes))
        edge_index = torch.as_tensor(
            position[np.stack([source[edges], target[edges]])], device=device
        )
        hops.insert(0, Hop(Graph(edge_index, len(nodes), len(targets)), nodes, edges))
        targets = nodes
    return hops


def input_rows(
    dataset: Dataset, nodes: np.ndarray, normalize: bool | str, dtype: torch.dtype, device: str
) -> Tensor | SparseRows:
    x = dataset.scaled_features(nodes, normalize)
    if not sparse.issparse(x):
        return torch.as_tensor(x, dtype=dtype, device=device)
    rows = np.repeat(np.arange(len(nodes)), np.diff(x.indptr))
    values = torch.as_tensor(x.data, dtype=dtype)[:, None]
    entries = SparseRows(Pattern(rows, x.indices, x.shape), values)
    return entries if device == "cpu" else entries.to_dense().to(device)
