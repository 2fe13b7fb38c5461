"""Probes at the extremes of size and score, and of what a layer declares."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.agreement.probes import Probe, drawn, exact, keep, on_graph

_EXTRAS = {"score_bias", "value_dropout", "per_head_dropout", "sparse_features", "target_rows"}


def awkward(rng: np.random.Generator) -> Iterator[Probe]:
    yield drawn(rng, "a single node", "directed", 1, 3, 2, 2)
    for slope in (0.0, 0.01, 1.0):  # one size, so that a layer which caches by size is caught
        yield drawn(rng, f"slope {slope}", "directed", 9, 4, 2, 3, slope=slope)
    for heads, features in ((1, 1), (1, 7), (8, 8), (17, 8), (3, 64), (2, 137), (40, 1)):
        inputs = int(rng.choice([1, 16, 300]))
        yield drawn(rng, f"{heads} heads of {features}", "directed", 23, inputs, heads, features)
    for scores in (1e-3, 8, 40, 1e3, 1e5):
        yield drawn(rng, f"scores near {scores:g}", "undirected", 20, 5, 3, 4, scores=scores)

    plain = drawn(rng, "", "directed", 16, 4, 2, 3)
    for sort in (0, 1):
        edges = plain.edge_index[:, plain.edge_index[sort].argsort()]
        yield replace(plain, name="sorted edges", edge_index=edges)
    for size in (1e-6, 1e5):
        scaled = on_graph(
            rng, f"features near {size:g}", plain.x.numpy() * size, edges.numpy(), 2, 3
        )
        yield replace(scaled, smooth=False)
    yield replace(plain, name="featureless nodes", x=plain.x * (plain.x[:, :1] > 0), smooth=False)
    yield replace(plain, name="tied scores", x=plain.x[:2].repeat(8, 1), smooth=False)
    for size in (2**10, 2**20):
        low = {
            key: -size * getattr(plain.params, key).abs() for key in ("att_target", "att_source")
        }
        negative = plain.changed(weight=plain.params.weight.abs(), **low)
        yield replace(negative, name="very negative scores", x=plain.x.abs(), smooth=False)

    yield drawn(rng, "300 nodes", "undirected", 300, 6, 3, 4)
    yield drawn(rng, "a hub of 1,100", "hub", 1100, 3, 2, 2)
    yield replace(drawn(rng, "a hub of 4,200", "hub", 4200, 2, 1, 1), smooth=False)


def declared(rng: np.random.Generator, supports: frozenset[str]) -> Iterator[Probe]:
    """One probe for each thing that the layer declares, and one with all of them."""
    extras = sorted(supports & _EXTRAS)
    combinations = [[name] for name in extras]
    if extras:
        combinations.append(extras)
    for wanted in combinations:
        probe = drawn(rng, " and ".join(wanted), "directed", 14, 6, 3, 4)
        if "score_bias" in wanted:
            probe = probe.changed(score_bias=exact(rng.normal(size=3)))
        if "value_dropout" in wanted:
            probe = probe.changed(value_keep=keep(rng, 0.5, 14, 3, 4))
        if "per_head_dropout" in wanted:
            probe = replace(probe, x=exact(rng.normal(size=(14, 3, 6))))
        if "sparse_features" in wanted:
            probe = replace(probe, x=probe.x * (probe.x > -0.3), sparse=True)
        if "target_rows" in wanted:
            edges = probe.edge_index[:, probe.edge_index[1] < 5]
            probe = replace(probe, edge_index=edges, targets=5)
        yield probe
