"""Node features, dense or sparse, and their projection W x."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from impls.kernels.jit import array
from impls.kernels.sparse import Pattern, Rows, multiply, without_zeros


@dataclass(eq=False)
class SparseRows:
    """A constant sparse matrix that stands in for a tensor in `x @ w` and `F.linear(x, w)`.

    The libraries' layers take it as they are. Unlike torch's CSR tensor, it keeps its transpose
    from one backward pass to the next.
    """

    pattern: Pattern
    values: Tensor  # [entries, 1], or [entries, heads] where each head has its own input
    thinned: bool = False  # dropout has zeroed some values

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    def dim(self) -> int:
        return 2

    def __getitem__(self, rows: slice) -> "SparseRows":
        """The leading rows, which is how a layer picks out the targets."""
        start, stop, step = rows.indices(self.shape[0])
        if (start, step) != (0, 1):
            raise IndexError("only the leading rows of sparse features can be taken")
        pattern = _leading(self.pattern, stop)
        return SparseRows(pattern, self.values[: len(pattern.by_row.slots)], self.thinned)

    def __matmul__(self, weight: Tensor) -> Tensor:
        return project(self, weight.unsqueeze(1)).squeeze(1)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is not linear:
            return NotImplemented
        x, weight, bias = (*args, (kwargs or {}).get("bias"))[:3]
        return x @ weight.T if bias is None else x @ weight.T + bias

    def to_dense(self) -> Tensor:
        rows, columns = self.pattern.row_of_slot, self.pattern.by_row.columns.astype(np.int64)
        dense = self.values.new_zeros(self.shape[0], self.values.shape[1], self.shape[1])
        dense[torch.from_numpy(rows), :, torch.from_numpy(columns)] = self.values
        return dense.squeeze(1)

    def times(self, rows: Rows, dense: Tensor) -> Tensor:
        """This matrix (`rows` by row) or its transpose (by column), times [any, heads, features]."""
        values, right = array(self.values), array(dense)
        if values.shape[1] == 1 and self.thinned:
            rows = without_zeros(rows, values)
        out = multiply(rows, values, right.reshape(len(right), values.shape[1], -1))
        return torch.from_numpy(out.reshape(len(out), *right.shape[1:]))


@lru_cache(maxsize=8)
def _leading(pattern: Pattern, count: int) -> Pattern:
    end = pattern.by_row.starts[count]
    columns = pattern.by_row.columns[:end]
    return Pattern(pattern.row_of_slot[:end], columns, (count, pattern.shape[1]))


class _SparseProjection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: SparseRows, weight: Tensor) -> Tensor:
        ctx.x = x
        return x.times(x.pattern.by_row, weight)

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[None, Tensor]:  # type: ignore[override]
        return None, ctx.x.times(ctx.x.pattern.by_column, d_out)


def project(x: Tensor | SparseRows, weight: Tensor) -> Tensor:
    """W x as [nodes, heads, features], for x of [nodes, in] or [nodes, heads, in]."""
    if isinstance(x, SparseRows):
        if (x.shape[1], x.values.dtype) != (len(weight), weight.dtype):
            raise ValueError("the weight's first size and dtype must match the features'")
        return _SparseProjection.apply(x, weight)
    if x.dim() == 3:
        return torch.einsum("nhi,ihf->nhf", x, weight)
    inputs, heads, features = weight.shape
    matrix = weight.reshape(inputs, -1)
    # MKL multiplies by a narrow matrix four times faster from the left.
    z = (matrix.T @ x.T).T.contiguous() if heads * features < 16 else x @ matrix
    return z.view(-1, heads, features)
