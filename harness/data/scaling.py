"""Scaling of features, by rows or by columns, and which of the two suits a graph.

Labels take no part. Dense and sparse storage of the same features give the same numbers.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

Features = Any  # [nodes, features]: an ndarray or a scipy csr_array
Scaling = Literal["rows", "columns"]
SMALLEST_VOCABULARY = 10  # fewer columns are separate measurements, not words
OUT_OF_SCALE = 5  # a column's mean, in units of the usual non-zero value


class ColumnScales(NamedTuple):
    centres: np.ndarray
    spreads: np.ndarray


class Scaler:
    """Scales rows of one matrix. What it needs to know, it finds out once.

    It looks only at the rows in the mask `fitted_to`, if there is one.
    """

    def __init__(self, whole: Features, fitted_to: np.ndarray | None = None) -> None:
        self._whole, self._fitted_to = whole, fitted_to

    @property
    def sample(self) -> Features:
        return self._whole if self._fitted_to is None else self._whole[self._fitted_to]

    @cached_property
    def suitable(self) -> Scaling:
        return suitable_scaling(self.sample)

    @cached_property
    def columns(self) -> ColumnScales:
        return column_scales(self.sample)

    def scale(self, x: Features, normalize: bool | str) -> Features:
        """Under the recipe key `normalize_features`."""
        if normalize == "standardize" or (normalize == "auto" and self.suitable == "columns"):
            return scale_columns(x, self.columns)
        return scale_rows(x) if normalize else x


def suitable_scaling(x: Features) -> Scaling:
    """Rows for indicators and bags of words; columns for all else.

    Dividing by a row's sum discards its size and lets its largest column drown the others, so
    it suits only columns of one unit, in which size is a document's length.
    """
    values = x.data if sparse.issparse(x) else x
    nodes, width = x.shape
    if width == 1 or (values < 0).any():
        return "columns"
    nonzero = np.count_nonzero(values)
    if nonzero == np.count_nonzero(values == 1):
        return "rows"
    if width < SMALLEST_VOCABULARY or 2 * nonzero > nodes * width:
        return "columns"
    columns = [(each.sum(), len(each), (each == 1).all()) for each in _nonzeros(x) if len(each)]
    sums, counts, are_indicators = np.array(columns).T
    if sums.max() / nodes > OUT_OF_SCALE * np.median(sums / counts):
        return "columns"
    # Among indicators, a column that most nodes have is a measurement and no word.
    measured = (2 * counts > nodes) & (are_indicators == 0)
    return "columns" if measured.any() and are_indicators.mean() > 0.5 else "rows"


def column_scales(x: Features) -> ColumnScales:
    """Each column's mean and standard deviation, unless it is mostly zeros.

    Such a column keeps its zeros, so that sparse features stay sparse, and its other values get
    a root mean square of 1: its standard deviation would turn a rare word into an outlier.
    """
    nodes, width = x.shape
    centres, spreads = np.zeros(width), np.ones(width)
    for column, values in enumerate(_nonzeros(x)):
        if 2 * len(values) >= nodes:
            values = np.pad(values, (0, nodes - len(values)))
            centres[column] = values.mean()
        if squares := np.square(values - centres[column]).sum():
            spreads[column] = np.sqrt(squares / len(values))
    return ColumnScales(centres, spreads)


def scale_rows(x: Features) -> Features:
    """Each row over the sum of its absolute values. Zero rows stay zero."""
    sums = np.asarray(abs(x).sum(axis=1))
    sums[sums == 0] = 1
    if not sparse.issparse(x):
        return x / sums[:, None]
    return _with_values(x, x.data / np.repeat(sums, np.diff(x.indptr)))


def scale_columns(x: Features, scales: ColumnScales) -> Features:
    centres, spreads = scales
    if not sparse.issparse(x):
        return (x - centres) / spreads
    x = x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array(centres[None])
    x.sort_indices()
    return _with_values(x, x.data / spreads[x.indices])


def _with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def _nonzeros(x: Features) -> Iterator[np.ndarray]:
    """Each column's non-zero values, in float64."""
    columns: Iterable[np.ndarray]
    if sparse.issparse(x):
        by_column = x.tocsc()
        columns = np.split(by_column.data, by_column.indptr[1:-1])
    else:
        columns = map(np.ascontiguousarray, x.T)  # one pass through strided memory, not two
    return (values[values != 0].astype(np.float64) for values in columns)
