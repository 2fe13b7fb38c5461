"""One way to read a module as an attention layer, and the contract function that it then is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from harness.adapters.calling.edge_habits import EdgeHabits
from harness.adapters.probe_graph import PROBE
from harness.agreement.classes.places import Place
from harness.agreement.classes.specimen import Dropper, Specimen, Weights
from harness.agreement.frame import Frame
from harness.operators import GAT, Operator
from harness.operators.operator import MATRICES
from harness.training.architecture import Shape
from impls.contract import Graph, Layer, Params

GRAPH = Graph(PROBE.index, PROBE.nodes)


@dataclass(frozen=True, eq=False)
class Reading:
    specimen: Specimen
    frame: Frame
    places: Mapping[str, Place]  # by the tensor of Params that lies there
    operator: Operator = GAT
    edge_habits: EdgeHabits = field(default_factory=EdgeHabits)

    @property
    def size(self) -> Shape:
        assert self.frame.size
        return self.frame.size

    @property
    def groups(self) -> set[str]:
        """Those that have a role."""
        return {place.group for place in self.places.values()}

    @property
    def layer(self) -> Layer:
        """The module in eval(), with zeros for all that the contract has no name for."""
        return self.frame.padded(lambda x, graph, params: self.run(self.weights(params), x, graph))

    def weights(self, params: Params) -> Weights:
        """The contract's tensors, each in its place."""
        weights: Weights = {}
        for role, place in self.places.items():
            tensor = getattr(params, role)
            if role in MATRICES:
                place.write(weights, params.weight if tensor is None else tensor, self.size)
            else:
                place.write(weights, tensor[None], self.size)
        return weights

    def framed(self, **changes: Any) -> "Reading":
        return replace(self, frame=replace(self.frame, **changes))

    def run(
        self,
        weights: Weights,
        x: Tensor,
        graph: Graph,
        training: bool = False,
        dropper: Dropper | None = None,
    ) -> Tensor:
        """[nodes, heads or 1, features]"""
        output = self.specimen.run(weights, x, graph.prepared(self.edge_habits), training, dropper)
        return self.frame.by_head(output)
