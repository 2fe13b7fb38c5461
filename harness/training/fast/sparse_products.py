"""Give a user's class dense features, but multiply them by a matrix as sparse ones."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from harness.adapters.implementation import Implementation
from harness.training.fast.sparse_features import SparseDropout
from harness.training.loop import Trainer
from harness.training.model import Block
from harness.training.module_layer import ModuleLayer
from impls.features import SparseRows

PRODUCTS = (torch.mm, torch.matmul, Tensor.mm, Tensor.matmul, Tensor.__matmul__)


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact, since all else is done with the dense values, unless the class writes to them."""
    first = trainer.network.find(Block)[0]
    return (
        isinstance(first.dropout, SparseDropout)
        and isinstance(first.layer, ModuleLayer)
        and not first.layer.module_class.changes_arguments
    )


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    first = trainer.network.find(Block)[0]
    assert isinstance(first.dropout, SparseDropout)
    first.dropout.densify = False
    first.dropout.register_forward_hook(_densify)
    return trainer


def _densify(dropout: nn.Module, arguments: Any, rows: SparseRows) -> Tensor:
    dense = rows.to_dense()
    x = dense.as_subclass(_MostlyZero)
    x.rows, x.version = rows, dense._version
    return x


class _MostlyZero(Tensor):
    rows: SparseRows
    version: int  # which a change in place would raise

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch._C.DisableTorchFunctionSubclass():  # so results are plain tensors
            if kwargs or not (func is linear or func in PRODUCTS) or not cls._is_product(*args[:2]):
                return func(*args, **(kwargs or {}))
        x, weight, *bias = args
        product = x.rows @ (weight.T if func is linear else weight)
        return product + bias[0] if bias and bias[0] is not None else product

    @staticmethod
    def _is_product(x: Any, weight: Any) -> bool:
        """Of the features as they were made, and a dense matrix."""
        return (
            isinstance(x, _MostlyZero)
            and x._version == x.version
            and type(weight) in (Tensor, nn.Parameter)
            and (weight.dim(), weight.layout, weight.dtype) == (2, torch.strided, x.dtype)
        )
