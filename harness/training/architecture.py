"""From a recipe's keys to the blocks of its network. Nothing here imports torch."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.errors import InputError
from harness.operators import OPERATORS, Operator
from harness.training.settings import Activation, Norm, Residual, Settings, per_layer


class Shape(NamedTuple):
    inputs: int
    heads: int
    features: int


@dataclass(frozen=True)
class BlockPlan:
    depth: int  # its place in the network, which keys its initial weights and its masks
    operator: Operator
    shape: Shape
    dropout: float  # on its input
    concat: bool = True  # or else its heads are averaged
    residual: Residual = "none"
    norm: Norm = "none"
    activation: Activation = "none"
    is_linear: bool = False  # it stands before or after the graph layers

    @property
    def width(self) -> int:
        """Of its output."""
        return self.shape.heads * self.shape.features if self.concat else self.shape.features


def plan_blocks(settings: Settings, inputs: int, classes: int) -> list[BlockPlan]:
    """Any linear layers, the graph layers, and any linear layers again."""
    plans: list[BlockPlan] = []

    def next_block(heads: int, features: int) -> BlockPlan:
        shape = Shape(plans[-1].width if plans else inputs, heads, features)
        dropout = settings.hidden_dropout if plans else settings.input_dropout
        return BlockPlan(len(plans), settings.operator, shape, dropout)

    def hidden(layer: int) -> BlockPlan:
        heads = per_layer(settings.hidden_heads, layer)
        block = next_block(heads, per_layer(settings.hidden_features, layer))
        concat = settings.hidden_merge == "concat"
        return replace(block, concat=concat, norm=settings.norm, activation=settings.activation)

    def linear(width: int, activation: Activation) -> BlockPlan:
        block = next_block(1, width)
        return replace(block, operator=OPERATORS["mlp"], activation=activation, is_linear=True)

    for _ in range(settings.linear_before):
        plans.append(linear(hidden(0).width, settings.activation))
    for layer in range(settings.layers):
        if layer < settings.hidden_layers:
            block = hidden(layer)
        else:
            block = replace(next_block(settings.output_heads, classes), concat=False)
        plans.append(replace(block, residual=_residual(settings, layer, block)))
    for _ in range(settings.linear_after - 1):
        plans.append(linear(plans[-1].width, settings.activation))
    if settings.linear_after:
        plans.append(linear(classes, "none"))

    if settings.residual == "identity" and all(plan.residual == "none" for plan in plans):
        raise InputError(
            "residual = identity needs a layer whose output is as wide as its input; "
            "use residual = learned, linear_before = 1 or more layers"
        )
    return plans


def graph_shapes(settings: Settings, inputs: int, classes: int) -> list[Shape]:
    """Of the layers that an implementation computes."""
    return [plan.shape for plan in plan_blocks(settings, inputs, classes) if not plan.is_linear]


def _residual(settings: Settings, layer: int, block: BlockPlan) -> Residual:
    kind = per_layer(settings.residual, layer)
    if kind != "identity" or block.shape.inputs == block.width:
        return kind
    if isinstance(settings.residual, list):
        widths = f"it takes {block.shape.inputs} features and gives {block.width}"
        raise InputError(f"layer {layer + 1} cannot have an identity residual: {widths}")
    return "none"
