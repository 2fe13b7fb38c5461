"""Sparse patterns, and their product with a dense [rows, heads, features] array."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from impls.kernels.heads import Packing, load_per_head, packing
from impls.kernels.jit import empty, inlined, kernel, over_blocks
from impls.kernels.simd import NARROW, WIDE, at, load, prefetch, store, zeros

BLOCK_ENTRIES = 1 << 14  # worth handing to a thread, yet small enough to stay in its cache
CACHED_BYTES, AHEAD = 1 << 22, 64  # rows of a larger array are fetched this many entries early


class CSR(NamedTuple):
    """Compressed sparse rows, in blocks.

    Row r has entries starts[r]:starts[r + 1]; entry e has a column and a slot for its value.
    """

    bounds: ndarray  # the rows at which blocks begin
    starts: ndarray
    columns: ndarray
    slots: ndarray


def _in_blocks(starts: ndarray, columns: ndarray, slots: ndarray) -> CSR:
    block_entries = np.arange(BLOCK_ENTRIES, len(slots), BLOCK_ENTRIES)
    cuts = starts.searchsorted(block_entries, "right") - 1
    bounds = np.array(sorted({0, *cuts.tolist(), len(starts) - 1}), np.int64)
    return CSR(bounds, starts, columns, slots)


def _grouped(keys: ndarray, groups: int) -> tuple[ndarray, ndarray]:
    """A stable counting sort: where each group starts, and the order of the entries."""
    starts, order = np.zeros(groups + 2, np.int64), np.empty(len(keys), np.uint32)
    _count_and_place(keys, starts, order)
    return starts[:-1], order


@kernel
def _count_and_place(keys: ndarray, starts: ndarray, order: ndarray) -> None:
    """starts[k + 1] is where the next entry of group k goes, so it ends as group k + 1's start."""
    for key in keys:
        starts[key + 2] += 1
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for entry, key in enumerate(keys):
        order[starts[key + 1]] = entry
        starts[key + 1] += 1


class Pattern:
    """Where a sparse matrix has entries. Slots number them by row; `order` maps them back."""

    def __init__(self, rows: ndarray, columns: ndarray, shape: tuple[int, int]) -> None:
        for indices, size in zip((rows, columns), shape, strict=True):
            if len(indices) and not 0 <= indices.min() <= indices.max() < size:
                raise IndexError(f"an index lies outside 0 to {size - 1}")
        self.shape = shape
        starts, order = _grouped(rows.astype(np.uint32), shape[0])
        self.order = None if (rows[:-1] <= rows[1:]).all() else order.astype(np.int64)
        columns = columns.astype(np.uint32)
        if self.order is not None:
            columns = columns[self.order]
        self.by_row = _in_blocks(starts, columns, np.arange(len(rows), dtype=np.uint32))

    @cached_property
    def row_of_slot(self) -> ndarray:
        return np.repeat(np.arange(self.shape[0]), np.diff(self.by_row.starts))

    @cached_property
    def by_column(self) -> CSR:
        starts, slots = _grouped(self.by_row.columns, self.shape[1])
        rows = np.arange(self.shape[0], dtype=np.uint32).repeat(np.diff(self.by_row.starts))
        return _in_blocks(starts, rows.take(slots), slots)


def multiply(rows: CSR, values: ndarray, dense: ndarray) -> ndarray:
    """out[r, h] = sum over r's entries of values[slot, h] * dense[column, h]."""
    out = empty(dense, len(rows.starts) - 1, *dense.shape[1:])
    over_blocks(multiply_block, *rows, values, dense, out)
    return out


@inlined
def fetch_ahead(array: ndarray, rows: ndarray, entry: int) -> None:
    """Start loading the row of `array` that a later entry will need, or its first four lines."""
    if array.size * array.itemsize > CACHED_BYTES and entry + AHEAD < len(rows):
        size, line = array.strides[0] // array.itemsize, 64 // array.itemsize
        start = at(rows, entry + AHEAD) * size
        prefetch(array, start)
        if size > line:  # a loop would cost more than the fetches save
            prefetch(array, start + line)
            prefetch(array, start + 2 * line)
            prefetch(array, start + 3 * line)


@kernel
def multiply_block(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    columns: ndarray,
    slots: ndarray,
    values: ndarray,
    dense: ndarray,
    out: ndarray,
) -> None:
    packed = packing(*dense.shape[1:])
    for row in range(bounds[block], bounds[block + 1]):
        entries = range(at(starts, row), at(starts, row + 1))
        if dense.size * dense.itemsize > CACHED_BYTES:
            for e in entries:
                fetch_ahead(dense, columns, e)
                fetch_ahead(values, slots, e)
        multiply_row(row, entries, columns, slots, values, dense, out, packed)


@inlined
def multiply_row(
    row: int,
    entries: range,
    columns: ndarray,
    slots: ndarray,
    values: ndarray,
    dense: ndarray,
    out: ndarray,
    packed: Packing,
) -> None:
    heads, features = dense.shape[1:]
    size = heads * features
    for v in range(packed.vectors):
        h, f, sums = v * packed.each, v * WIDE, zeros(dense, WIDE)
        for e in entries:
            weights = load_per_head(values, at(slots, e) * heads + h, features)
            sums = sums + weights * load(dense, at(columns, e) * size + f, WIDE, WIDE)
        store(out, row * size + f, WIDE, sums)
    for h in range(packed.heads, heads):
        for f in range(h * features, h * features + packed.wide, WIDE):
            count, sums = (h + 1) * features - f, zeros(dense, WIDE)
            for e in entries:
                weight = at(values, at(slots, e) * heads + h)
                sums = sums + weight * load(dense, at(columns, e) * size + f, count, WIDE)
            store(out, row * size + f, count, sums)
        for f in range(h * features + packed.wide, (h + 1) * features, NARROW):
            count, part = (h + 1) * features - f, zeros(dense, NARROW)
            for e in entries:
                weight = at(values, at(slots, e) * heads + h)
                part = part + weight * load(dense, at(columns, e) * size + f, count, NARROW)
            store(out, row * size + f, count, part)
