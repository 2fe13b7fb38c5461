"""What the kernels of every device are given, and the gradients that they give back."""

from typing import NamedTuple

import torch
from torch import Tensor

FLOATS = torch.float32, torch.float64


class Inputs(NamedTuple):
    source: Tensor  # [sources, heads, features]: the projected nodes
    target: Tensor | None  # [targets, heads, features]; None for the leading rows of `source`
    att_source: Tensor  # [heads, features]
    att_target: Tensor | None  # likewise; None for GATv2, which has one vector
    score_bias: Tensor | None = None  # [heads]
    keep: Tensor | None = None  # [edges, heads]: multiplies the attention
    value_keep: Tensor | None = None  # shaped like `source`: multiplies it after scoring

    def check(self, targets: int, sources: int, edges: int) -> None:
        """The kernels do not check bounds, so a wrong shape must stop here."""
        dtype, device = self.source.dtype, self.source.device
        if dtype not in FLOATS:
            raise ValueError(f"the kernels take float32 or float64, not {dtype}")
        _, heads, features = self.source.shape
        nodes, vector = (sources, heads, features), (heads, features)
        shapes = nodes, (targets, *vector), vector, vector, (heads,), (edges, heads), nodes
        for name, tensor, shape in zip(self._fields, self, shapes, strict=True):
            if tensor is None:
                continue
            if tensor.shape != shape or tensor.dtype != dtype or tensor.device != device:
                found = f"{tensor.dtype} {tuple(tensor.shape)} on {tensor.device}"
                raise ValueError(f"{name} must be {dtype} {shape} on {device}, not {found}")
        if self.target is None and targets > sources:
            raise ValueError("a graph cannot have more targets than nodes")


class Gradients(NamedTuple):
    """Of the inputs that can be learned. Each is None where its input is."""

    source: Tensor
    target: Tensor | None
    att_source: Tensor
    att_target: Tensor | None
    score_bias: Tensor | None
