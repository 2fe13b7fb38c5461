"""A user's own class as a block's layer. It keeps its own parameters and its own initialisation."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import path_graph
from harness.adapters.stacking import refuse_untrainable, stacking, wrong_size
from harness.errors import InputError
from harness.training.architecture import BlockPlan, Shape
from harness.training.batches import Subgraph
from harness.training.masks import Masks
from harness.training.settings import Settings
from impls.contract import Graph

ALWAYS_FITS = 500  # nodes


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
        rates = settings.negative_slope, settings.attention_dropout
        with _seeded(seed, plan.depth):
            self.parts = nn.ModuleList(
                module_class.build(inputs, self.heads_in_each, features, *rates)
                for _ in range(copies)
            )

    def forward(self, x: Tensor, subgraph: Subgraph, masks: Masks) -> Tensor:
        graph = subgraph.graph
        graph.prepared(self._refuse_too_large)
        edges = graph.prepared(self.stacking.edge_habits)
        out = torch.cat([self.module_class.call(part, x, edges) for part in self.parts], dim=1)
        _, heads, features = self.shape
        if out.shape[1] != heads * features:
            given, wanted = out.shape[1] // len(self.parts), self.heads_in_each * features
            raise wrong_size(self.module_class, f"gives {given} columns, not {wanted}")
        return out.to(masks.dtype).view(-1, heads, features)

    def _refuse_too_large(self, graph: Graph) -> None:
        shape = self.shape._replace(heads=self.heads_in_each)
        refuse_too_large(self.module_class, shape, len(self.parts), graph)


def refuse_too_large(module_class: ModuleClass, shape: Shape, copies: int, graph: Graph) -> None:
    """Before any N x N tensor is made. The backward pass doubles what the forward one keeps."""
    if graph.num_nodes <= ALWAYS_FITS:
        return
    per_pair = 2 * copies * _bytes_kept_per_pair(module_class, shape)
    needed = (per_pair + 5 * module_class.is_dense) * graph.num_nodes**2
    if needed > (free := _free_memory(graph.edge_index.device)):
        raise InputError(
            f"{module_class.name} works on all pairs of nodes, and needs about "
            f"{needed / 2**30:,.0f} GiB for {graph.num_nodes:,} nodes; {free / 2**30:,.0f} GiB "
            "are free. Use a smaller graph or fewer heads"
        )


@contextmanager
def _seeded(seed: int, depth: int) -> Iterator[None]:
    """Whichever generator a constructor draws from, it shifts no other draw."""
    number = int(np.random.default_rng([seed, depth]).integers(2**32))
    numpys, pythons = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng([]):
            for reseed in (torch.default_generator.manual_seed, np.random.seed, random.seed):
                reseed(number)
            yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)


@cache
def _bytes_kept_per_pair(module_class: ModuleClass, shape: Shape) -> float:
    """The N² term of what a forward pass keeps, from the second difference over three paths."""

    def kept(nodes: int) -> int:
        module = module_class.build(*shape, dropout=0.5)  # a new one, in case it caches its graph
        storages: dict[int, int] = {}

        def note(tensor: Tensor) -> Tensor:
            if tensor.layout == torch.strided:
                storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            module_class.call(module, torch.ones(nodes, shape.inputs), path_graph(nodes).index)
        return sum(storages.values())

    with _seeded(0, 0), torch.enable_grad():
        return max(0, kept(48) - 2 * kept(32) + kept(16)) / (2 * 16**2)


def _free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available
