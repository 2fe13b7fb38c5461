"""How a module is called: what each argument of `forward` gets, and where its output lies."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import Parameter
from itertools import product
from typing import Any

from torch import Tensor, nn

from harness.adapters.calling.graphs import (
    DGL_GRAPH,
    NUMPY_ADJACENCY,
    Edges,
    Family,
    GraphForm,
)
from harness.adapters.calling.roles import IN_CALL, Role, family_of, forms_for, named, role_of
from harness.adapters.calling.values import (
    CHOICES,
    GRAPH,
    HOLDERS,
    PACKED,
    SOURCES,
    TWICE,
    Given,
    Value,
    X,
)

# The axes of x and of a dense graph: N(odes), F(eatures), and M for the nodes as sources.
# A digit is a batch of so many copies.
X_AXES = ("NF", "1NF", "2NF", "11NF", "1FN", "N1F", "1N1F", "1FN1")
GRAPH_AXES = ("NM", "1NM", "2NM", "NM1", "11NM", "1NM1")


@dataclass(frozen=True)
class Convention:
    arguments: tuple[tuple[str, Value], ...]  # a name is empty for *args
    form: GraphForm | None = None
    graph_name: str = ""  # of the argument that takes the graph alone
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
        return bool(self.form) or any(it is SOURCES for _, it in self.arguments)

    @property
    def copies(self) -> int:
        """Of x, in the batch that it is given."""
        return 2 if self.x_axes.startswith("2") else 1

    @property
    def is_dgl_by_chance(self) -> bool:
        """DGL takes seconds to import, so it comes late unless a name asks for it."""
        names = [name for name, _ in self.arguments]
        return self.form is DGL_GRAPH and Family.DGL not in map(family_of, names)

    @property
    def is_plain(self) -> bool:
        return (self.x_axes, self.graph_axes) == ("NF", "NM") and not self.is_dgl_by_chance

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


def conventions(module: nn.Module, has_graph: bool) -> list[Convention]:
    """All that are worth trying, the likeliest first. `has_graph`: from its constructor."""
    arrangements = list(_arrangements(module))
    if has_graph:
        arrangements = [each for each in arrangements if not each.takes_graph] or arrangements
    found = []
    for x_axes, each in product(X_AXES, arrangements):
        is_tensor = each.form and each.form.is_dense and each.form is not NUMPY_ADJACENCY
        for graph_axes in GRAPH_AXES if is_tensor else ["NM"]:
            if graph_axes[0] != "2" or x_axes[0] == "2":
                found.append(replace(each, x_axes=x_axes, graph_axes=graph_axes))
    return sorted(found, key=lambda each: (not each.takes_graph, each.is_dgl_by_chance))


def _arrangements(module: nn.Module) -> Iterator[Convention]:
    """Ways to share x and the graph among the arguments, with plain axes."""
    parameters = named(inspect.signature(module.forward).parameters.values())
    if not parameters:
        for form, pair in product(forms_for(""), [(X, GRAPH), (GRAPH, X)]):
            yield Convention((("", pair[0]), ("", pair[1])), form)
        return
    roles = {parameter.name: role_of(parameter, IN_CALL) for parameter in parameters}
    required = [each.name for each in parameters if each.default is Parameter.empty]
    required = required or [parameters[0].name]
    graphs = [name for name in roles if roles[name] == Role.GRAPH]
    graphs = [name for name in graphs if name in required] or graphs
    unknown = [name for name in required if roles[name] in (Role.UNKNOWN, Role.EDGE_VALUES)]

    # The graph has an argument of its own: one that is named so, or else any beside x.
    for name in graphs or (unknown[::-1] if len(required) > 1 else []):
        others = {other: roles[other] for other in required if other != name}
        for values, form in product(_fillings(others), forms_for(name)):
            values = values | {name: GRAPH}
            yield Convention(tuple((it, values[it]) for it in roles if it in values), form, name)

    # Or it comes with x, as two lists of ends, or not at all.
    may_need_none = all(name not in required and family_of(name) == Family.MASK for name in graphs)
    if len(required) == 1 and (may_need_none or required[0] in graphs):
        yield from _in_one_argument(required[0])
    if may_need_none and len(unknown) <= 1:
        for values in _fillings({name: roles[name] for name in required}):
            yield Convention(tuple(values.items()))


def _in_one_argument(name: str) -> Iterator[Convention]:
    for value, form in product(PACKED, forms_for("")):
        yield Convention(((name, value),), form)
    for value, form in HOLDERS.items():
        yield Convention(((name, value),), form)


def _fillings(roles: Mapping[str, Role]) -> Iterator[dict[str, Value]]:
    """Values for the arguments beside the graph. One of them at least must be x."""
    choices = {name: CHOICES[role] for name, role in roles.items()}
    features = [name for name, role in roles.items() if role == Role.FEATURES]
    unknown = [name for name, role in roles.items() if role in (Role.UNKNOWN, Role.NODES)]
    if len(features) <= 1 and (features or unknown):
        choices[(features or unknown)[0]] = [X, TWICE]
    for values in product(*choices.values()):
        if X in values or TWICE in values:
            yield dict(zip(choices, values, strict=True))
