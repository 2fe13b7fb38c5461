"""The attention of a trained network, with dropout off."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.layers import ContractLayer
from harness.training.loop import Trainer
from impls.contract import Features, Graph, Params


def read_attention(impl: Implementation, trainer: Trainer) -> tuple[np.ndarray, list[np.ndarray]]:
    """The graph's edges, and each graph layer's weights on them: [edges, heads]."""
    graphs, weights = [], []

    def recording(x: Features, graph: Graph, params: Params) -> Tensor:
        out, alpha = impl.layer(x, graph, replace(params, return_attention=True))
        graphs.append(graph)
        weights.append(alpha.cpu().numpy())
        return out

    for layer in trainer.network.find(ContractLayer):
        layer.function = recording
    trainer.logits(trainer.batches.scoring(np.arange(trainer.batches.dataset.num_nodes)))
    return graphs[0].edge_index.cpu().numpy(), weights
