"""A function in the contract, with what it declares that it can do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from harness.errors import InputError, suggest
from harness.operators import OPERATORS

SHORTCUTS = {"sparse_features", "target_rows", "replay"}


@dataclass(frozen=True)
class Implementation:
    layer: Callable[..., Any]
    supports: frozenset[str] = frozenset()

    @classmethod
    def of(cls, layer: Callable[..., Any], built_in: bool = False) -> "Implementation":
        if isinstance(layer, type):
            raise InputError(
                f"{layer.__name__} is a class; give a function or an instance that is called as "
                "layer(x, graph, params), like the one in examples/wrapped_module.py"
            )
        _refuse_own_parameters(layer)
        declared = getattr(layer, "supports", ())
        supports = frozenset([declared] if isinstance(declared, str) else declared)
        if unknown := sorted(supports - declarable()):
            hint = suggest(unknown[0], sorted(declarable()))
            raise InputError(f"the layer declares {unknown[0]!r}; {hint}")
        # A replay silently freezes whatever a layer does outside torch, so only ours get one.
        return cls(layer, supports if built_in else supports - {"replay"})

    def stock(self) -> "Implementation":
        """The layer as its users run it: its textbook form, whole graph, dense features."""
        layer = getattr(self.layer, "stock", self.layer)
        return Implementation(layer, self.supports - SHORTCUTS)


def declarable() -> frozenset[str]:
    """The contract's capabilities, and each attention that a layer may compute."""
    from impls.contract import CAPABILITIES

    return frozenset([*CAPABILITIES, *(operator.computed_as for operator in OPERATORS.values())])


def _refuse_own_parameters(layer: Callable[..., Any]) -> None:
    """The harness trains its own tensors only, so these would stay frozen."""
    while isinstance(layer, partial):
        layer = layer.func
    module = getattr(layer, "__self__", layer)
    if not hasattr(module, "named_parameters"):
        return
    if names := [name for name, tensor in module.named_parameters() if tensor.requires_grad]:
        raise InputError(
            f"{type(module).__name__} has trainable parameters of its own "
            f"({', '.join(names[:5])}), but the harness trains only those in `params`; if they "
            "are meant to stay fixed or are never used, call requires_grad_(False) on the module"
        )
