"""Graphs in a PyG `Data` object. It is known by its methods, so that no torch is imported."""

from collections.abc import Sized
from typing import Any

import numpy as np
from scipy import sparse

from harness.data.dataset import Dataset
from harness.data.parsing.array_graph import graph_of_arrays
from harness.data.parsing.arrays import Array, Arrays
from harness.errors import InputError

ORIGIN = "the Data object"
NOT_DATA = {"name", "num_nodes", "num_classes", "batch", "ptr"}


def read_pyg(source: Any, directed: bool, use_split: bool = True) -> Dataset:
    """From a `Data`, or a PyG data set that holds one. Either may have a `name`."""
    data = _only_graph(source)
    names = [getattr(holder, "name", None) for holder in (source, data)]
    name = next((name for name in names if isinstance(name, str) and name), "data")
    return graph_of_arrays(name, ORIGIN, DataArrays(data.to_dict()), directed, use_split)


def _only_graph(source: Any) -> Any:
    data, graphs = source, getattr(source, "num_graphs", 1)
    if isinstance(source, list | tuple) or _is_data_set(source):
        graphs = len(source)
        data = source[0] if graphs else None
    if graphs and not hasattr(data, "node_stores"):
        kind = type(source).__name__
        raise InputError(f"a data set is a name, a path or a PyG Data, not this {kind}")
    if graphs != 1:
        raise InputError(
            f"this {type(source).__name__} holds {graphs} graphs; give one Data, "
            "such as dataset[0], with a label for each node"
        )
    if hasattr(data, "node_types"):
        raise InputError(
            "a HeteroData has several kinds of node or edge; "
            "give a Data with one of each, as to_homogeneous() makes"
        )
    return data


def _is_data_set(source: Any) -> bool:
    return isinstance(source, Sized) and hasattr(source, "index_select") and hasattr(source, "get")


class DataArrays(Arrays):
    def __init__(self, attributes: dict[str, Any]) -> None:
        self._attributes = attributes
        super().__init__(ORIGIN, [name for name in attributes if name not in NOT_DATA])

    def shape(self, key: str) -> tuple[int, ...]:
        value = self._attributes[self.names[key]]
        return tuple(value.shape if hasattr(value, "shape") else self._read(key).shape)

    def holds_text(self, key: str) -> bool:
        return self._read(key).dtype.kind in "US"

    def _read(self, key: str) -> Array:
        value = self._attributes[self.names[key]]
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
