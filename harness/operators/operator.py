"""What the harness knows about a kind of layer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

    from impls.contract import Graph, Params

MATRICES = ("weight", "weight_target", "weight_key")  # of `Params`: [in, heads, features]
VECTORS = ("att_target", "att_source")  # [heads, features]


class Reach(Enum):
    """What one node's output depends on."""

    ITSELF = auto()
    NEIGHBOURS = auto()  # the edges into it, so a receptive field gives the exact result
    WHOLE_GRAPH = auto()


class Solution(NamedTuple):
    output: Tensor  # [targets, heads, features]
    attention: Tensor | None = None  # [edges, heads], before dropout
    raw_scores: Tensor | None = None  # before any LeakyReLU


@dataclass(frozen=True)
class Operator:
    name: str
    attention: str  # how recipes and `params.attention` spell it
    recipe: str  # the built-in recipe that trains it as published
    learns: tuple[str, ...]  # the tensors of `Params` that it uses
    oracle: Callable[[Tensor, Graph, Params], Solution]
    reach: Reach = Reach.NEIGHBOURS
    has_attention: bool = True  # a weight for each edge, which can be dropped and returned
    has_leaky_relu: bool = False  # so its gradient jumps where a raw score is zero
    is_quadratic: bool = False  # its oracle scores every pair of nodes
    special_case_of: str = ""  # layers compute it as that attention, with zeros for the rest

    @property
    def computed_as(self) -> str:
        """What an implementation finds in `params.attention`."""
        return self.special_case_of or self.attention

    @property
    def matrices(self) -> list[str]:
        return [name for name in MATRICES if name in self.learns]

    @property
    def vectors(self) -> list[str]:
        return [name for name in VECTORS if name in self.learns]
