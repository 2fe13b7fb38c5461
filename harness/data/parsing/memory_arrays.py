"""Arrays in memory: NumPy's, SciPy's, lists and tensors. No torch is imported."""

from typing import Any

import numpy as np
from scipy import sparse

from harness.data.limits import Origin
from harness.data.parsing.arrays import Array, Arrays


class MemoryArrays(Arrays):
    def __init__(self, origin: Origin, values: dict[str, Any]) -> None:
        self._values = values
        super().__init__(origin, values)

    def shape(self, key: str) -> tuple[int, ...]:
        value = self._values[self.names[key]]
        return tuple(value.shape if hasattr(value, "shape") else self._read(key).shape)

    def holds_text(self, key: str) -> bool:
        return self._read(key).dtype.kind in "US"

    def _read(self, key: str) -> Array:
        value = self._values[self.names[key]]
        try:
            if hasattr(value, "detach"):
                return _of_tensor(value)
            return sparse.csr_array(value) if sparse.issparse(value) else np.asarray(value)
        except (ValueError, TypeError, RuntimeError) as error:
            raise self.error(f"{key} cannot be read as an array: {error}") from None


def _of_tensor(tensor: Any) -> Array:
    if hasattr(tensor, "as_tensor"):  # PyG's EdgeIndex and Index
        tensor = tensor.as_tensor()
    tensor = tensor.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    tensor = tensor.to_sparse_coo().coalesce()
    if (tensor.sparse_dim(), tensor.dense_dim()) != (2, 0):
        return tensor.to_dense().numpy()
    cells = tensor.values().numpy(), tuple(tensor.indices().numpy())
    return sparse.csr_array(cells, tuple(tensor.shape))
