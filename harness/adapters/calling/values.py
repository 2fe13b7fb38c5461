"""What an argument of `forward` may be given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from harness.adapters.calling.graphs import ADJACENCY, DGL_GRAPH, EDGE_INDEX, Edges
from harness.adapters.calling.roles import Role


class Given(NamedTuple):
    x: Tensor  # with the convention's axes
    graph: Any  # in its form
    edges: Edges
    training: bool


@dataclass(frozen=True)
class Value:
    words: str  # with {x} and {graph} to fill in
    of: Callable[[Given], Any]


def _data(given: Given) -> Any:
    from torch_geometric.data import Data

    return Data(x=given.x, edge_index=given.graph)


def _graph_with_features(given: Given) -> Any:
    given.graph.ndata.update(dict.fromkeys(NODE_KEYS, given.x))
    return given.graph


def _per_edge(given: Given, *shape: int) -> Tensor:
    return given.x.new_ones(given.edges.index.shape[1], *shape)


NODE_KEYS = ("h", "x", "feat")
X = Value("{x}", lambda given: given.x)
GRAPH = Value("{graph}", lambda given: given.graph)
SOURCES = Value("sources [E]", lambda given: given.edges.index[0].clone())
NOTHING = Value("None", lambda given: None)
TWICE = Value("({x}, the same)", lambda given: (given.x, given.x))
PACKED = [  # x and the graph in one argument
    Value("({x}, {graph})", lambda given: (given.x, given.graph)),
    Value("({graph}, {x})", lambda given: (given.graph, given.x)),
]
HOLDERS = {  # likewise, with the one form of graph that each holds
    Value("a PyG Data with {x} and {graph}", _data): EDGE_INDEX,
    Value("{graph} that holds {x}", _graph_with_features): DGL_GRAPH,
}
CHOICES = {  # for a required argument beside the graph, the likeliest first
    Role.FEATURES: [X],
    Role.SOURCES: [SOURCES, X],
    Role.TARGETS: [Value("targets [E]", lambda given: given.edges.index[1].clone()), X],
    Role.NODES: [Value("N", lambda given: given.edges.nodes)],
    Role.BATCH: [Value("zeros [N]", lambda given: given.edges.index.new_zeros(given.edges.nodes))],
    Role.TRAINING: [Value("its mode", lambda given: given.training)],
    Role.EDGE_VALUES: [
        NOTHING,
        Value("ones [E]", lambda given: _per_edge(given)),
        Value("ones [E, 1]", lambda given: _per_edge(given, 1)),
        Value("ones [E, F]", lambda given: _per_edge(given, given.x.shape[-1])),
        Value("ones [N, 1]", lambda given: given.x.new_ones(given.edges.nodes, 1)),
    ],
    Role.GRAPH: [
        NOTHING,
        GRAPH,
        Value(ADJACENCY.words, lambda given: ADJACENCY.make(given.edges)),
        Value(EDGE_INDEX.words, lambda given: EDGE_INDEX.make(given.edges)),
    ],
    Role.UNKNOWN: [NOTHING],
}
