"""A user's own class as a block's layer. It keeps its own parameters and its own initialisation."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from harness.adapters.behaviour import all_seeded
from harness.adapters.memory import refuse_too_large
from harness.adapters.modules import ModuleClass
from harness.adapters.stacking import refuse_untrainable, stacking, wrong_size
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.training.architecture import BlockPlan
from harness.training.batches import Subgraph
from harness.training.masks import Masks
from harness.training.settings import Settings
from impls.contract import Graph

NEVER_NEGATIVE = ("ReLU", "sigmoid")


class ModuleLayer(nn.Module):
    """Gives [nodes, heads, features], like a `ContractLayer`."""

    def __init__(
        self, module_class: ModuleClass, settings: Settings, plan: BlockPlan, seed: int
    ) -> None:
        super().__init__()
        refuse_untrainable(module_class)
        self.stacking, self.shape = stacking(module_class), plan.shape
        self.module_class = module_class = self.stacking.module_class
        inputs, heads, features = plan.shape
        copies, self.heads_in_each = (1, heads) if self.stacking.has_heads else (heads, 1)
        if (width := module_class.input_width(inputs, self.heads_in_each, features)) != inputs:
            raise InputError(
                f"{module_class.name} gives as many columns as it takes, but a layer here takes "
                f"{inputs} and gives {width}; set linear_before = 1 and linear_after = 1"
                + ("" if self.stacking.has_heads else ", and hidden_heads = 1")
            )
        self.graphs: np.ndarray | None = None  # each node's, if they must be given one at a time
        rates = settings.negative_slope, settings.attention_dropout
        with all_seeded(int(np.random.default_rng([seed, plan.depth]).integers(2**32))):
            self.parts = nn.ModuleList(
                module_class.build(inputs, self.heads_in_each, features, *rates)
                for _ in range(copies)
            )

    def prepare_for(self, dataset: Dataset, gives_logits: bool) -> None:
        """Refuses data on which the class would be wrong without an error."""
        name, activation = self.module_class.built_as, self.stacking.activation
        if dataset.graphs is not None and self.stacking.keeps_first_graph:
            raise InputError(
                f"{name} keeps the first graph that it is given, but {dataset.name} has several; "
                "turn off its cache, as with cached=False"
            )
        if dataset.is_multi_label and gives_logits and activation in NEVER_NEGATIVE:
            raise InputError(
                f"{name} always ends in {activation}, so it could give no label a negative logit; "
                "turn that off, or set linear_after = 1"
            )
        if self.stacking.mixes_graphs:
            self.graphs = dataset.graphs

    def forward(self, x: Tensor, subgraph: Subgraph, masks: Masks) -> Tensor:
        if self.graphs is None:
            out = self._call(x, subgraph.graph)
        else:
            graphs = list(_apart(subgraph.graph, self.graphs[subgraph.nodes]))
            rows = x.split([graph.num_nodes for graph in graphs])
            out = torch.cat([self._call(*each) for each in zip(rows, graphs, strict=True)])
        _, heads, features = self.shape
        if out.shape[1] != heads * features:
            given, wanted = out.shape[1] // len(self.parts), self.heads_in_each * features
            raise wrong_size(self.module_class, f"gives {given} columns, not {wanted}")
        return out.to(masks.dtype).view(-1, heads, features)

    def _call(self, x: Tensor, graph: Graph) -> Tensor:
        graph.prepared(self._refuse_too_large)
        edges = graph.prepared(self.stacking.edge_habits)
        return torch.cat([self.module_class.call(part, x, edges) for part in self.parts], dim=1)

    def _refuse_too_large(self, graph: Graph) -> None:
        shape = self.shape._replace(heads=self.heads_in_each)
        refuse_too_large(self.module_class, shape, len(self.parts), graph)


def _apart(batch: Graph, graph_of_node: np.ndarray) -> Iterator[Graph]:
    """A batch has its nodes sorted by graph, and its edges by target."""
    sizes = np.unique(graph_of_node, return_counts=True)[1]
    first_nodes = sizes.cumsum() - sizes
    first_edges = np.searchsorted(batch.edge_index[1].cpu().numpy(), first_nodes)
    edges = batch.edge_index.tensor_split(first_edges[1:].tolist(), dim=1)
    for edge_index, first, size in zip(edges, first_nodes.tolist(), sizes.tolist(), strict=True):
        yield Graph(edge_index - first, size)
