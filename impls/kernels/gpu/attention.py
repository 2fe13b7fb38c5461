"""Triton kernels for GAT's and GATv2's attention, forward and backward.

A program takes one node and H of its heads, and walks its edges E at a time. Every tile is
[edges, heads, features], with an axis of 1 where it does not vary. Programs write apart and use no
atomics, so a result repeats bit for bit. An optional tensor that is None compiles away; GATv2 is
the case with no att_target.

Each kernel is launched for all rows, when it skips the hubs, and then for `hubs` with more warps.
"""

import triton
import triton.language as tl

from impls.kernels.gpu import layout

HUB_DEGREE = tl.constexpr(layout.HUB_DEGREE)


@triton.jit
def _locate(
    starts: tl.tensor,
    hubs: tl.tensor,
    HEADS: tl.constexpr,
    FEATURES: tl.constexpr,
    H: tl.constexpr,
    F: tl.constexpr,
) -> tuple:
    """This program's row, its entries, its heads, and the cells of a node's row that they own."""
    if hubs is None:
        row = tl.program_id(0).to(tl.int64)
    else:
        row = tl.load(hubs + tl.program_id(0))
    head = tl.program_id(1) * H + tl.arange(0, H)[None, :, None]
    feature = tl.arange(0, F)[None, None, :]
    cell, inside = head * FEATURES + feature, (head < HEADS) & (feature < FEATURES)
    return row, tl.load(starts + row), tl.load(starts + row + 1), head, cell, inside


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.sum(a * b, 2, keep_dims=True)


@triton.jit
def _total(per_edge: tl.tensor) -> tl.tensor:
    return tl.sum(per_edge, 0, keep_dims=True)


@triton.jit
def _leak(raw: tl.tensor, value: tl.tensor, slope: tl.tensor) -> tl.tensor:
    """`value` times the LeakyReLU's derivative at `raw`."""
    return tl.where(raw > 0, value, value * slope)


@triton.jit
def _dropped(value: tl.tensor, keep: tl.tensor, place: tl.tensor, live: tl.tensor) -> tl.tensor:
    if keep is not None:
        value *= tl.load(keep + place, live, 0)
    return value


@triton.jit
def attend(
    starts: tl.tensor,
    columns: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    att_source: tl.tensor,
    att_target: tl.tensor,
    score_bias: tl.tensor,
    keep: tl.tensor,
    value_keep: tl.tensor,
    slope: tl.float64,
    scores: tl.tensor,  # [edges, heads]: GAT's before its LeakyReLU
    softmax: tl.tensor,  # [targets, heads, 3]: the largest score, the sum of powers, and scratch
    out: tl.tensor,
    hubs: tl.tensor,
    HEADS: tl.constexpr,
    FEATURES: tl.constexpr,
    E: tl.constexpr,
    H: tl.constexpr,
    F: tl.constexpr,
) -> None:
    """Scores, softmax, dropout and aggregation in one pass, rescaling as the maximum grows."""
    i, first, last, head, cell, inside = _locate(starts, hubs, HEADS, FEATURES, H, F)
    if hubs is None:
        if last - first > HUB_DEGREE:
            return
    att = tl.load(att_source + cell, inside, 0)
    slope = tl.full([], slope, att.dtype)
    own = tl.load(target + i * (HEADS * FEATURES) + cell, inside, 0)
    if att_target is not None:
        # Through memory, or Triton would take this sum twice, in different orders: once for the
        # scores that are stored and once for those that are used. Large scores would then disagree.
        term = softmax + (i * HEADS + head) * 3 + 2
        tl.store(term, _dot(own, tl.load(att_target + cell, inside, 0)), head < HEADS)
        tl.debug_barrier()
        own = tl.load(term, head < HEADS, 0)
    if score_bias is not None:
        own += tl.load(score_bias + head, head < HEADS, 0)

    top = tl.full([1, H, 1], float("-inf"), att.dtype)
    norm = tl.zeros([1, H, 1], att.dtype)
    sums = tl.zeros([1, H, F], att.dtype)
    for start in range(first, last, E):
        e = start + tl.arange(0, E)[:, None, None]
        edge, live = e * HEADS + head, (e < last) & (head < HEADS)
        node = tl.load(columns + e, e < last, 0).to(tl.int64) * (HEADS * FEATURES) + cell
        z = tl.load(source + node, (e < last) & inside, 0)
        if att_target is None:
            score = _dot(_leak(own + z, own + z, slope), att)
            tl.store(scores + edge, score, live)
        else:
            raw = own + _dot(z, att)
            tl.store(scores + edge, raw, live)
            score = _leak(raw, raw, slope)
        score = tl.where(e < last, score, float("-inf"))
        higher = tl.maximum(top, tl.max(score, 0, keep_dims=True))
        power, fade = tl.exp(score - higher), tl.exp(top - higher)
        value = _dropped(z, value_keep, node, (e < last) & inside)
        sums = sums * fade + _total(_dropped(power, keep, edge, live) * value)
        norm = norm * fade + _total(power)
        top = higher
    tl.store(softmax + (i * HEADS + head) * 3, top, head < HEADS)
    tl.store(softmax + (i * HEADS + head) * 3 + 1, norm, head < HEADS)
    tl.store(out + i * (HEADS * FEATURES) + cell, sums / tl.where(last > first, norm, 1), inside)


