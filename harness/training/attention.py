"""The attention of a trained network, with dropout off."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.data.dataset import Dataset
from harness.training.groups import Groups
from harness.training.layers import ContractLayer
from harness.training.loop import Trainer
from impls.contract import Features, Graph, Params


def read_attention(impl: Implementation, trainer: Trainer) -> tuple[np.ndarray, list[np.ndarray]]:
    """All edges, and each graph layer's weights on them: [edges, heads]."""
    dataset, layers = trainer.batches.dataset, trainer.network.find(ContractLayer)
    edges, weights = [], []  # the weights of one batch's layers, then of the next batch's

    def recording(x: Features, graph: Graph, params: Params) -> Tensor:
        out, alpha = impl.layer(x, graph, replace(params, return_attention=True))
        weights.append(alpha.cpu().numpy())
        return out

    for layer in layers:
        layer.function = recording
    for nodes in _nodes_by_batch(dataset, trainer.settings.graphs_per_batch):
        batch = trainer.batches.scoring(nodes)
        trainer.logits(batch)
        edges.append(batch.subgraphs[layers[0].plan.depth].edges)
    by_layer = [np.concatenate(weights[depth :: len(layers)]) for depth in range(len(layers))]
    return dataset.edges_with_loops[:, np.concatenate(edges)], by_layer


def _nodes_by_batch(dataset: Dataset, graphs_per_batch: int) -> Iterator[np.ndarray]:
    """No more graphs at a time than in training, so that it needs no more memory."""
    if dataset.graphs is None or not graphs_per_batch:
        yield np.arange(dataset.num_nodes)
        return
    graphs, nodes = np.unique(dataset.graphs), Groups(dataset.graphs)
    for first in range(0, len(graphs), graphs_per_batch):
        yield nodes.of(graphs[first : first + graphs_per_batch])
