"""Inputs to try a layer on. Cora is symmetric and mild, so most of these are neither."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.agreement.oracle import solve
from harness.operators import OPERATORS, Operator
from harness.operators.operator import MATRICES, VECTORS
from impls.contract import Graph, Params

# The axes of each of the layer's tensors, as n(odes), e(dges), i(nputs), h(eads) and f(eatures).
AXES = {
    **dict.fromkeys(MATRICES, "ihf"),
    **dict.fromkeys(VECTORS, "hf"),
    "score_bias": "h",
    "keep": "eh",
    "value_keep": "nhf",
}


@dataclass(eq=False)
class Probe:
    """Its values are held in float64 but fit float32, so both dtypes face the same problem."""

    name: str
    x: Tensor
    edge_index: Tensor
    params: Params
    targets: int = -1
    sparse: bool = False  # hand x over as SparseRows
    smooth: bool = True  # fit for checking gradients
    by_hand: Any = None  # the right output, worked out without the oracle
    memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def graph(self) -> Graph:
        return Graph(self.edge_index, len(self.x), self.targets)

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.params.attention]

    def changed(self, **params: Any) -> "Probe":
        return replace(self, params=replace(self.params, **params), by_hand=None)


def select(probe: Probe, axis: str, kept: Tensor) -> Probe:
    """The probe with only the `kept` places along one of the AXES."""

    def cut(tensor: Tensor | None, axes: str) -> Tensor | None:
        if tensor is None or axis not in axes:
            return tensor
        return tensor.index_select(axes.index(axis), kept.nonzero()[:, 0])

    smaller = probe.changed(**{k: cut(getattr(probe.params, k), axes) for k, axes in AXES.items()})
    x = cut(probe.x, "ni" if probe.x.dim() == 2 else "nhi")
    return replace(smaller, x=x, edge_index=cut(probe.edge_index, "-e"))  # type: ignore[arg-type]


def exact(values: Any) -> Tensor:
    return torch.as_tensor(np.asarray(values, np.float32), dtype=torch.float64)


def tiny(
    name: str,
    x: list[float],
    edges: str,
    right: Any = None,
    *,
    weight: Any = 1,
    target: Any = 0,
    source: Any = 0,
) -> Probe:
    """One feature per head. `edges` reads like "0>0 0>1", from source to target."""
    pairs = torch.tensor([[int(end) for end in edge.split(">")] for edge in edges.split()])
    weight, target, source = map(exact, np.broadcast_arrays(weight, target, source))
    params = Params(weight.reshape(1, -1, 1), target.reshape(-1, 1), source.reshape(-1, 1))
    return Probe(name, exact(x)[:, None], pairs.T.contiguous(), params, smooth=False, by_hand=right)


def hand_checked() -> list[Probe]:
    pair, loops = "0>0 1>0 0>1 1>1", "0>0 1>1"
    return [
        tiny("two linked nodes", [-1, 2], pair, [1.713952, 0.831918], target=-1, source=0.75),
        tiny("one directed edge", [1, 2], "0>0 0>1 1>1", [1, 1.5]),
        tiny("scores near 100", [100, 101], pair, [100.731059] * 2, source=1),
        tiny("scores far apart", [1, 50], loops, [1, 50], source=1),
        tiny("scores above 2", [3, 5], pair, [4.761594] * 2, source=1),
        tiny("two heads", [1, 2], loops, [[1, 10], [2, 20]], weight=[1, 10]),
        tiny("two attention vectors", [1, 2], pair, [[1.5, 1.731059]] * 2, source=[0, 1]),
        tiny("unsorted edges", [1, 2], "1>0 1>1 0>0", [1.5, 2]),
        tiny("an isolated last node", [1, 2, 6], f"{pair} 2>2", [1.5, 1.5, 6]),
        _worked_example(),
    ]


def _worked_example() -> Probe:
    """Node 0 scores nodes 1 and 2 at 7210 and 8040, so it copies node 2."""
    x = exact([range(1, 6), range(3, 8), range(4, 9)])
    weight = exact([range(1, 7), [4, 5, 6, 7, 8, 7], *([7, 8, 9, 10, 11, k] for k in (8, 9, 10))])
    vector = exact([range(1, 7)])
    edge_index = torch.tensor([[0, 1, 2, 1, 2], [0, 0, 0, 1, 2]])
    last = [171, 201, 231, 261, 291, 250]
    right = [last, [145, 170, 195, 220, 245, 210], last]
    params = Params(weight[:, None], vector, vector.clone())
    return Probe("scores in the thousands", x, edge_index, params, smooth=False, by_hand=right)


def _edges(rng: np.random.Generator, kind: str, nodes: int) -> np.ndarray:
    """Shuffled, with one self-loop for each node."""
    pairs = rng.integers(nodes, size=(2, 3 * nodes))
    if kind == "undirected":
        pairs = np.hstack([pairs, pairs[::-1]])
    elif kind == "isolated":  # the first, the last and about a third of the others
        lonely = [0, nodes - 1, *rng.integers(nodes, size=nodes // 3)]
        pairs = pairs[:, ~np.isin(pairs, lonely).any(0)]
    elif kind == "hub":
        spokes = np.stack([np.arange(nodes), np.full(nodes, rng.integers(nodes))])
        pairs = np.hstack([spokes, spokes[::-1], pairs[:, : nodes // 4]])
    elif kind == "complete":
        pairs = np.indices((nodes, nodes)).reshape(2, -1)
    codes = np.unique([*(pairs[0] * nodes + pairs[1]), *np.arange(nodes) * (nodes + 1)])
    return np.stack(np.divmod(rng.permutation(codes), nodes))


def on_graph(
    rng: np.random.Generator,
    name: str,
    x: np.ndarray,
    edges: np.ndarray,
    heads: int,
    features: int,
    slope: float = 0.2,
    scores: float = 1.0,
) -> Probe:
    """Random parameters, scaled so that scores are about as large as `scores`."""
    weight = rng.normal(size=(x.shape[1], heads, features)) / np.sqrt(x.shape[1])
    size = float(np.sqrt(np.square(x).mean() * features)) or 1
    target, source = rng.normal(size=(2, heads, features)) * scores / size
    params = Params(exact(weight), exact(target), exact(source), slope)
    return Probe(name, exact(x), torch.as_tensor(edges), params)


def drawn(rng: np.random.Generator, name: str, kind: str, *sizes: int, **options: float) -> Probe:
    nodes, inputs, heads, features = sizes
    x, edges = rng.normal(size=(nodes, inputs)), _edges(rng, kind, nodes)
    return on_graph(rng, name, x, edges, heads, features, **options)


def small(rng: np.random.Generator) -> Iterator[Probe]:
    """Mild graphs, on which a fault's outputs do not depend on how it is written."""
    for kind in ("directed", "undirected", "isolated", "complete"):
        for slope in (0.2, round(rng.uniform(0.3, 0.9), 2)):
            sizes = rng.integers((5, 2, 2, 2), (12, 6, 5, 5)).tolist()
            yield drawn(rng, f"a small {kind} graph", kind, *sizes, slope=slope, scores=1.5)