@triton.jit
def target_gradients(
    starts: tl.tensor,
    columns: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    att_source: tl.tensor,
    att_target: tl.tensor,
    keep: tl.tensor,
    value_keep: tl.tensor,
    slope: tl.float64,
    scores: tl.tensor,
    softmax: tl.tensor,
    d_out: tl.tensor,
    d_attention: tl.tensor,
    d_edges: tl.tensor,  # [edges, heads, 2]: the attention after dropout, and the score's gradient
    d_target: tl.tensor,
    d_att: tl.tensor,  # [nodes, 2, heads, features]: each node's share as target and as source
    d_bias: tl.tensor,  # [targets, heads]: likewise
    hubs: tl.tensor,
    HEADS: tl.constexpr,
    FEATURES: tl.constexpr,
    E: tl.constexpr,
    H: tl.constexpr,
    F: tl.constexpr,
) -> None:
    """Back through the softmax: d_score = alpha (d_alpha - the mean of d_alpha under alpha)."""
    i, first, last, head, cell, inside = _locate(starts, hubs, HEADS, FEATURES, H, F)
    if hubs is None:
        if last - first > HUB_DEGREE:
            return
    here = i * (HEADS * FEATURES) + cell
    own, d_own = tl.load(target + here, inside, 0), tl.load(d_out + here, inside, 0)
    slope = tl.full([], slope, own.dtype)
    top = tl.load(softmax + (i * HEADS + head) * 3, head < HEADS, 0)
    norm = tl.load(softmax + (i * HEADS + head) * 3 + 1, head < HEADS, 1)

    mean = tl.zeros([1, H, 1], own.dtype)
    for start in range(first, last, E):
        e = start + tl.arange(0, E)[:, None, None]
        edge, live = e * HEADS + head, (e < last) & (head < HEADS)
        node = tl.load(columns + e, e < last, 0).to(tl.int64) * (HEADS * FEATURES) + cell
        value = tl.load(source + node, (e < last) & inside, 0)
        value = _dropped(value, value_keep, node, (e < last) & inside)
        d_alpha = _dropped(_dot(d_own, value), keep, edge, live)
        if d_attention is not None:
            d_alpha += tl.load(d_attention + edge, live, 0)
        score = tl.load(scores + edge, live, 0)
        if att_target is not None:
            score = _leak(score, score, slope)
        alpha = tl.where(live, tl.exp(score - top) / norm, 0)
        mean += _total(alpha * d_alpha)
        tl.store(d_edges + 2 * edge, alpha, live)  # both are finished below
        tl.store(d_edges + 2 * edge + 1, d_alpha, live)
    tl.debug_barrier()  # another thread may read what this one wrote

    pull = tl.zeros([1, H, F if att_target is None else 1], own.dtype)
    for start in range(first, last, E):
        e = start + tl.arange(0, E)[:, None, None]
        edge, live = e * HEADS + head, (e < last) & (head < HEADS)
        alpha = tl.load(d_edges + 2 * edge, live, 0)
        d_score = alpha * (tl.load(d_edges + 2 * edge + 1, live, 0) - mean)
        if att_target is None:
            node = tl.load(columns + e, e < last, 0).to(tl.int64) * (HEADS * FEATURES) + cell
            raw = own + tl.load(source + node, (e < last) & inside, 0)
            pull += _total(_leak(raw, d_score, slope))
        else:
            d_score = _leak(tl.load(scores + edge, live, 0), d_score, slope)
            pull += _total(d_score)
        tl.debug_barrier()  # and may not have read yet what this one overwrites
        tl.store(d_edges + 2 * edge + 1, d_score, live)
        if keep is not None:
            tl.store(d_edges + 2 * edge, _dropped(alpha, keep, edge, live), live)

    if att_target is None:
        att = tl.load(att_source + cell, inside, 0)
    else:
        att = tl.load(att_target + cell, inside, 0)
    tl.store(d_target + here, pull * att, inside)
    tl.store(d_att + 2 * i * (HEADS * FEATURES) + cell, pull * own, inside)
    if d_bias is not None:
        tl.store(d_bias + i * HEADS + head, pull, head < HEADS)


