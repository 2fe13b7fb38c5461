"""Masked attention over compressed rows, forward and backward.

With z = W x, edge e from j to i has alpha[e] = softmax_i(LeakyReLU(t[i] + s[j])), where
t = att_target . z and s = att_source . z, and out[i] = sum_e alpha[e] keep[e] z[j].
"""

from typing import Any

import numpy as np
from numpy import ndarray

from impls.kernels.jit import inlined, kernel
from impls.kernels.lanes import NARROW, WIDE, at, exp, if_above, load, repeat, store, totals
from impls.kernels.sparse import fetch_ahead, multiply_block


@inlined
def _dots(a: ndarray, i: int, b: ndarray, j: int, out: ndarray, k: int) -> None:
    """out[k, h] = a[i, h] . b[j, h]"""
    heads, features = a.shape[-2:]
    i, j = i * heads * features, j * heads * features
    packed = heads - heads % NARROW if features == NARROW else 0
    for h in range(0, packed, NARROW):
        product = load(a, i + h * NARROW, WIDE, WIDE) * load(b, j + h * NARROW, WIDE, WIDE)
        store(out, k * heads + h, NARROW, totals(product))
    for h in range(packed, heads):
        part, end = load(a, 0, 0, NARROW), (h + 1) * features
        if features <= NARROW:  # a loop that runs once would cost more than its body
            f = end - features
            part = load(a, i + f, features, NARROW) * load(b, j + f, features, NARROW)
        else:
            for f in range(end - features, end, NARROW):
                part = part + load(a, i + f, end - f, NARROW) * load(b, j + f, end - f, NARROW)
        out[np.uint64(k), np.uint64(h)] = totals(part)


@inlined
def leaky_relu(lanes: Any, slope: float) -> Any:
    return if_above(lanes, 0, lanes, lanes * slope)


@kernel
def score_nodes(bounds: ndarray, block: int, z: ndarray, att: ndarray, scores: ndarray) -> None:
    for n in range(bounds[block], bounds[block + 1]):
        _dots(z, n, att, 0, scores, n)


@kernel
def attend(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    slots: ndarray,
    t: ndarray,
    s: ndarray,
    slope: float,
    keep: ndarray,  # empty for no dropout
    values: ndarray,
    alpha: ndarray,
    kept: ndarray,  # alpha * keep
    out: ndarray,
) -> None:
    """Scores, softmax, dropout and aggregation for one block of targets, while it is in cache."""
    heads = alpha.shape[1]
    targets = range(bounds[block], bounds[block + 1])
    for h in range(0, heads, NARROW):
        count = heads - h
        for i in targets:
            edges = range(at(starts, i), at(starts, i + 1))
            own = load(t, i * heads + h, count, NARROW)
            top = load(t, 0, 0, NARROW) - np.inf
            for e in edges:
                fetch_ahead(s, sources, e)
                score = leaky_relu(own + load(s, at(sources, e) * heads + h, count, NARROW), slope)
                top = if_above(score, top, score, top)
            for e in edges:
                raw = own + load(s, at(sources, e) * heads + h, count, NARROW)
                store(kept, e * heads + h, count, leaky_relu(raw, slope) - top)
    normalise_and_sum(bounds, block, starts, sources, slots, keep, values, alpha, kept, out)


@inlined
def normalise_and_sum(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    slots: ndarray,
    keep: ndarray,
    values: ndarray,
    alpha: ndarray,
    kept: ndarray,
    out: ndarray,
) -> None:
    """All that follows the scores, which come in `kept`, less each target's largest."""
    heads = alpha.shape[1]
    targets = range(bounds[block], bounds[block + 1])
    # One flat sweep keeps every lane of exp busy, however few the heads.
    first, last = starts[bounds[block]] * heads, starts[bounds[block + 1]] * heads
    for k in range(first, last, WIDE):
        store(kept, k, min(last - k, WIDE), exp(load(kept, k, min(last - k, WIDE), WIDE)))

    for h in range(0, heads, NARROW):
        count = heads - h
        for i in targets:
            edges = range(at(starts, i), at(starts, i + 1))
            norm = load(kept, 0, 0, NARROW)
            for e in edges:
                norm = norm + load(kept, e * heads + h, count, NARROW)
            scale = 1 / norm
            for e in edges:
                store(alpha, e * heads + h, count, load(kept, e * heads + h, count, NARROW) * scale)

    for k in range(first, last, WIDE):
        count = min(last - k, WIDE)
        weights = load(alpha, k, count, WIDE)
        store(kept, k, count, weights * load(keep, k, count, WIDE) if len(keep) else weights)
    multiply_block(bounds, block, starts, sources, slots, kept, values, out)


