"""What a module does to the edges that it is given, and how to make up for that."""

from dataclasses import dataclass

from torch import Tensor

from impls.contract import Graph


@dataclass(frozen=True)
class EdgeHabits:
    reverses: bool = False  # its messages go from the second row to the first
    adds_self_loops: bool = False  # even to a node that has one

    def __call__(self, graph: Graph) -> Tensor:
        """The edges to give it, so that each target attends to its sources, and to itself once.

        Equal habits are one key of `graph.prepared`, so all layers share these edges.
        """
        edges = graph.edge_index
        if self.adds_self_loops:
            edges = edges[:, edges[0] != edges[1]]
        return edges.flip(0) if self.reverses else edges
