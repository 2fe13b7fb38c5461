"""What the network is given: features, a graph for each block, and the nodes to score."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from harness.data.dataset import Dataset
from harness.training.architecture import BlockPlan
from harness.training.groups import Groups
from harness.training.masks import places
from harness.training.settings import Settings
from impls.contract import Features, Graph


@dataclass(eq=False)
class Subgraph:
    """What one block computes on: a batch's graphs, or a part of them."""

    graph: Graph
    nodes: np.ndarray  # their numbers in the data set, on which masks are keyed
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
    """A batch is one or more whole graphs, with some of their nodes to score."""

    dataset: Dataset  # with one split, and no test labels
    plans: list[BlockPlan]
    settings: Settings
    dtype: torch.dtype
    device: str
    as_features: Callable[[Any, torch.dtype, str], Features] = as_tensor

    @cached_property
    def train(self) -> list[Batch]:
        """In the order of the data's graphs."""
        return list(self._training_on(self._training_graphs))

    @cached_property
    def val(self) -> Batch:
        return self.scoring(self.dataset.split(0).val)

    @property
    def is_full_batch(self) -> bool:
        return self._size >= len(self._training_graphs)

    def of_epoch(self, seed: int, step: int) -> Iterable[Batch]:
        """The training batches of the epoch that starts at this step."""
        if self.is_full_batch or not self.settings.shuffle:
            return self.train
        rng = np.random.default_rng([seed, step, *b"shuffle"])
        order = rng.permutation(len(self._training_graphs))
        if self._size == 1:  # the same batches, which keep what layers have prepared for them
            return [self.train[number] for number in order]
        return self._training_on(self._training_graphs[order])

    def scoring(self, nodes: np.ndarray) -> Batch:
        """The graphs that these nodes lie in, and no others."""
        if self.dataset.graphs is None:
            subgraph, x = self._whole_graph
        else:
            subgraph, x = self._subgraph_on(self._nodes.of(np.unique(self._graphs[nodes])))
        is_all = np.array_equal(nodes, subgraph.nodes)
        rows = None if is_all else self.tensor(self._positions(nodes, among=subgraph.nodes))
        return Batch(x, [subgraph] * len(self.plans), rows, self.tensor(self.dataset.labels[nodes]))

    def features(self, nodes: np.ndarray) -> Features:
        x = self.dataset.scaled_features(nodes, self.settings.normalize_features)
        return self.as_features(x, self.dtype, self.device)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _training_on(self, graphs: np.ndarray) -> Iterator[Batch]:
        train = self.dataset.split(0).train
        for first in range(0, len(graphs), self._size):
            yield self.scoring(train[self._train.of(np.sort(graphs[first : first + self._size]))])

    def _subgraph_on(self, nodes: np.ndarray) -> tuple[Subgraph, Features]:
        """Its edges are sorted by target. None may come from a node outside it."""
        edges = self._incoming.of(nodes)
        edge_index = self._positions(self.dataset.edges_with_loops.take(edges, axis=1), among=nodes)
        graph = Graph(self.tensor(edge_index), len(nodes))
        return Subgraph(graph, nodes, edges), self.features(nodes)

    def _positions(self, nodes: np.ndarray, among: np.ndarray) -> np.ndarray:
        position = np.empty(self.dataset.num_nodes, np.int64)
        position[among] = np.arange(len(among))
        return position[nodes]

    @cached_property
    def _whole_graph(self) -> tuple[Subgraph, Features]:
        return self._subgraph_on(np.arange(self.dataset.num_nodes))

    @property
    def _size(self) -> int:
        return self.settings.graphs_per_batch or len(self._training_graphs)

    @cached_property
    def _graphs(self) -> np.ndarray:
        """Each node's."""
        graphs = self.dataset.graphs
        return np.zeros(self.dataset.num_nodes, np.int64) if graphs is None else graphs

    @cached_property
    def _training_graphs(self) -> np.ndarray:
        return np.unique(self._graphs[self.dataset.split(0).train])

    @cached_property
    def _train(self) -> Groups:
        """Places in the split's list of training nodes, by graph."""
        return Groups(self._graphs[self.dataset.split(0).train])

    @cached_property
    def _nodes(self) -> Groups:
        """By graph."""
        return Groups(self._graphs)

    @cached_property
    def _incoming(self) -> Groups:
        """Edges, by target."""
        return Groups(self.dataset.edges_with_loops[1])