@kernel
def edge_gradients(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    t: ndarray | None,  # None for GATv2, whose LeakyReLU lies further back; s and d_t likewise
    s: Any,
    slope: float,
    values: ndarray,
    alpha: ndarray,
    kept: ndarray,
    d_out: ndarray,
    d_alpha: ndarray | None,  # if the attention itself was used
    d_raw: ndarray,
    d_t: Any,
) -> None:
    """d_raw[e] = LeakyReLU' (kept g - alpha sum_i(kept g)), with g[e] = d_out[i] . values[j]."""
    heads = alpha.shape[1]
    targets = range(bounds[block], bounds[block + 1])
    for i in targets:
        for e in range(at(starts, i), at(starts, i + 1)):
            fetch_ahead(values, sources, e)
            if t is not None:
                fetch_ahead(s, sources, e)
            _dots(d_out, i, values, at(sources, e), d_raw, e)
    for h in range(0, heads, NARROW):
        count = heads - h
        for i in targets:
            edges = range(at(starts, i), at(starts, i + 1))
            mean = own = d_own = load(alpha, 0, 0, NARROW)
            if t is not None:
                own = load(t, i * heads + h, count, NARROW)
            for e in edges:
                k = e * heads + h
                pull = load(kept, k, count, NARROW) * load(d_raw, k, count, NARROW)
                mean = mean + pull
                if t is None:
                    # Stored, so rounded as in the mean: a saturated softmax then cancels exactly.
                    # GATv2's vector would magnify the rest that a fused multiply-add leaves.
                    store(d_raw, k, count, pull)
                if d_alpha is not None:
                    mean = mean + load(alpha, k, count, NARROW) * load(d_alpha, k, count, NARROW)
            for e in edges:
                k = e * heads + h
                d_score = load(d_raw, k, count, NARROW)
                if t is not None:
                    d_score = load(kept, k, count, NARROW) * d_score
                weight = load(alpha, k, count, NARROW)
                d_score = d_score - weight * mean
                if d_alpha is not None:
                    d_score = d_score + weight * load(d_alpha, k, count, NARROW)
                if t is not None:
                    raw = own + load(s, at(sources, e) * heads + h, count, NARROW)
                    d_score = if_above(raw, 0, d_score, d_score * slope)
                    d_own = d_own + d_score
                store(d_raw, k, count, d_score)
            if t is not None:
                store(d_t, i * heads + h, count, d_own)


@kernel
def sum_entries(
    bounds: ndarray, block: int, starts: ndarray, slots: ndarray, values: ndarray, out: ndarray
) -> None:
    """out[r] = sum over r's entries of values[slot]."""
    heads = out.shape[1]
    for h in range(0, heads, NARROW):
        for row in range(bounds[block], bounds[block + 1]):
            sums = load(values, 0, 0, NARROW)
            for e in range(at(starts, row), at(starts, row + 1)):
                fetch_ahead(values, slots, e)
                sums = sums + load(values, at(slots, e) * heads + h, heads - h, NARROW)
            store(out, row * heads + h, heads - h, sums)


@kernel
def node_gradients(
    bounds: ndarray,
    block: int,
    z: ndarray,
    att: ndarray,
    d_scores: ndarray,
    d_z: ndarray,
    d_att: ndarray,
) -> None:
    """Back through `score_nodes`: add to d_z, and write this block's share to d_att[block]."""
    heads, features = att.shape
    size = heads * features
    nodes = range(bounds[block], bounds[block + 1])
    packed = heads - heads % NARROW if features == NARROW else 0
    for h in range(0, packed, NARROW):
        vectors, d_vectors = load(att, h * NARROW, WIDE, WIDE), load(att, 0, 0, WIDE)
        for n in nodes:
            k = n * size + h * NARROW
            d_each = repeat(load(d_scores, n * heads + h, NARROW, NARROW))
            d_vectors = d_vectors + d_each * load(z, k, WIDE, WIDE)
            store(d_z, k, WIDE, load(d_z, k, WIDE, WIDE) + d_each * vectors)
        store(d_att, block * size + h * NARROW, WIDE, d_vectors)
    for h in range(packed, heads):
        for f in range(h * features, (h + 1) * features, NARROW):
            count = (h + 1) * features - f
            vector, d_vector = load(att, f, count, NARROW), load(att, 0, 0, NARROW)
            for n in nodes:
                k, d_score = n * size + f, at(d_scores, n * heads + h)
                d_vector = d_vector + d_score * load(z, k, count, NARROW)
                store(d_z, k, count, load(d_z, k, count, NARROW) + d_score * vector)
            store(d_att, block * size + f, count, d_vector)
