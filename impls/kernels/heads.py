"""Rows of [heads, features] in SIMD vectors.

Where a head has 4, 8, 16, 32 or 64 features, several heads fill one wide vector, and are *packed*.
Any others are taken one by one, in wide or narrow pieces.
"""

from typing import Any, NamedTuple

from numpy import ndarray

from impls.kernels.jit import inlined
from impls.kernels.simd import NARROW, WIDE, load, repeat, store, totals


class Packing(NamedTuple):
    vectors: int  # that the packed heads fill
    each: int  # heads in each of them
    heads: int  # that are packed: the first so many
    wide: int  # of any other head, the features to take in wide pieces


@inlined
def packing(heads: int, features: int) -> Packing:
    each = WIDE // features if features >= 4 and WIDE % features == 0 else 0
    vectors = heads // each if each else 0
    wide = features if features % WIDE > 2 * NARROW else features - features % WIDE
    return Packing(vectors, each, vectors * each, wide)


@inlined
def load_per_head(array: ndarray, offset: int, features: int) -> Any:
    """One number for each packed head, repeated for each of its features."""
    if features == 8:
        return repeat(load(array, offset, 8, 8), WIDE)
    if features == 64:
        return repeat(load(array, offset, 1, 1), WIDE)
    if features == 32:
        return repeat(load(array, offset, 2, 2), WIDE)
    if features == 16:
        return repeat(load(array, offset, 4, 4), WIDE)
    return repeat(load(array, offset, 16, 16), WIDE)


@inlined
def store_per_head(array: ndarray, offset: int, features: int, terms: Any) -> None:
    """For each packed head, the sum of its features' terms."""
    if features == 8:
        store(array, offset, 8, totals(terms, 8))
    elif features == 64:
        store(array, offset, 1, totals(terms, 1))
    elif features == 32:
        store(array, offset, 2, totals(terms, 2))
    elif features == 16:
        store(array, offset, 4, totals(terms, 4))
    else:
        store(array, offset, 16, totals(terms, 16))
