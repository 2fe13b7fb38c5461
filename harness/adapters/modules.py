"""A user's own `nn.Module` class, with a way to build it and a way to call it."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from harness.adapters.building.construction import construct, move_to_graph
from harness.adapters.building.constructors import Constructor, Sizes
from harness.adapters.building.guesses import Guess
from harness.adapters.calling.conventions import Convention
from harness.adapters.calling.graphs import Edges
from harness.adapters.calling.outputs import Output
from harness.adapters.calling.surroundings import surroundings
from harness.adapters.probe_graph import PROBE

# Neither these nor PROBE's nodes are a product of others, so a shape shows which is which.
PROBE_SIZES = Sizes(inputs=7, heads=3, features=5, slope=0.17, dropout=0.0)


@dataclass(eq=False)
class _Converted:
    """A graph in a convention's form."""

    edges: Edges
    version: int  # of its edges, which rises if they are changed in place
    graph: Any


@dataclass(eq=False)
class ModuleClass:
    constructor: Constructor
    convention: Convention
    output: Output
    guess: Guess | None = None  # behind the constructor, unless a module was given ready made
    fixed_inputs: int | None = None  # the only number of columns that it takes
    inputs_as_outputs: bool = False  # it takes as many columns as all its heads give
    is_lazy: bool = False  # it makes parameters in its first call
    averages_heads: bool = False
    runs_in_float64: bool = False
    needs_redirection: bool = True  # it names a device or a tensor type of its own
    changes_arguments: bool = True  # in place
    unregistered: tuple[tuple[int, ...], ...] = ()  # trainable tensors that parameters() lacks
    _last: _Converted | None = field(default=None, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.constructor.name

    @property
    def takes(self) -> frozenset[str]:
        """Which of `build`'s arguments have an effect."""
        takes = self.constructor.uses & set(Sizes._fields)
        return takes if self.fixed_inputs or self.inputs_as_outputs else takes | {"inputs"}

    @property
    def has_graph(self) -> bool:
        return self.convention.takes_graph or bool(self.constructor.graph_forms)

    @property
    def is_dense(self) -> bool:
        forms = [self.convention.form, *self.constructor.graph_forms]
        return any(form.is_dense for form in forms if form)

    @property
    def built_as(self) -> str:
        return str(self.constructor) if self.guess else f"a copy of the given {self.name}"

    @property
    def called_as(self) -> str:
        return f"{self.convention}, which returns {self.output.words}"

    def input_width(self, inputs: int, heads: int, features: int) -> int:
        """How many columns x must have for a module that was built with these sizes."""
        if self.inputs_as_outputs:
            return heads * features if "heads" in self.takes else features
        return self.fixed_inputs or inputs

    def build(
        self,
        inputs: int,
        heads: int,
        features: int,
        slope: float = 0.2,
        dropout: float = 0.0,
        graph: Edges = PROBE,
    ) -> nn.Module:
        """In float32, on the CPU, with its own initial weights from torch's global generator.

        `graph` is for a constructor that takes one, and for a lazy module's first call.
        """
        module = construct(self.constructor, Sizes(inputs, heads, features, slope, dropout), graph)
        if self.is_lazy:
            x = torch.ones(graph.nodes, self.input_width(inputs, heads, features))
            self.call(module.eval(), x, graph.index)
        return module.train()

    def call(self, module: nn.Module, x: Tensor, edge_index: Tensor) -> Tensor:
        """From x [nodes, in] to [nodes, outputs]."""
        converted = self._converted(edge_index, x)
        if self.constructor.needs_graph:
            move_to_graph(module, self.constructor, converted.edges)
        graph = converted.graph
        if self.changes_arguments:
            x, graph = x.clone(), self.convention.graph(converted.edges)
        has_moved = not x.is_cpu and "device" in self.constructor.uses  # it was told the CPU
        redirect = self.needs_redirection or has_moved or x.dtype != torch.float32
        with surroundings(self.name, x.dtype, x.device, redirect):
            returned = self.convention.apply(module, x, graph, converted.edges)
        return self.output.read(returned, len(x))

    def _converted(self, edge_index: Tensor, x: Tensor) -> _Converted:
        """Only the latest is held: all layers share it, and a new batch frees the last."""
        last = self._last
        if (
            last is None
            or last.edges.index is not edge_index
            or (last.version, last.edges.nodes, last.edges.dtype)
            != (edge_index._version, len(x), x.dtype)
        ):
            edges = Edges(edge_index, len(x), x.dtype)
            last = self._last = _Converted(edges, edge_index._version, self.convention.graph(edges))
        return last
