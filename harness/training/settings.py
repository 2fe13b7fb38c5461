"""The keys of a recipe. recipes/paper.toml explains each."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from harness import operators
from harness.errors import InputError, suggest
from harness.operators import GAT, OPERATORS, Operator

Rate = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[int, Field(ge=1, le=4096)]
Count = Annotated[int, Field(ge=0, le=32)]
Residual = Literal["none", "identity", "learned"]
Norm = Literal["none", "layer", "batch"]
Activation = Literal["elu", "relu", "leaky_relu", "gelu", "tanh", "none"]
Metric = Literal["accuracy", "auc", "macro-f1", "micro-f1", "auto"]

NICKNAMES = {"lr": "learning_rate", "l2": "weight_decay"}  # for hints; they are not keys
PER_HIDDEN_LAYER = ("hidden_heads", "hidden_features")


class Settings(BaseModel):
    """A new key needs a default that changes nothing, since stored recipes lack it."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    layers: Annotated[int, Field(ge=1, le=32)]
    hidden_heads: Size | list[Size]
    hidden_features: Size | list[Size]
    hidden_merge: Literal["concat", "mean"]
    output_heads: Size
    attention: str
    share_weights: bool = False
    negative_slope: Annotated[float, Field(ge=0, le=1)]
    tied_attention: bool
    score_biases: Annotated[int, Field(ge=0, le=2)]
    output_bias: bool
    residual: Residual | list[Residual] = "none"
    residual_bias: bool = False
    norm: Norm = "none"
    activation: Activation = "elu"
    linear_before: Count = 0
    linear_after: Count = 0
    normalize_features: bool | Literal["standardize", "auto"]
    init: Literal["glorot", "per-head", "normal", "linear"]
    input_dropout: Rate
    hidden_dropout: Rate
    attention_dropout: Rate
    value_dropout: Rate
    per_head_dropout: bool
    graphs_per_batch: Annotated[int, Field(ge=0)] = 0
    shuffle: bool = False
    learning_rate: Annotated[float, Field(gt=0)]
    weight_decay: Annotated[float, Field(ge=0)]
    decay_on: Literal["all", "first"] = "all"
    metric: Metric = "accuracy"
    stop_on: Literal["both", "accuracy", "loss", "rising-loss", "never"]
    patience: Annotated[int, Field(ge=1)]
    max_epochs: Annotated[int, Field(ge=1)]
    keep: Literal["both", "accuracy", "first-best-accuracy", "loss", "last"]

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.attention]

    @property
    def hidden_layers(self) -> int:
        """How many of the graph layers feed another layer."""
        return self.layers if self.linear_after else self.layers - 1

    def needs(self) -> dict[str, str]:
        """The capabilities that a layer must declare, each with the key that asks for it."""
        needs = {}
        if self.score_biases:
            needs["score_bias"] = "score_biases"
        if self.value_dropout:
            needs["value_dropout"] = "value_dropout"
        if self.per_head_dropout:
            needs["per_head_dropout"] = "per_head_dropout"
        if self.operator.computed_as != GAT.attention:
            needs[self.attention] = f"attention = {self.attention}"
        return needs

    @field_validator("attention")
    @classmethod
    def _one_spelling(cls, name: str) -> str:
        if operator := operators.named(name):
            return operator.attention
        raise ValueError(f"attention = {name!r} is not known; {suggest(name, OPERATORS)}")

    @model_validator(mode="after")
    def _lists_fit_the_layers(self) -> Self:
        for key in PER_HIDDEN_LAYER:
            sizes = getattr(self, key)
            if isinstance(sizes, list) and len(sizes) != self.hidden_layers:
                layers = f"{self.hidden_layers} hidden layers"
                raise ValueError(f"{key} must list one size for each of {layers}")
            if sizes == [] and self.linear_before:
                raise ValueError(f"linear_before takes its width from {key}, which is empty")
        if isinstance(self.residual, list) and len(self.residual) != self.layers:
            raise ValueError(f"residual must list one kind for each of {self.layers} layers")
        return self

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        operator, chosen = self.operator, f"attention = {self.attention}"
        if self.attention_dropout and not operator.has_attention:
            recipe = operator.recipe
            raise ValueError(f"{chosen} needs attention_dropout = 0, as in the recipe {recipe}")
        if self.score_biases and "score_bias" not in operator.learns:
            raise ValueError(f"{chosen} needs score_biases = 0: it has no place for them")
        if self.share_weights and len(operator.matrices) == 1:
            several = [each.attention for each in OPERATORS.values() if len(each.matrices) > 1]
            choices = " or ".join(sorted(several, reverse=True))
            raise ValueError(f"share_weights needs attention = {choices}: the rest have one matrix")
        if self.per_head_dropout and self.residual != "none":
            raise ValueError("residual needs per_head_dropout = false: a skip takes one input")
        return self


def metric_in_force(metric: Metric, suitable: str) -> str:
    """`suitable` is the data's own choice, which "auto" stands for."""
    if (metric, suitable) == ("accuracy", "micro-f1"):
        raise InputError(
            "the metric accuracy needs one class a node, but this data has several labels a node; "
            "use micro-f1, macro-f1 or auc"
        )
    return suitable if metric == "auto" else metric


def per_layer(value: Any, depth: int) -> Any:
    """Of a key that holds one value, or a list of them."""
    return value[depth] if isinstance(value, list) else value
