"""A function in the contract, with what it declares that it can do; or a user's own class."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from harness.errors import InputError, suggest
from harness.operators import OPERATORS

if TYPE_CHECKING:
    from harness.adapters.modules import ModuleClass

SHORTCUTS = {"sparse_features", "target_rows", "replay"}


@dataclass(frozen=True)
class Implementation:
    layer: Callable[..., Any]
    supports: frozenset[str] = frozenset()
    module_class: "ModuleClass | None" = None  # then `layer` is that class, not in the contract

    @classmethod
    def of(cls, layer: Callable[..., Any], built_in: bool = False) -> "Implementation":
        if _is_own_module(layer):
            return cls.of_class(layer)
        _refuse_own_parameters(layer)
        declared = getattr(layer, "supports", ())
        supports = frozenset([declared] if isinstance(declared, str) else declared)
        if unknown := sorted(supports - declarable()):
            hint = suggest(unknown[0], sorted(declarable()))
            raise InputError(f"the layer declares {unknown[0]!r}; {hint}")
        # A replay silently freezes whatever a layer does outside torch, so only ours get one.
        return cls(layer, supports if built_in else supports - {"replay"})

    @classmethod
    def of_class(
        cls, layer: Any, arguments: str = "", names: Mapping[str, Any] | None = None
    ) -> "Implementation":
        """`arguments` are its constructor's, as text that may use `names`."""
        from harness.adapters.search.discovery import discover

        if _is_called_in_contract(layer):
            raise InputError(
                f"{layer.__name__} is a class that is called as layer(x, graph, params); "
                "give an instance of it"
            )
        return cls(layer, module_class=discover(layer, arguments, names))

    def stock(self) -> "Implementation":
        """The layer as its users run it: its textbook form, whole graph, dense features."""
        layer = getattr(self.layer, "stock", self.layer)
        return replace(self, layer=layer, supports=self.supports - SHORTCUTS)


def declarable() -> frozenset[str]:
    """The contract's capabilities, and each attention that a layer may compute."""
    from impls.contract import CAPABILITIES

    return frozenset([*CAPABILITIES, *(operator.computed_as for operator in OPERATORS.values())])


def _is_own_module(layer: Any) -> bool:
    """Whether it is a class, or a module with parameters, that knows nothing of the contract."""
    if isinstance(layer.func if isinstance(layer, partial) else layer, type):
        return True
    has_parameters = hasattr(layer, "parameters") and any(
        parameter.requires_grad for parameter in layer.parameters()
    )
    return has_parameters and not _is_called_in_contract(layer)


def _is_called_in_contract(layer: Any) -> bool:
    kind = layer if isinstance(layer, type) else type(layer)
    call = getattr(kind, "forward", kind.__call__)
    names = list(inspect.signature(call).parameters)  # self, x, graph, params
    return len(names) > 3 and names[3] in ("params", "p")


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
