"""A layer's `x @ weight` through NumPy's BLAS, which is far quicker on few columns."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.layers import ContractLayer
from harness.training.loop import Trainer
from impls.contract import Features, Graph, Layer, Params
from impls.features import project


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact. Only a layer that takes sparse features is known to take a stand-in for x.

    One that is replayed calls our kernels itself.
    """
    takes_stand_in = "sparse_features" in impl.supports and "replay" not in impl.supports
    return takes_stand_in and trainer.batches.device == "cpu"


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    for layer in trainer.network.find(ContractLayer):
        layer.function = partial(_with_numpy_products, layer.function)
    return trainer


def _with_numpy_products(layer: Layer, x: Features, graph: Graph, params: Params) -> Tensor:
    return layer(x.as_subclass(_Rows) if isinstance(x, Tensor) else x, graph, params)


class _Rows(Tensor):
    __torch_function__: Any = torch._C._disabled_torch_function_impl  # results are plain tensors

    def __matmul__(self, weight: Any) -> Tensor:
        if self.dim() == weight.dim() == 2:
            return project(self, weight.unsqueeze(1)).squeeze(1)
        return super().__matmul__(weight)
