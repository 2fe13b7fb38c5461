"""The kinds of layer. Each is a file here that defines `OPERATOR`; none of them imports torch."""

from importlib import import_module
from pkgutil import iter_modules

from harness.operators.operator import Operator

_modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]

# By `Operator.attention`.
OPERATORS: dict[str, Operator] = {
    module.OPERATOR.attention: module.OPERATOR for module in _modules if hasattr(module, "OPERATOR")
}
GAT = OPERATORS["masked"]


def named(name: str) -> Operator | None:
    """By its name, or as recipes spell it."""
    return next((each for each in OPERATORS.values() if name in (each.name, each.attention)), None)
