"""Masked attention over compressed rows, forward and backward.

With z = W x, edge e from j to i has alpha[e] = softmax_i(LeakyReLU(t[i] + s[j])), where
t = att_target . z and s = att_source . z, and out[i] = sum_e dropped[e] z[j].
`dropped` is alpha times the mask `keep`, or else alpha itself. Arrays per edge are [edges, heads].
"""

from typing import Any

import numpy as np
from numpy import ndarray

from impls.kernels.heads import Packing, load_per_head, packing, store_per_head
from impls.kernels.jit import inlined, kernel
from impls.kernels.simd import NARROW, WIDE, at, exp, if_above, load, store, totals, zeros
from impls.kernels.sparse import fetch_ahead, multiply_block, multiply_row


@inlined
def dots(a: ndarray, i: int, b: ndarray, j: int, out: ndarray, k: int, packed: Packing) -> None:
    """out[k, h] = a[i, h] . b[j, h]"""
    heads, features = a.shape[-2:]
    i, j, k = i * heads * features, j * heads * features, k * heads
    for v in range(packed.vectors):
        terms = load(a, i + v * WIDE, WIDE, WIDE) * load(b, j + v * WIDE, WIDE, WIDE)
        store_per_head(out, k + v * packed.each, features, terms)
    for h in range(packed.heads, heads):
        first, end = h * features, (h + 1) * features
        if features <= NARROW:  # a loop that runs once would cost more than its body
            part = load(a, i + first, features, NARROW) * load(b, j + first, features, NARROW)
            store(out, k + h, 1, totals(part, 1))
        else:
            terms = zeros(a, WIDE)
            for f in range(first, end, WIDE):
                terms = terms + load(a, i + f, end - f, WIDE) * load(b, j + f, end - f, WIDE)
            store(out, k + h, 1, totals(terms, 1))


@inlined
def leaky_relu(x: Any, slope: float) -> Any:
    return if_above(x, 0, x, x * slope)


@kernel
def score_nodes(bounds: ndarray, block: int, z: ndarray, att: ndarray, scores: ndarray) -> None:
    packed = packing(*att.shape)
    for n in range(bounds[block], bounds[block + 1]):
        dots(z, n, att, 0, scores, n, packed)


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
    dropped: ndarray,  # without dropout, only scratch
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
            top = zeros(t, NARROW) - np.inf
            for e in edges:
                fetch_ahead(s, sources, e)
                score = leaky_relu(own + load(s, at(sources, e) * heads + h, count, NARROW), slope)
                top = if_above(score, top, score, top)
            for e in edges:
                raw = own + load(s, at(sources, e) * heads + h, count, NARROW)
                store(dropped, e * heads + h, count, leaky_relu(raw, slope) - top)
    normalise_and_sum(bounds, block, starts, sources, slots, keep, values, alpha, dropped, out)


@inlined
def subtract_largest(scores: ndarray, first: int, last: int, out: ndarray) -> None:
    """For one target's edges: out[e, h] = scores[e, h] - the largest of them in head h."""
    heads = scores.shape[1]
    for h in range(0, heads, NARROW):
        count, top = heads - h, zeros(scores, NARROW) - np.inf
        for e in range(first, last):
            score = load(scores, e * heads + h, count, NARROW)
            top = if_above(score, top, score, top)
        for e in range(first, last):
            store(out, e * heads + h, count, load(scores, e * heads + h, count, NARROW) - top)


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
    dropped: ndarray,
    out: ndarray,
) -> None:
    """All that follows the scores, which come in `dropped`, less each target's largest."""
    heads = alpha.shape[1]
    targets = range(bounds[block], bounds[block + 1])
    # One flat sweep keeps every lane of exp busy, however few the heads.
    first, last = starts[bounds[block]] * heads, starts[bounds[block + 1]] * heads
    for k in range(first, last, WIDE):
        store(dropped, k, min(last - k, WIDE), exp(load(dropped, k, min(last - k, WIDE), WIDE)))

    for h in range(0, heads, NARROW):
        count = heads - h
        for i in targets:
            edges = range(at(starts, i), at(starts, i + 1))
            norm = zeros(dropped, NARROW)
            for e in edges:
                norm = norm + load(dropped, e * heads + h, count, NARROW)
            scale = 1 / norm
            for e in edges:
                store(
                    alpha, e * heads + h, count, load(dropped, e * heads + h, count, NARROW) * scale
                )

    if len(keep):
        for k in range(first, last, WIDE):
            count = min(last - k, WIDE)
            store(dropped, k, count, load(alpha, k, count, WIDE) * load(keep, k, count, WIDE))
    multiply_block(
        bounds, block, starts, sources, slots, dropped if len(keep) else alpha, values, out
    )


@kernel
def edge_dots(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    of_targets: ndarray,
    of_sources: ndarray,
    out: ndarray,
) -> None:
    """out[e] = of_targets[i] . of_sources[j]"""
    packed = packing(*of_sources.shape[1:])
    for i in range(bounds[block], bounds[block + 1]):
        for e in range(at(starts, i), at(starts, i + 1)):
            fetch_ahead(of_sources, sources, e)
            dots(of_targets, i, of_sources, at(sources, e), out, e, packed)


