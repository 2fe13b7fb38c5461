"""`gat-bench VERB`, which is `python -m harness.VERB`."""

import importlib
import os
import sys

from harness import cli

# Each is a module of this package, with a function of the same name.
VERBS = (
    "run",
    "check",
    "table",
    "explain",
    "faults",
    "attention",
    "benchmark",
    "compare",
    "report",
)
ABOUT = "Check, train, compare and time Graph Attention Network layers."


def main() -> None:
    if os.getcwd() not in sys.path:  # as under `python -m`, for a layer named package.module:NAME
        sys.path.insert(0, os.getcwd())
    asked = [verb for verb in VERBS if verb in sys.argv[1:2]]
    modules = {verb: importlib.import_module(f"harness.{verb}") for verb in asked or VERBS}
    cli.main_of_verbs({verb: getattr(module, verb) for verb, module in modules.items()}, ABOUT)
