"""GATv2's scores, forward and backward: edge j to i scores att . LeakyReLU(t[i] + s[j]).

Here t and s are the two ends' projections, [nodes, heads, features]. attention.py does the rest.
"""

from numpy import ndarray

from impls.kernels.attention import leaky_relu, normalise_and_sum, subtract_largest
from impls.kernels.heads import Packing, load_per_head, packing, store_per_head
from impls.kernels.jit import inlined, kernel
from impls.kernels.simd import (
    NARROW,
    WIDE,
    add_to,
    at,
    if_above,
    load,
    store,
    totals,
    zeros,
)
from impls.kernels.sparse import fetch_ahead


@inlined
def _score(
    t: ndarray,
    i: int,
    s: ndarray,
    j: int,
    att: ndarray,
    slope: float,
    scores: ndarray,
    e: int,
    packed: Packing,
) -> None:
    heads, features = att.shape
    i, j, e = i * heads * features, j * heads * features, e * heads
    for v in range(packed.vectors):
        f = v * WIDE
        raws = load(t, i + f, WIDE, WIDE) + load(s, j + f, WIDE, WIDE)
        terms = leaky_relu(raws, slope) * load(att, f, WIDE, WIDE)
        store_per_head(scores, e + v * packed.each, features, terms)
    for h in range(packed.heads, heads):
        first, end = h * features, (h + 1) * features
        if features <= NARROW:
            raw = load(t, i + first, features, NARROW) + load(s, j + first, features, NARROW)
            part = leaky_relu(raw, slope) * load(att, first, features, NARROW)
            store(scores, e + h, 1, totals(part, 1))
        else:
            terms = zeros(att, WIDE)
            for f in range(first, end, WIDE):
                raws = load(t, i + f, end - f, WIDE) + load(s, j + f, end - f, WIDE)
                terms = terms + leaky_relu(raws, slope) * load(att, f, end - f, WIDE)
            store(scores, e + h, 1, totals(terms, 1))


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
    packed = packing(*att.shape)
    for i in range(bounds[block], bounds[block + 1]):
        for e in range(at(starts, i), at(starts, i + 1)):
            fetch_ahead(s, sources, e)
            _score(t, i, s, at(sources, e), att, slope, alpha, e, packed)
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
    packed = packing(heads, features)
    for f in range(0, size, WIDE):
        store(d_att, block * size + f, size - f, zeros(att, WIDE))
    for row in range(bounds[block], bounds[block + 1]):
        entries = range(at(starts, row), at(starts, row + 1))
        for e in entries:
            fetch_ahead(other, others, e)
            fetch_ahead(d_scores, slots, e)
        for v in range(packed.vectors):
            h, f = v * packed.each, v * WIDE
            mine, sums = load(own, row * size + f, WIDE, WIDE), zeros(att, WIDE)
            for e in entries:
                raws = mine + load(other, at(others, e) * size + f, WIDE, WIDE)
                d_each = load_per_head(d_scores, at(slots, e) * heads + h, features)
                sums = sums + if_above(raws, 0, d_each, d_each * slope)
            add_to(d_own, row * size + f, WIDE, sums * load(att, f, WIDE, WIDE))
            add_to(d_att, block * size + f, WIDE, sums * mine)
        for h in range(packed.heads, heads):
            for f in range(h * features, h * features + packed.wide, WIDE):
                count = (h + 1) * features - f
                mine, sums = load(own, row * size + f, count, WIDE), zeros(att, WIDE)
                for e in entries:
                    raws = mine + load(other, at(others, e) * size + f, count, WIDE)
                    d_score = at(d_scores, at(slots, e) * heads + h)
                    sums = sums + if_above(raws, 0, d_score, d_score * slope)
                add_to(d_own, row * size + f, count, sums * load(att, f, count, WIDE))
                add_to(d_att, block * size + f, count, sums * mine)
            for f in range(h * features + packed.wide, (h + 1) * features, NARROW):
                count = (h + 1) * features - f
                few, part = load(own, row * size + f, count, NARROW), zeros(att, NARROW)
                for e in entries:
                    raw = few + load(other, at(others, e) * size + f, count, NARROW)
                    d_score = at(d_scores, at(slots, e) * heads + h)
                    part = part + if_above(raw, 0, d_score, d_score * slope)
                add_to(d_own, row * size + f, count, part * load(att, f, count, NARROW))
                add_to(d_att, block * size + f, count, part * few)
