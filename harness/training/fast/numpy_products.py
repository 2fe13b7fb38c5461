"""`x @ weight` through NumPy's BLAS: far quicker on few columns, and twice on AMD's CPUs."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.layers import ContractLayer, Linear
from harness.training.loop import Trainer
from harness.training.model import Skip
from impls.contract import Features, Graph, Layer, Params
from impls.features import project


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Always exact."""
    return trainer.batches.device == "cpu"


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    for module in (*trainer.network.find(Linear), *trainer.network.find(Skip)):
        if module.weight is not None:
            module.register_forward_pre_hook(lambda _, given: (_stand_in(given[0]), *given[1:]))
    # Only a layer that takes sparse features is known to take a stand-in for x. One that is
    # replayed calls our kernels itself.
    if "sparse_features" in impl.supports and "replay" not in impl.supports:
        for layer in trainer.network.find(ContractLayer):
            layer.function = partial(_with_numpy_products, layer.function)
    return trainer


def _with_numpy_products(layer: Layer, x: Features, graph: Graph, params: Params) -> Tensor:
    return layer(_stand_in(x), graph, params)


def _stand_in(x: Features) -> Features:
    return x.as_subclass(_Rows) if isinstance(x, Tensor) else x


class _Rows(Tensor):
    __torch_function__: Any = torch._C._disabled_torch_function_impl  # results are plain tensors

    def __matmul__(self, weight: Any) -> Tensor:
        if self.dim() == weight.dim() == 2:
            return project(self, weight.unsqueeze(1)).squeeze(1)
        return super().__matmul__(weight)
