"""How a class is built: an expression such as `Layer(inputs, features, heads=heads)`."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import nn

from harness.adapters.calling.graphs import FORMS, Edges, GraphForm


class Sizes(NamedTuple):
    """The names that an expression may use, beside `nodes`, `device` and those of graph forms."""

    inputs: int
    heads: int
    features: int  # of one head
    slope: float
    dropout: float


class Options(dict[str, Any]):
    """For a constructor that reads its sizes from `args.hidden` or `config["hidden"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the options have no {name}")
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


HELPERS = {"torch": torch, "nn": nn, "F": nn.functional, "Options": Options}


@dataclass(frozen=True, eq=False)
class Constructor:
    name: str
    maker: Any  # the class, or whatever else gives a module
    arguments: str  # with their brackets
    names: Mapping[str, Any] = field(default_factory=dict)  # of the class's file

    def __str__(self) -> str:
        return self.name + self.arguments

    @cached_property
    def uses(self) -> frozenset[str]:
        return frozenset(node.id for node in self._nodes() if isinstance(node, ast.Name))

    @property
    def literals(self) -> list[Any]:
        return [node.value for node in self._nodes() if isinstance(node, ast.Constant)]

    def _nodes(self) -> Iterator[ast.AST]:
        return ast.walk(ast.parse(f"maker{self.arguments}"))

    @property
    def graph_forms(self) -> list[GraphForm]:
        return [form for form in FORMS if form.name in self.uses]

    @property
    def needs_graph(self) -> bool:
        return "nodes" in self.uses or bool(self.graph_forms)

    def __call__(self, sizes: Sizes, edges: Edges) -> Any:
        scope = HELPERS | sizes._asdict() | {"nodes": edges.nodes, "device": edges.index.device}
        scope |= {form.name: form.make(edges) for form in self.graph_forms}
        scope["maker"] = self.maker
        for name in self.uses - scope.keys():
            try:
                scope[name] = self.names[name]
            except KeyError:
                continue  # a builtin, or else an error that names it
        return eval(f"maker{self.arguments}", scope)
