"""Node features, dense or sparse, and their projection W x."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from impls.kernels.inputs import FLOATS
from impls.kernels.jit import array, call, empty
from impls.kernels.sparse import CSR, Pattern, multiply


@dataclass(eq=False)
class SparseRows:
    """A constant sparse matrix that stands in for a tensor in `x @ w` and `F.linear(x, w)`.

    The libraries' layers take it as they are. Unlike torch's CSR tensor, it keeps its transpose
    from one backward pass to the next.
    """

    pattern: Pattern
    values: Tensor  # [entries, 1], or [entries, heads] where each head has its own input
    whole: "SparseRows | None" = None  # the matrix that these are the leading rows of
    _last: tuple[Tensor, int, Tensor] | None = None  # a weight, a count of edits, the product

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    def size(self, axis: int) -> int:
        return self.shape[axis]

    def dim(self) -> int:
        return 2

    def __getitem__(self, rows: slice) -> "SparseRows":
        """The leading rows, which is how a layer picks out the targets."""
        start, stop, step = rows.indices(self.shape[0])
        if (start, step) != (0, 1):
            raise IndexError("only the leading rows of sparse features can be taken")
        pattern = _leading(self.pattern, stop)
        return SparseRows(pattern, self.values[: len(pattern.by_row.slots)], self)

    def __matmul__(self, weight: Tensor) -> Tensor:
        return project(self, weight.unsqueeze(1)).squeeze(1)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not linear:
            return NotImplemented
        x, weight, *rest = args
        bias = rest[0] if rest else (kwargs or {}).get("bias")
        return x._linear(weight) if bias is None else x._linear(weight) + bias

    def _linear(self, weight: Tensor) -> Tensor:
        # PyG projects all nodes, and then the targets again with the same weight.
        last = self.whole._last if self.whole else None
        if last and last[0] is weight and last[1] == last[2]._version + weight._version:
            return last[2][: self.shape[0]]
        product = self @ weight.T
        self._last = weight, product._version + weight._version, product
        return product

    def to_dense(self) -> Tensor:
        rows, columns = self.pattern.row_of_slot, self.pattern.by_row.columns.astype(np.int64)
        dense = self.values.new_zeros(self.shape[0], self.values.shape[1], self.shape[1])
        dense[torch.from_numpy(rows), :, torch.from_numpy(columns)] = self.values
        return dense.squeeze(1)

    def times(self, rows: CSR, dense: Tensor) -> Tensor:
        """This matrix (`rows` by row) or its transpose (by column), times `dense`."""
        values, right = array(self.values), array(dense)
        out = multiply(rows, values, right.reshape(len(right), values.shape[1], -1))
        return torch.from_numpy(out.reshape(len(out), *right.shape[1:]))


@lru_cache(maxsize=8)
def _leading(pattern: Pattern, count: int) -> Pattern:
    end = pattern.by_row.starts[count]
    columns = pattern.by_row.columns[:end]
    return Pattern(pattern.row_of_slot[:end], columns, (count, pattern.shape[1]))


class _SparseProjection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: SparseRows, dense: Tensor, transposed: bool) -> Tensor:
        ctx.x = SparseRows(x.pattern, x.values)  # x may hold the product: a cycle that would leak
        ctx.transposed = transposed
        return x.times(x.pattern.by_column if transposed else x.pattern.by_row, dense)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[None, Tensor, None]:
        return None, _SparseProjection.apply(ctx.x, d_out, not ctx.transposed), None


class _DenseProjection(torch.autograd.Function):
    """x @ weight through NumPy's BLAS: torch's takes up to seven times as long on few columns.

    x is [nodes, groups, in] and weight [in, groups, out]: each group has a product of its own.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _matmul(*(array(tensor).swapaxes(0, 1) for tensor in (x, weight)))

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, Tensor]:
        if torch.is_grad_enabled():  # for a second derivative
            features, weights = ctx.saved_tensors
            d_features = torch.einsum("ngo,igo->ngi", d_out, weights)
            return d_features, torch.einsum("ngo,ngi->igo", d_out, features)
        x, weight, d_z = (array(tensor).swapaxes(0, 1) for tensor in (*ctx.saved_tensors, d_out))
        return _matmul(d_z, weight.mT) if ctx.needs_input_grad[0] else None, _matmul(x.mT, d_z)


def _matmul(a: np.ndarray, b: np.ndarray) -> Tensor:
    """[groups, rows, k] times [groups, k, columns], as [rows, groups, columns]."""
    out = empty(a, a.shape[1], len(a), b.shape[2])
    call(np.matmul, a, b, out.swapaxes(0, 1))
    return torch.from_numpy(out)


def linear_weight(x: Tensor | SparseRows, weight: Tensor) -> Tensor:
    """[in, heads, features] as a Linear module's [out, in], laid out as is fastest for x."""
    return weight.flatten(1).T.contiguous() if isinstance(x, Tensor) else weight.flatten(1).T


def project(x: Tensor | SparseRows, weight: Tensor) -> Tensor:
    """W x as [nodes, heads, features], for x of [nodes, in] or [nodes, heads, in]."""
    if isinstance(x, SparseRows):
        if (x.shape[1], x.values.dtype) != (len(weight), weight.dtype):
            raise ValueError("the weight's first size and dtype must match the features'")
        return _SparseProjection.apply(x, weight, False)
    by_numpy = x.is_cpu and x.dtype in FLOATS and x.dtype == weight.dtype
    if x.dim() == 3:
        x = x.expand(-1, weight.shape[1], -1)
        return (
            _DenseProjection.apply(x, weight)
            if by_numpy
            else torch.einsum("nhi,ihf->nhf", x, weight)
        )
    if by_numpy:
        product = _DenseProjection.apply(x.unsqueeze(1), weight.flatten(1).unsqueeze(1))
    else:
        product = torch.mm(x, weight.flatten(1))
    return product.view(len(x), *weight.shape[1:])