@kernel
def sum_gradients(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    targets: ndarray,
    slots: ndarray,
    values: ndarray,
    dropped: ndarray,
    d_out: ndarray,
    g: ndarray,
    d_values: ndarray,
) -> None:
    """Back through the weighted sum, by source: g[e] = d_out[i] . values[j] is dropped's gradient.

    Both gradients need the rows of d_out at a source's edges, which are so fetched only once.
    """
    packed = packing(*values.shape[1:])
    for j in range(bounds[block], bounds[block + 1]):
        edges = range(at(starts, j), at(starts, j + 1))
        for e in edges:
            fetch_ahead(d_out, targets, e)
            fetch_ahead(dropped, slots, e)
            fetch_ahead(g, slots, e)
            dots(d_out, at(targets, e), values, j, g, at(slots, e), packed)
        multiply_row(j, edges, targets, slots, dropped, d_out, d_values, packed)


@kernel
def edge_gradients(
    bounds: ndarray,
    block: int,
    starts: ndarray,
    sources: ndarray,
    alpha: ndarray,
    dropped: ndarray,
    d_alpha: ndarray | None,  # if the attention itself was used
    g: ndarray,
    scratch: ndarray,  # shaped like g. Either may be d_raw.
    d_raw: ndarray,
    gat: tuple | None,  # t, s, the slope and d_t: to go on back through GAT's LeakyReLU
) -> None:
    """d_raw[e] = dropped g - alpha sum_i(dropped g), the gradient of the scores.

    For GAT it is then multiplied by LeakyReLU's derivative.
    """
    if gat is not None:
        t, s, slope, d_t = gat
    heads = alpha.shape[1]
    targets = range(bounds[block], bounds[block + 1])
    for h in range(0, heads, NARROW):
        count = heads - h
        for i in targets:
            edges = range(at(starts, i), at(starts, i + 1))
            mean = own = d_own = zeros(alpha, NARROW)
            if gat is not None:
                own = load(t, i * heads + h, count, NARROW)
            for e in edges:
                if gat is not None:
                    fetch_ahead(s, sources, e)
                k = e * heads + h
                pull = load(dropped, k, count, NARROW) * load(g, k, count, NARROW)
                mean = mean + pull
                if gat is None:
                    # Stored, so rounded as in the mean: a saturated softmax then cancels exactly.
                    # GATv2's vector would magnify the rest that a fused multiply-add leaves.
                    store(scratch, k, count, pull)
                if d_alpha is not None:
                    mean = mean + load(alpha, k, count, NARROW) * load(d_alpha, k, count, NARROW)
            for e in edges:
                k = e * heads + h
                d_score = load(scratch, k, count, NARROW)
                if gat is not None:
                    d_score = load(dropped, k, count, NARROW) * d_score
                weight = load(alpha, k, count, NARROW)
                d_score = d_score - weight * mean
                if d_alpha is not None:
                    d_score = d_score + weight * load(d_alpha, k, count, NARROW)
                if gat is not None:
                    raw = own + load(s, at(sources, e) * heads + h, count, NARROW)
                    d_score = if_above(raw, 0, d_score, d_score * slope)
                    d_own = d_own + d_score
                store(d_raw, k, count, d_score)
            if gat is not None:
                store(d_t, i * heads + h, count, d_own)


@kernel
def sum_entries(
    bounds: ndarray, block: int, starts: ndarray, slots: ndarray, values: ndarray, out: ndarray
) -> None:
    """out[r] = sum over r's entries of values[slot]."""
    heads = out.shape[1]
    for h in range(0, heads, NARROW):
        for row in range(bounds[block], bounds[block + 1]):
            sums = zeros(values, NARROW)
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
    packed = packing(heads, features)
    for v in range(packed.vectors):
        h, f = v * packed.each, v * WIDE
        vectors, d_vectors = load(att, f, WIDE, WIDE), zeros(att, WIDE)
        for n in nodes:
            k, d_each = n * size + f, load_per_head(d_scores, n * heads + h, features)
            d_vectors = d_vectors + d_each * load(z, k, WIDE, WIDE)
            store(d_z, k, WIDE, load(d_z, k, WIDE, WIDE) + d_each * vectors)
        store(d_att, block * size + f, WIDE, d_vectors)
    for h in range(packed.heads, heads):
        for f in range(h * features, h * features + packed.wide, WIDE):
            count = (h + 1) * features - f
            vectors, d_vectors = load(att, f, count, WIDE), zeros(att, WIDE)
            for n in nodes:
                k, d_score = n * size + f, at(d_scores, n * heads + h)
                d_vectors = d_vectors + d_score * load(z, k, count, WIDE)
                store(d_z, k, count, load(d_z, k, count, WIDE) + d_score * vectors)
            store(d_att, block * size + f, count, d_vectors)
        for f in range(h * features + packed.wide, (h + 1) * features, NARROW):
            count = (h + 1) * features - f
            vector, d_vector = load(att, f, count, NARROW), zeros(att, NARROW)
            for n in nodes:
                k, d_score = n * size + f, at(d_scores, n * heads + h)
                d_vector = d_vector + d_score * load(z, k, count, NARROW)
                store(d_z, k, count, load(d_z, k, count, NARROW) + d_score * vector)
            store(d_att, block * size + f, count, d_vector)
