"""How a module is called: what each argument of `forward` gets, and where its output lies."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter
from itertools import product
from typing import Any, NamedTuple

from torch import Tensor, nn

from harness.adapters.graphs import ADJACENCY, DGL_GRAPH, EDGE_INDEX, Edges, Family, GraphForm
from harness.adapters.roles import IN_CALL, Role, family_of, forms_for, role_of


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


def _per_edge(given: Given, value: int, *shape: int) -> Tensor:
    return given.x.new_full((given.edges.index.shape[1], *shape), value)


NODE_KEYS = ("h", "x", "feat")
X = Value("{x}", lambda given: given.x)
GRAPH = Value("{graph}", lambda given: given.graph)
NOTHING = Value("None", lambda given: None)
TWICE = Value("({x}, the same)", lambda given: (given.x, given.x))
PACKED = [
    Value("({x}, {graph})", lambda given: (given.x, given.graph)),
    Value("({graph}, {x})", lambda given: (given.graph, given.x)),
]
HOLDERS = {
    Value("a PyG Data with {x} and {graph}", _data): EDGE_INDEX,
    Value("{graph} that holds {x}", _graph_with_features): DGL_GRAPH,
}
EXTRAS = {
    Role.FEATURES: [X],
    Role.SOURCES: [Value("sources [E]", lambda given: given.edges.index[0].clone()), X],
    Role.TARGETS: [Value("targets [E]", lambda given: given.edges.index[1].clone()), X],
    Role.NODES: [Value("N", lambda given: given.edges.nodes)],
    Role.BATCH: [Value("zeros [N]", lambda given: given.edges.index.new_zeros(given.edges.nodes))],
    Role.TRAINING: [Value("its mode", lambda given: given.training)],
    Role.EDGE_VALUES: [
        NOTHING,
        Value("ones [E]", lambda given: _per_edge(given, 1)),
        Value("ones [E, 1]", lambda given: _per_edge(given, 1, 1)),
    ],
    Role.GRAPH: [
        NOTHING,
        GRAPH,
        Value(ADJACENCY.words, lambda given: ADJACENCY.make(given.edges)),
        Value(EDGE_INDEX.words, lambda given: EDGE_INDEX.make(given.edges)),
    ],
    Role.UNKNOWN: [NOTHING],
}
# The axes of x and of a dense graph. A digit is a batch of so many copies.
X_AXES = ("NF", "1NF", "2NF", "11NF", "1FN", "N1F", "1N1F", "1FN1")
GRAPH_AXES = ("NM", "1NM", "2NM", "NM1", "11NM", "1NM1")


@dataclass(frozen=True)
class Convention:
    arguments: tuple[tuple[str, Value], ...]  # a name is empty for *args
    form: GraphForm | None = None
    graph_name: str = ""
    x_axes: str = "NF"
    graph_axes: str = "NM"

    def __str__(self) -> str:
        x, graph = f"x {_shape(self.x_axes)}", self.form.words if self.form else ""
        if self.form and self.form.is_dense:
            graph += f" {_shape(self.graph_axes)}"
        parts = [f"{name}={value.words}".lstrip("=") for name, value in self.arguments]
        return f"forward({', '.join(parts)})".format(x=x, graph=graph)

    @property
    def takes_graph(self) -> bool:
        return bool(self.form) or any(it is EXTRAS[Role.SOURCES][0] for _, it in self.arguments)

    def graph(self, edges: Edges) -> Any:
        graph = self.form.make(edges) if self.form else None
        return graph if self.graph_axes == "NM" else _with_axes(graph, self.graph_axes)

    def apply(self, module: nn.Module, x: Tensor, graph: Any, edges: Edges) -> Any:
        if self.form is DGL_GRAPH:
            graph = graph.local_var()  # modules leave their tensors on it
        given = Given(_with_axes(x, self.x_axes), graph, edges, module.training)
        unnamed = [value.of(given) for name, value in self.arguments if not name]
        return module(*unnamed, **{name: it.of(given) for name, it in self.arguments if name})


def _shape(axes: str) -> str:
    return f"[{', '.join(axes.replace('M', 'N'))}]"


def _with_axes(matrix: Any, axes: str) -> Tensor:
    if "FN" in axes:
        matrix = matrix.T
    for place, axis in enumerate(axes):
        if axis.isdigit():
            matrix = matrix.unsqueeze(place)
    return matrix.expand(2, -1, -1).contiguous() if axes[0] == "2" else matrix.contiguous()


def conventions(module: nn.Module, has_graph: bool) -> Iterator[Convention]:
    """All that are worth trying, the likeliest first. `has_graph`: from its constructor."""
    plain = [each for each in _arrangements(module) if not (has_graph and each.takes_graph)]
    for x_axes, convention in product(X_AXES, plain or list(_arrangements(module))):
        form = convention.form
        is_tensor = form and form.is_dense and not form.name.startswith("numpy")
        for graph_axes in GRAPH_AXES if is_tensor else ["NM"]:
            if graph_axes[0] != "2" or x_axes[0] == "2":
                yield Convention(
                    convention.arguments, form, convention.graph_name, x_axes, graph_axes
                )


def _arrangements(module: nn.Module) -> Iterator[Convention]:
    parameters = list(inspect.signature(module.forward).parameters.values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    roles = {parameter.name: role_of(parameter, IN_CALL) for parameter in named}
    required = [parameter.name for parameter in named if parameter.default is Parameter.empty]
    if not named:
        for form, pair in product(forms_for(""), [(X, GRAPH), (GRAPH, X)]):
            yield Convention((("", pair[0]), ("", pair[1])), form)
        return
    required = required or [named[0].name]
    graphs = [name for name in roles if roles[name] == Role.GRAPH]
    graphs = [name for name in graphs if name in required] or graphs
    unnamed = [name for name in required if roles[name] in (Role.UNKNOWN, Role.EDGE_VALUES)]
    for name in graphs or (unnamed[::-1] if required[1:] else []):
        others = {other: roles[other] for other in required if other != name}
        for values, form in product(_fillings(others), forms_for(name)):
            values = values | {name: GRAPH}
            yield Convention(tuple((it, values[it]) for it in roles if it in values), form, name)
    if all(name not in required and family_of(name) == Family.MASK for name in graphs):
        if len(required) == 1:
            yield from _in_one_argument(required[0])
        if not unnamed[1:]:
            for values in _fillings({name: roles[name] for name in required}):
                yield Convention(tuple(values.items()))
    elif len(required) == 1 and required[0] in graphs:
        yield from _in_one_argument(required[0])


def _in_one_argument(name: str) -> Iterator[Convention]:
    for value, form in product(PACKED, forms_for("")):
        if form is not DGL_GRAPH or "dgl" in sys.modules:
            yield Convention(((name, value),), form)
    for value, form in HOLDERS.items():
        yield Convention(((name, value),), form)


def _fillings(roles: Mapping[str, Role]) -> Iterator[dict[str, Value]]:
    """Values for the arguments beside the graph. One of them at least must be x."""
    choices = {name: EXTRAS[role] for name, role in roles.items()}
    features = [name for name, role in roles.items() if role == Role.FEATURES]
    unknown = [name for name, role in roles.items() if role in (Role.UNKNOWN, Role.NODES)]
    if len(features) <= 1 and (features or unknown):
        choices[(features or unknown)[0]] = [X, TWICE]
    for values in product(*choices.values()):
        if X in values or TWICE in values:
            yield dict(zip(choices, values, strict=True))
