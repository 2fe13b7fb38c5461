"""GATv2's scores, forward and backward: edge j to i scores att . LeakyReLU(t[i] + s[j]).

Here t and s are the two ends' projections, [nodes, heads, features]. attention.py does the rest.
"""

import numpy as np
from numpy import ndarray

from impls.kernels.attention import leaky_relu, normalise_and_sum, subtract_largest
from impls.kernels.jit import inlined, kernel
from impls.kernels.simd import (
    NARROW,
    WIDE,
    add_to,
    at,
    if_above,
    load,
    repeat,
    store,
    totals,
    zeros,
)
from impls.kernels.sparse import fetch_ahead


@inlined
def _score(
    t: ndarray, i: int, s: ndarray, j: int, att: ndarray, slope: float, scores: ndarray, e: int
) -> None:
    heads, features = att.shape
    i, j = i * heads * features, j * heads * features
    packed = heads - heads % NARROW if features == NARROW else 0
    for h in range(0, packed, NARROW):
        f = h * NARROW
        raws = load(t, i + f, WIDE, WIDE) + load(s, j + f, WIDE, WIDE)
        terms = leaky_relu(raws, slope) * load(att, f, WIDE, WIDE)
        store(scores, e * heads + h, NARROW, totals(terms))
    for h in range(packed, heads):
        sums, end = zeros(att, NARROW), (h + 1) * features
        for f in range(end - features, end, NARROW):
            raw = load(t, i + f, end - f, NARROW) + load(s, j + f, end - f, NARROW)
            sums = sums + leaky_relu(raw, slope) * load(att, f, end - f, NARROW)
        scores[np.uint64(e), np.uint64(h)] = totals(sums)


@kernel
def attend(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    slots: ndarray,
    t: ndarray,
    s: ndarray,
    att: ndarray,
    slope: float,
    keep: ndarray,
    values: ndarray,
    alpha: ndarray,
    dropped: ndarray,
    out: ndarray,
) -> None:
    for i in range(bounds[block], bounds[block + 1]):
        for e in range(at(starts, i), at(starts, i + 1)):
            fetch_ahead(s, sources, e)
            _score(t, i, s, at(sources, e), att, slope, alpha, e)
        subtract_largest(alpha, at(starts, i), at(starts, i + 1), dropped)
    normalise_and_sum(bounds, block, starts, sources, slots, keep, values, alpha, dropped, out)


@kernel
def end_gradients(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    others: ndarray,
    slots: ndarray,
    own: ndarray,
    other: ndarray,
    att: ndarray,
    slope: float,
    d_scores: ndarray,
    d_own: ndarray,
    d_att: ndarray,
) -> None:
    """Back through the scores to one end of the edges: add to d_own, and write d_att[block].

    LeakyReLU(t + s) is its derivative times (t + s), so both ends have the same formulae. With u
    the sum over a node's edges of d_score times that derivative, d_own is att u and d_att is own u.
    """
    heads, features = att.shape
    size = heads * features
    packed = heads - heads % NARROW if features == NARROW else 0
    wide = features - features % WIDE
    for f in range(0, size, WIDE):
        store(d_att, block * size + f, size - f, zeros(att, WIDE))
    for row in range(bounds[block], bounds[block + 1]):
        entries = range(at(starts, row), at(starts, row + 1))
        for e in entries:
            fetch_ahead(other, others, e)
            fetch_ahead(d_scores, slots, e)
        for h in range(0, packed, NARROW):
            f = h * NARROW
            mine, sums = load(own, row * size + f, WIDE, WIDE), zeros(att, WIDE)
            for e in entries:
                raws = mine + load(other, at(others, e) * size + f, WIDE, WIDE)
                d_each = repeat(load(d_scores, at(slots, e) * heads + h, NARROW, NARROW))
                sums = sums + if_above(raws, 0, d_each, d_each * slope)
            add_to(d_own, row * size + f, WIDE, sums * load(att, f, WIDE, WIDE))
            add_to(d_att, block * size + f, WIDE, sums * mine)
        for h in range(packed, heads):
            for f in range(h * features, h * features + wide, WIDE):
                mine, sums = load(own, row * size + f, WIDE, WIDE), zeros(att, WIDE)
                for e in entries:
                    raws = mine + load(other, at(others, e) * size + f, WIDE, WIDE)
                    d_score = at(d_scores, at(slots, e) * heads + h)
                    sums = sums + if_above(raws, 0, d_score, d_score * slope)
                add_to(d_own, row * size + f, WIDE, sums * load(att, f, WIDE, WIDE))
                add_to(d_att, block * size + f, WIDE, sums * mine)
            for f in range(h * features + wide, (h + 1) * features, NARROW):
                count = (h + 1) * features - f
                few, part = load(own, row * size + f, count, NARROW), zeros(att, NARROW)
                for e in entries:
                    raw = few + load(other, at(others, e) * size + f, count, NARROW)
                    d_score = at(d_scores, at(slots, e) * heads + h)
                    part = part + if_above(raw, 0, d_score, d_score * slope)
                add_to(d_own, row * size + f, count, part * load(att, f, count, NARROW))
                add_to(d_att, block * size + f, count, part * few)
