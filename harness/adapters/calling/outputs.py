"""From what a module returns to [nodes, outputs]."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from harness.adapters.calling.values import NODE_KEYS


@dataclass(frozen=True)
class Output:
    item: int  # among the tensors returned
    axes: tuple[int, ...]  # in their new order: any batch, the nodes, any heads, the rest
    is_batch: bool  # its first axis runs over the copies that were given
    words: str

    @classmethod
    def find(cls, returned: Any, nodes: int, heads: int, copies: int) -> "Output":
        """The first tensor with a row for each node, and not one for each pair."""
        tensors = list(_tensors(returned))
        fitting = [n for n, each in enumerate(tensors) if nodes in each.shape]
        if not fitting:
            shapes = ", ".join(str(list(each.shape)) for each in tensors) or type(returned).__name__
            raise ValueError(f"it returns {shapes} for {nodes} nodes")
        item = min(fitting, key=lambda n: tensors[n].shape.count(nodes))
        shape = list(tensors[item].shape)
        is_batch = copies > 1 and shape[0] == copies
        leading = [0, shape.index(nodes)] if is_batch else [shape.index(nodes)]
        rest = [axis for axis in range(len(shape)) if axis not in leading]
        rest.sort(key=lambda axis: shape[axis] != heads)
        shown = ", ".join("N" if size == nodes else str(size) for size in shape)
        among = f" as item {item + 1} of {len(tensors)}" if len(tensors) > 1 else ""
        return cls(item, (*leading, *rest), is_batch, f"[{shown}]{among}")

    def read(self, returned: Any, nodes: int) -> Tensor:
        out = list(_tensors(returned))[self.item]
        is_squeezed = out.dim() != len(self.axes)  # it has lost an axis of length 1
        if not is_squeezed:
            out = out.permute(self.axes)
        if self.is_batch:
            out = out[0]
        if is_squeezed and nodes in out.shape:
            out = out.movedim(out.shape.index(nodes), 0)
        if nodes > 1 and out.shape[:1] != (nodes,):
            raise ValueError(f"it returns {list(out.shape)} for {nodes} nodes")
        return out.reshape(nodes, -1)


def _tensors(returned: Any) -> Iterator[Tensor]:
    if isinstance(returned, Tensor):
        if returned.is_floating_point() and returned.layout == torch.strided:
            yield returned
    elif isinstance(returned, list) and _are_heads(returned):
        yield torch.stack(returned, dim=-2)
    elif isinstance(returned, list | tuple):
        for item in returned:
            yield from _tensors(item)
    elif isinstance(returned, Mapping):
        yield from _tensors(tuple(returned.values()))
    elif hasattr(returned, "ndata"):  # a DGL graph: what has been computed comes first
        found = [returned.ndata[key] for key in NODE_KEYS if key in returned.ndata]
        yield from sorted(found, key=lambda tensor: sum(tensor is other for other in found))
    elif hasattr(returned, "x"):
        yield from _tensors(returned.x)


def _are_heads(items: list[Any]) -> bool:
    return all(isinstance(item, Tensor) for item in items) and len({i.shape for i in items}) == 1