@triton.jit(do_not_specialize=["finished"])
def source_gradients(
    starts: tl.tensor,
    columns: tl.tensor,
    places: tl.tensor,  # of each entry among the edges by target
    source: tl.tensor,
    target: tl.tensor,  # for GATv2 only
    att_source: tl.tensor,
    value_keep: tl.tensor,
    slope: tl.float64,
    d_edges: tl.tensor,
    d_out: tl.tensor,
    d_source: tl.tensor,
    finished: tl.int32,  # this many leading rows of d_source already hold their part as targets
    d_att: tl.tensor,
    hubs: tl.tensor,
    HEADS: tl.constexpr,
    FEATURES: tl.constexpr,
    E: tl.constexpr,
    H: tl.constexpr,
    F: tl.constexpr,
) -> None:
    """Sum what a node's outgoing edges send back, through its value and through its scores."""
    j, first, last, head, cell, inside = _locate(starts, hubs, HEADS, FEATURES, H, F)
    if hubs is None:
        if last - first > HUB_DEGREE:
            return
    here = j * (HEADS * FEATURES) + cell
    own = tl.load(source + here, inside, 0)
    slope = tl.full([], slope, own.dtype)
    d_own = tl.load(d_source + here, inside & (j < finished), 0)

    d_value = tl.zeros([1, H, F], own.dtype)
    pull = tl.zeros([1, H, 1 if target is None else F], own.dtype)
    for start in range(first, last, E):
        e = start + tl.arange(0, E)[:, None, None]
        edge, live = tl.load(places + e, e < last, 0) * HEADS + head, (e < last) & (head < HEADS)
        node = tl.load(columns + e, e < last, 0).to(tl.int64) * (HEADS * FEATURES) + cell
        d_sum = tl.load(d_out + node, (e < last) & inside, 0)
        d_value += _total(tl.load(d_edges + 2 * edge, live, 0) * d_sum)
        d_score = tl.load(d_edges + 2 * edge + 1, live, 0)
        if target is not None:
            d_score = _leak(own + tl.load(target + node, (e < last) & inside, 0), d_score, slope)
        pull += _total(d_score)

    d_own += _dropped(d_value, value_keep, here, inside)
    d_own += pull * tl.load(att_source + cell, inside, 0)
    tl.debug_barrier()  # every thread has read d_source
    tl.store(d_source + here, d_own, inside)
    tl.store(d_att + (2 * j + 1) * (HEADS * FEATURES) + cell, pull * own, inside)
