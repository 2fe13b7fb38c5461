"""The baseline: a recipe's training script as people write it in PyG, with none of the harness."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.timing.stock_model import GAT_CONVS, StockModel
from harness.training.architecture import BlockPlan, plan_blocks
from harness.training.groups import Groups
from harness.training.settings import Settings
from impls import drop_in

MAX_MESSAGE_BYTES = 2 << 30  # a step holds about six such tensors at its peak


class StockScript:
    """With `drops_in`, its one change is that it imports its layers from gat_bench.nn."""

    def __init__(
        self, dataset: Dataset, settings: Settings, device: str, drops_in: bool = False
    ) -> None:
        dataset = dataset.for_fitting(0)
        plans = plan_blocks(settings, dataset.features.shape[1], dataset.num_classes)
        if not drops_in:
            _check_size(dataset, settings, plans)
        elif settings.operator.computed_as not in GAT_CONVS:
            raise InputError(f"there is no drop-in layer for {settings.operator.name}")
        self.model = StockModel(settings, plans, drop_in if drops_in else pyg).to(device)
        self.optimizer = torch.optim.Adam(
            self.model.parameters(), lr=settings.learning_rate, weight_decay=settings.weight_decay
        )
        self.is_multi_label = dataset.is_multi_label
        self.loss = binary_cross_entropy_with_logits if self.is_multi_label else cross_entropy

        adds_loops = any(hasattr(module, "add_self_loops") for module in self.model.modules())
        graphs = [graph.to(device) for graph in _graphs(dataset, settings, not adds_loops)]
        train = [graph for graph in graphs if len(graph.train_index)]
        val = [graph for graph in graphs if len(graph.val_index)]
        self.train = _loader(train, settings.graphs_per_batch, settings.shuffle)
        self.val = _loader(val, settings.graphs_per_batch, shuffle=False)

    def epoch(self) -> tuple[float, float]:
        """A step on each batch. Gives the validation score and loss, as the harness's does."""
        self.model.train()
        for batch in self.train:
            self.optimizer.zero_grad()
            logits = self.model(batch.x, batch.edge_index)
            self.loss(logits[batch.train_index], batch.y[batch.train_index]).backward()
            self.optimizer.step()
        return self.validate()

    @torch.no_grad()
    def validate(self) -> tuple[float, float]:
        self.model.eval()
        pairs = [
            (self.model(batch.x, batch.edge_index)[batch.val_index], batch.y[batch.val_index])
            for batch in self.val
        ]
        logits, y = map(torch.cat, zip(*pairs, strict=True))
        return 100 * self._score(logits, y).item(), self.loss(logits, y).item()

    def _score(self, logits: Tensor, y: Tensor) -> Tensor:
        """Micro-F1, which is accuracy where a node has one class."""
        if not self.is_multi_label:
            return (logits.argmax(1) == y).float().mean()
        predicted = logits > 0
        return 2 * (predicted * y).sum() / (predicted.sum() + y.sum())


def _loader(graphs: list[Data], graphs_per_batch: int, shuffle: bool) -> Iterable[Data]:
    if len(graphs) == 1:
        return graphs
    return DataLoader(graphs, graphs_per_batch or len(graphs), shuffle)


def _graphs(dataset: Dataset, settings: Settings, self_loops: bool) -> list[Data]:
    """Each with dense features, and the places of its training and validation nodes."""
    everyone, graph_of = np.arange(dataset.num_nodes), _graph_of(dataset)
    features = dataset.scaled_features(everyone, settings.normalize_features).astype(np.float32)
    x = features if isinstance(features, np.ndarray) else features.toarray()
    y = dataset.labels.astype(np.float32) if dataset.is_multi_label else dataset.labels
    in_train, in_val, _ = (np.isin(everyone, nodes) for nodes in dataset.split(0))

    edges, place, graphs = dataset.edges_with_loops, np.empty_like(everyone), []
    nodes_by_graph, edges_by_graph = Groups(graph_of), Groups(graph_of[edges[1]])
    for graph in np.unique(graph_of)[:, None]:
        nodes, own = nodes_by_graph.of(graph), edges_by_graph.of(graph)
        if not self_loops:
            own = own[edges[0, own] != edges[1, own]]
        place[nodes] = np.arange(len(nodes))
        arrays = {
            "x": x[nodes],
            "y": y[nodes],
            "edge_index": place[edges.take(own, axis=1)],
            "train_index": np.flatnonzero(in_train[nodes]),
            "val_index": np.flatnonzero(in_val[nodes]),
        }
        graphs.append(Data(**{name: torch.from_numpy(array) for name, array in arrays.items()}))
    return graphs


def _graph_of(dataset: Dataset) -> np.ndarray:
    return np.zeros(dataset.num_nodes, int) if dataset.graphs is None else dataset.graphs


def _check_size(dataset: Dataset, settings: Settings, plans: list[BlockPlan]) -> None:
    edges = np.sort(np.bincount(_graph_of(dataset)[dataset.edges_with_loops[1]]))
    in_largest_batch = edges[-(settings.graphs_per_batch or len(edges)) :].sum()
    size = 4 * in_largest_batch * max(plan.shape.heads * plan.shape.features for plan in plans)
    if size > MAX_MESSAGE_BYTES:
        limit = f"the limit is {MAX_MESSAGE_BYTES / 2**30:g}"
        raise InputError(f"a batch's messages need {size / 2**30:,.1f} GiB per tensor; {limit}")
