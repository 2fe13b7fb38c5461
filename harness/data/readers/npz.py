"""Graphs in an .npz file, read without pickles."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from harness.data.dataset import Dataset
from harness.data.limits import check_limit
from harness.data.parsing.array_graph import dataset_of, raw_graph
from harness.data.parsing.arrays import Array, Arrays
from harness.errors import InputError

CSR_PARTS = ("data", "indices", "indptr", "shape")


def read_npz(name: str, path: Path, directed: bool, use_split: bool = True) -> Dataset:
    try:
        with zipfile.ZipFile(path) as archive:
            raw = raw_graph(NpzArrays(path, archive), use_split)
    except InputError:  # a ValueError too, which already names its cause
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npz file: {error}") from None
    return dataset_of(raw, name, path.name, directed)


class NpzArrays(Arrays):
    """The four parts of a CSR matrix, such as adj_data or adj.data, count as one array: adj."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        self._matrices: dict[str, list[str]] = {}
        for name in self._members:
            prefix = name.removesuffix("indptr")
            parts = [prefix + part for part in CSR_PARTS]
            if name in parts and set(parts) <= self._members.keys():
                self._matrices[prefix.rstrip("._")] = parts
        in_a_matrix = {part for parts in self._matrices.values() for part in parts}
        dense = [name for name in self._members if name not in {*in_a_matrix, *self._matrices}]
        super().__init__(path, [*dense, *self._matrices])

    def shape(self, key: str) -> tuple[int, ...]:
        name = self.names[key]
        if name not in self._matrices:
            return self._header(name)[0]
        *_, shape_name = self._matrices[name]
        shape = self._dense(shape_name)
        if shape.shape != (2,) or shape.dtype.kind not in "iu":
            raise self.error(f"{shape_name} must be two integers")
        return tuple(shape.tolist())

    def holds_text(self, key: str) -> bool:
        name = self.names[key]
        return name not in self._matrices and self._header(name)[1].kind in "US"

    def _read(self, key: str) -> Array:
        name = self.names[key]
        if name not in self._matrices:
            return self._dense(name)
        values, columns, starts, _ = map(self._dense, self._matrices[name])
        try:
            return _csr(values, columns, starts, self.shape(key))
        except ValueError as error:
            raise self.error(f"the parts of {name} are not a CSR matrix: {error}") from None

    def _header(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        with self._archive.open(self._members[name]) as file:
            is_old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        return shape, dtype

    def _dense(self, name: str) -> np.ndarray:
        shape, dtype = self._header(name)  # first, since a small file can unpack to terabytes
        if dtype.hasobject:
            raise self.error(f"{name} holds pickled objects; save numbers or strings")
        check_limit(self.origin, "bytes", math.prod(shape) * dtype.itemsize)
        with self._archive.open(self._members[name]) as file:
            return npy.read_array(file)


def _csr(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, shape: tuple[int, ...]
) -> sparse.csr_array:
    """Checked in full: SciPy's compiled code trusts the indices."""
    if values.dtype.kind not in "biuf" or not {columns.dtype.kind, starts.dtype.kind} <= set("iu"):
        raise ValueError("data must be numbers, and indices and indptr integers")
    with np.errstate(over="ignore"):
        matrix = sparse.csr_array((values.astype(np.float32), columns, starts), shape)
    matrix.check_format(full_check=True)
    if matrix.nnz != len(values) or (np.diff(matrix.indptr) < 0).any():
        raise ValueError("indptr must rise from 0 to the number of values")
    matrix.sum_duplicates()
    return matrix
