"""Whether a class's parameters are the ones that a recipe trains. Nothing here imports torch."""

from dataclasses import dataclass

from harness.operators import OPERATORS
from harness.training.settings import Settings


@dataclass(frozen=True)
class Mapping:
    leftover: str = ""  # what keeps it from lockstep under any recipe
    attention: str = ""  # that it computes, if that is known
    has_one_matrix: bool = False  # where the operator may have several
    has_output_bias: bool = False
    fixed_slope: float | None = None
    takes_keep: bool = False

    def obstacle(self, settings: Settings) -> str:
        """Why it cannot train in lockstep under this recipe, if it cannot."""
        if self.leftover:
            return self.leftover
        if self.attention != settings.attention:
            own, wanted = OPERATORS[self.attention].name, settings.operator.name
            return f"it computes {own}, and the recipe is for {wanted}"
        if self.has_one_matrix and not settings.share_weights:
            return "it has one matrix, where the recipe has several"
        if self.has_output_bias and not settings.output_bias:
            return "it has an output bias, and the recipe has none"
        if self.fixed_slope not in (None, settings.negative_slope):
            return f"its slope is fixed at {self.fixed_slope:g}"
        if settings.attention_dropout and not self.takes_keep:
            return "it has no attention dropout that could take the harness's mask"
        return ""

    def words(self, settings: Settings) -> str:
        """For a report, after the class's name."""
        if obstacle := self.obstacle(settings):
            return f"trains its own parameters, since {obstacle}."
        bias = " The network's output bias stands in for its own." if self.has_output_bias else ""
        return f"trains in lockstep: it is given the harness's weights and dropout masks.{bias}"
