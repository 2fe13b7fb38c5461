"""Hold mostly-zero features as their non-zero entries, and draw masks for those alone."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from harness.adapters.implementation import Implementation
from harness.training.batches import Subgraph
from harness.training.loop import Trainer
from harness.training.masks import Masks, places
from harness.training.model import Block, Dropout
from impls.contract import Features
from impls.features import SparseRows
from impls.kernels.sparse import Pattern


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Always exact: a zero stays zero, dropped or not. The kernels are for the CPU."""
    return trainer.batches.device == "cpu" and sparse.issparse(trainer.batches.dataset.features)


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    first = trainer.network.find(Block)[0]
    takes_sparse = first.plan.is_linear or "sparse_features" in impl.supports
    densify = not takes_sparse or first.plan.residual == "identity"
    first.dropout = SparseDropout(trainer.network.find(Dropout)[0], densify)
    trainer.batches.as_features = as_sparse_rows
    return trainer


def as_sparse_rows(x: sparse.csr_array, dtype: torch.dtype, device: str) -> SparseRows:
    rows = np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))
    values = torch.as_tensor(x.data, dtype=dtype)[:, None]
    return SparseRows(Pattern(rows, x.indices, x.shape), values)


class SparseDropout(nn.Module):
    def __init__(self, plain: Dropout, densify: bool) -> None:
        super().__init__()
        self.purpose, self.rate, self.copies = plain.purpose, plain.rate, plain.copies
        self.densify = densify  # for a layer that takes only tensors
        self._places: WeakKeyDictionary[Pattern, Tensor] = WeakKeyDictionary()

    def forward(self, x: SparseRows, subgraph: Subgraph, masks: Masks) -> Features:
        if self.training and self.rate:
            if x.pattern not in self._places:
                self._places[x.pattern] = self._entry_places(x.pattern, subgraph)
            mask = masks.draw(self.purpose, self._places[x.pattern], self.rate)
            x = SparseRows(x.pattern, mask.mul_(x.values))
        return x.to_dense() if self.densify else x

    def _entry_places(self, pattern: Pattern, subgraph: Subgraph) -> Tensor:
        """[entries, copies]: where each lies in the dense mask of [nodes, copies, in]."""
        rows = places(subgraph.nodes[pattern.row_of_slot], self.copies).numpy()
        columns = pattern.by_row.columns.view(np.int32)[:, None]
        return torch.from_numpy(rows * np.int32(pattern.shape[1]) + columns)
