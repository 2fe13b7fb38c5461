"""A graph's edges, laid out for the kernels of the device that they are on."""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

NEEDS = "the CPU, or an NVIDIA GPU from Ampere on with Triton and a C compiler"


@cache
def kernels_for(device: torch.device) -> ModuleType | None:
    """The module with this device's `Layout`, `forward`, `attention_of` and `backward`, if any."""
    if device.type == "cpu":
        from impls.kernels import cpu

        return cpu
    if device.type == "cuda" and _triton_runs(device):
        from impls.kernels.gpu import launch

        return launch
    return None


def _triton_runs(device: torch.device) -> bool:
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds a helper, for which it needs a C compiler
    except Exception:
        return False
    return True


class Edges:
    def __init__(self, edge_index: Tensor, targets: int, sources: int) -> None:
        if edge_index.dim() != 2 or len(edge_index) != 2:
            raise ValueError(f"edge_index must be [2, edges], not {[*edge_index.shape]}")
        kernels = kernels_for(edge_index.device)
        if kernels is None:
            raise ValueError(f"the kernels cannot run on {edge_index.device}: they need {NEEDS}")
        self.kernels, self.index, self.targets, self.sources = kernels, edge_index, targets, sources
        self.layout = kernels.Layout(edge_index, targets, sources)

    def sorted(self, per_edge: Tensor) -> Tensor:
        """From the order of `index` to the kernels' order, which is by target."""
        order = self.layout.order
        return per_edge if order is None else per_edge.index_select(0, order)

    def unsorted(self, per_edge: Tensor) -> Tensor:
        """Back again, as a new tensor."""
        order = self.layout.order
        if order is None:
            return per_edge.clone()
        return torch.empty_like(per_edge).index_copy_(0, order, per_edge)


_known = WeakTensorKeyDictionary()  # edge_index -> a copy of it, and the Edges made from that


def cached_edges(edge_index: Tensor, targets: int, sources: int, self_loops: bool) -> Edges:
    """Kept for as long as the tensor lives. With `self_loops`, as PyG's layers add them.

    The contents are compared on each call, since torch does not notice an edit through NumPy.
    """
    copy, made = _known.get(edge_index, (None, {}))
    if copy is None or copy.device != edge_index.device or not torch.equal(copy, edge_index):
        copy, made = None, {}
    key = targets, sources, self_loops
    if key not in made:
        with torch.inference_mode(False):  # or what is kept could not serve a later training step
            copy = edge_index.clone() if copy is None else copy
            index = _with_self_loops(copy, min(targets, sources)) if self_loops else copy
            made[key] = Edges(index, targets, sources)
        _known[edge_index] = copy, made
    return made[key]


def _with_self_loops(edge_index: Tensor, nodes: int) -> Tensor:
    source, target = edge_index
    if (loops := source == target).any():
        edge_index = edge_index[:, ~loops]
    return torch.cat([edge_index, torch.arange(nodes, device=edge_index.device).expand(2, -1)], 1)
