"""Compute only the part of the graph that the scored nodes' outputs depend on."""

from dataclasses import fields

import numpy as np

from harness.adapters.implementation import Implementation
from harness.operators.operator import Reach
from harness.training.batches import Batch, Batches, Subgraph
from harness.training.loop import Trainer
from impls.contract import Graph


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Not exact where other nodes matter: to batch norm's statistics, or to the operator.

    Of several graphs, a batch has only those that it scores anyway.
    """
    is_one_graph = trainer.batches.dataset.graphs is None
    return (
        is_one_graph
        and "target_rows" in impl.supports
        and all(
            plan.operator.reach != Reach.WHOLE_GRAPH and plan.norm != "batch"
            for plan in trainer.batches.plans
        )
    )


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    plain = trainer.batches
    trainer.batches = ReceptiveFields(*(getattr(plain, field.name) for field in fields(plain)))
    return trainer


class ReceptiveFields(Batches):
    def scoring(self, nodes: np.ndarray) -> Batch:
        """From the last block back to the first: one block's nodes are the targets of the next."""
        subgraphs, targets = list[Subgraph](), nodes
        for plan in reversed(self.plans):
            subgraphs.insert(0, self._subgraph(targets, plan.operator.reach))
            targets = subgraphs[0].nodes
        labels = self.tensor(self.dataset.labels[nodes])
        return Batch(self.features(targets), subgraphs, None, labels)

    def _subgraph(self, targets: np.ndarray, reach: Reach) -> Subgraph:
        """The edges into `targets`, sorted by target. Its nodes are those, then their sources."""
        source, target = self.dataset.edges_with_loops
        position = np.full(self.dataset.num_nodes, -1)  # in the subgraph
        position[targets] = np.arange(len(targets))
        is_needed = position[target] >= 0
        if reach == Reach.ITSELF:
            is_needed &= source == target
        edges = np.flatnonzero(is_needed)
        edges = edges[np.argsort(position[target[edges]], kind="stable")]

        is_source = np.bincount(source[edges], minlength=self.dataset.num_nodes) > 0
        nodes = np.concatenate([targets, np.flatnonzero(is_source & (position < 0))])
        position[nodes] = np.arange(len(nodes))
        edge_index = self.tensor(position[np.stack([source[edges], target[edges]])])
        return Subgraph(Graph(edge_index, len(nodes), len(targets)), nodes, edges)