def keep(rng: np.random.Generator, rate: float, *shape: int) -> Tensor:
    return torch.as_tensor((rng.random(shape) >= rate) / (1 - rate))


def for_operator(rng: np.random.Generator, probe: Probe, operator: Operator) -> Probe:
    """A probe for GAT, with the tensors that the operator learns and zeros for other vectors."""
    if operator is probe.operator:
        return probe
    weight, vector = probe.params.weight, probe.params.att_source
    changes: dict[str, Any] = {"attention": operator.attention}
    changes |= {name: torch.zeros_like(vector) for name in VECTORS if name not in operator.learns}
    if "score_bias" not in operator.learns:
        changes["score_bias"] = None
    for name in operator.matrices[1:]:
        # The vectors set how large a probe's scores are. Without any, the last matrix must.
        carries_scores = name == operator.matrices[-1] and not operator.vectors
        size = weight.abs().mean() * (vector.norm(dim=1).mean() if carries_scores else 1)
        changes[name] = exact(rng.normal(size=weight.shape) * float(size))
    return probe.changed(**changes)


def at_kink(probe: Probe) -> bool:
    """Whether rounding could tip a LeakyReLU's input over zero, where its gradient jumps."""
    if not probe.operator.has_leaky_relu:
        return False
    sizes = {k: v.abs() for k, v in vars(probe.params).items() if isinstance(v, Tensor)}
    raw = solve(probe.x, probe.graph, probe.params).raw_scores
    terms = solve(probe.x.abs(), probe.graph, probe.changed(**sizes).params).raw_scores
    assert raw is not None and terms is not None
    return bool(((raw.abs() <= 2e-7 * terms) & ((terms > 0) | (not probe.sparse))).any())


def off_kink(rng: np.random.Generator, probe: Probe) -> Probe:
    """The probe, nudged until its gradients are well defined, or marked unfit for them."""
    for _ in range(8):
        if not probe.smooth or not at_kink(probe):
            return probe
        weight = probe.params.weight.numpy()
        probe = probe.changed(weight=exact(weight * rng.normal(1, 0.05, weight.shape)))
    return replace(probe, smooth=False)
