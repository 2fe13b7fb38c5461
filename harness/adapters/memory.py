"""Refusing a class that works on all pairs of nodes, where those would not fit in memory."""

from functools import cache

import psutil
import torch
from torch import Tensor

from harness.adapters.behaviour import all_seeded
from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import path_graph
from harness.errors import InputError
from impls.contract import Graph

ALWAYS_FITS = 500  # nodes
Shape = tuple[int, int, int]  # inputs, heads, features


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
            "are free. Use a smaller graph, fewer heads or fewer graphs_per_batch"
        )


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
            module_class.call(module, torch.ones(nodes, shape[0]), path_graph(nodes).index)
        return sum(storages.values())

    with all_seeded(0), torch.enable_grad():
        return max(0, kept(48) - 2 * kept(32) + kept(16)) / (2 * 16**2)


def _free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available
