"""What the network is given: features, a graph for each block, and the nodes to score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from harness.data.dataset import Dataset
from harness.training.architecture import BlockPlan
from harness.training.masks import places
from impls.contract import Features, Graph


@dataclass(eq=False)
class Subgraph:
    """What one block computes on: the whole graph, or a part of it."""

    graph: Graph
    nodes: np.ndarray  # their numbers in the whole graph, on which masks are keyed
    edges: np.ndarray  # likewise
    _places: dict[tuple, Tensor] = field(default_factory=dict)

    def node_places(self, *shape: int) -> Tensor:
        return self._cached_places("nodes", self.nodes, shape)

    def edge_places(self, *shape: int) -> Tensor:
        return self._cached_places("edges", self.edges, shape)

    def _cached_places(self, kind: str, ids: np.ndarray, shape: tuple[int, ...]) -> Tensor:
        if (kind, shape) not in self._places:
            self._places[kind, shape] = places(ids, *shape).to(self.graph.edge_index.device)
        return self._places[kind, shape]


@dataclass(eq=False)
class Batch:
    x: Features
    subgraphs: list[Subgraph]  # one for each block
    rows: Tensor | None  # where the nodes to score lie in the output; None if they are all of it
    labels: Tensor


def as_tensor(x: Any, dtype: torch.dtype, device: str) -> Tensor:
    return torch.as_tensor(x.toarray() if sparse.issparse(x) else x, dtype=dtype, device=device)


@dataclass(eq=False)
class Batches:
    """Each batch is the whole graph, with some of its nodes to score."""

    dataset: Dataset  # with one split, and no test labels
    plans: list[BlockPlan]
    normalize: bool | str
    dtype: torch.dtype
    device: str
    as_features: Callable[[Any, torch.dtype, str], Features] = as_tensor

    @cached_property
    def train(self) -> list[Batch]:
        return [self.scoring(self.dataset.split(0).train)]

    @cached_property
    def val(self) -> Batch:
        return self.scoring(self.dataset.split(0).val)

    def scoring(self, nodes: np.ndarray) -> Batch:
        subgraph, x = self._whole_graph
        rows, labels = self.tensor(nodes), self.tensor(self.dataset.labels[nodes])
        return Batch(x, [subgraph] * len(self.plans), rows, labels)

    def features(self, nodes: np.ndarray) -> Features:
        x = self.dataset.scaled_features(nodes, self.normalize)
        return self.as_features(x, self.dtype, self.device)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @cached_property
    def _whole_graph(self) -> tuple[Subgraph, Features]:
        nodes, edge_index = np.arange(self.dataset.num_nodes), self.dataset.edges_with_loops
        by_target = edge_index[1].argsort(kind="stable")
        graph = Graph(self.tensor(edge_index.take(by_target, axis=1)), len(nodes))
        return Subgraph(graph, nodes, by_target), self.features(nodes)
