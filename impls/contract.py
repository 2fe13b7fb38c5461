"""What a layer is given: `layer(x, graph, params) -> [nodes, heads, features]`.

A plain layer sees only the fields without a default, and `keep`. It is given more only if its
attribute `supports` asks for it. That is a set of the names in `CAPABILITIES`, and of the values
of `params.attention` beyond "masked" that the layer computes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

T = TypeVar("T")
Features = Any  # [nodes, in]: a Tensor or, under "sparse_features", an impls.features.SparseRows
Layer = Callable[..., Any]
Output = Tensor | tuple[Tensor, Tensor]  # the second form under params.return_attention

CAPABILITIES = {
    "sparse_features": "x may be a SparseRows, which works in `x @ w` and `F.linear(x, w)`",
    "target_rows": "edges end in the first graph.num_targets nodes; only those rows are returned",
    "score_bias": "params.score_bias is added inside the LeakyReLU",
    "value_dropout": "params.value_keep multiplies the projected features after scoring",
    "per_head_dropout": "x may be [nodes, heads, in]: each head has its own input",
    "return_attention": "with params.return_attention, returns (output, attention [edges, heads])",
    "float64": "is exact in float64, so float32 accuracy there is a failure",
    "replay": "does the same work on every call, so it can be replayed; for built-in layers only",
    "cuda": "runs on a CUDA device",
}


@dataclass(eq=False)
class Graph:
    edge_index: Tensor  # int64 [2, edges]: sources, then targets
    num_nodes: int
    num_targets: int = -1  # by default, every node
    _prepared: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.num_targets < 0:
            self.num_targets = self.num_nodes

    def prepared(self, build: Callable[["Graph"], T]) -> T:
        """`build(graph)`, computed once for this graph."""
        if build not in self._prepared:
            self._prepared[build] = build(self)
        return self._prepared[build]


@dataclass(eq=False)
class Params:
    weight: Tensor  # [in, heads, features]
    att_target: Tensor  # [heads, features]
    att_source: Tensor  # [heads, features]; GATv2's only attention vector
    negative_slope: float = 0.2
    dropout: float = 0.0
    keep: Tensor | None = None  # [edges, heads], scaled by 1 / (1 - dropout)
    score_bias: Tensor | None = None  # [heads]
    value_keep: Tensor | None = None  # [nodes, heads, features], scaled likewise
    weight_target: Tensor | None = None  # like weight: GATv2's for the target, or the queries'
    attention: str = "masked"
    return_attention: bool = False
    weight_key: Tensor | None = None  # like weight: the keys', for dot-product attention

    def require(self, *kinds: str) -> None:
        """Refuse any other attention, which a layer would otherwise compute as one of these."""
        if self.attention not in kinds:
            raise ValueError(f"this layer computes {' or '.join(kinds)}, not {self.attention!r}")
        if (self.weight_target is not None) != (self.attention in ("v2", "dot")):
            raise ValueError("v2 and dot need weight_target, and no other attention takes it")
        if self.weight_target is not None and self.score_bias is not None:
            raise ValueError(f"{self.attention} takes no score_bias")


def declare(*capabilities: str, **attributes: Any) -> Callable[[Layer], Layer]:
    """Set a layer's `supports`, and optional attributes such as `stock`."""

    def mark(layer: Layer) -> Layer:
        vars(layer).update(attributes, supports=set(capabilities))
        return layer

    return mark


def targets_of(x: Features, graph: Graph) -> Features:
    """The rows of the nodes that edges end in. A slice of all would cost a copy of its gradient."""
    return x if x.shape[0] == graph.num_targets else x[: graph.num_targets]


def keep_mask(graph: Graph, params: Params) -> Tensor | None:
    """The attention mask to apply: the caller's if there is one, else a fresh draw."""
    if params.keep is not None or not params.dropout:
        return params.keep
    mask = params.weight.new_empty(graph.edge_index.shape[1], params.weight.shape[1])
    return mask.bernoulli_(1 - params.dropout).div_(1 - params.dropout)
