"""What else a class shows of itself, once it can be built and called."""

import copy
import pickle
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from harness.adapters.behaviour import (
    parameters_behind,
)
from harness.adapters.building.construction import construct
from harness.adapters.calling.graphs import DGL_GRAPH
from harness.adapters.calling.surroundings import Redirection, surroundings
from harness.adapters.modules import PROBE_SIZES, ModuleClass
from harness.adapters.probe_graph import LARGER, PROBE
from harness.adapters.search.attempts import Attempt
from harness.adapters.search.confirmation import averages_heads
from harness.adapters.tracebacks import is_not_the_layers, users_line
from harness.errors import InputError, describe

INPUTS, HEADS, FEATURES = PROBE_SIZES[:3]


def completed(attempt: Attempt) -> ModuleClass:
    module_class = _with_input_width(attempt)
    _require_any_graph(attempt)
    registered = set(attempt.module.parameters())
    unregistered = [each for each in parameters_behind(attempt.run()) if each not in registered]
    return replace(
        module_class,
        averages_heads=averages_heads(attempt),
        runs_in_float64=_runs_in_float64(attempt),
        needs_redirection=_needs_redirection(attempt),
        changes_arguments=_changes_arguments(attempt),
        unregistered=tuple(tuple(each.shape) for each in unregistered),
    )


def _with_input_width(attempt: Attempt) -> ModuleClass:
    module_class, inputs = attempt.module_class, attempt.x.shape[1]
    uses = module_class.constructor.uses
    if "inputs" in uses:
        return module_class
    with suppress(Exception):
        module = construct(module_class.constructor, PROBE_SIZES, PROBE).eval()
        module_class.call(module, torch.ones(PROBE.nodes, inputs + 1), PROBE.index)
        return module_class  # it takes its width from its first input
    if "features" in uses and inputs == (HEADS * FEATURES if "heads" in uses else FEATURES):
        return replace(module_class, inputs_as_outputs=True)
    return replace(module_class, fixed_inputs=inputs)


def _require_any_graph(attempt: Attempt) -> None:
    try:
        attempt.module_class.call(
            attempt.module, torch.randn(LARGER.nodes, attempt.x.shape[1]), LARGER.index
        )
    except Exception as error:
        if is_not_the_layers(error):
            raise
        raise InputError(
            f"{attempt.module_class.built_as} serves only one graph: after {PROBE.nodes} nodes, "
            f"{LARGER.nodes} give {describe(error)}{users_line(error)}"
        ) from None


def _runs_in_float64(attempt: Attempt) -> bool:
    with suppress(Exception):
        module = (
            attempt.module_class.build(INPUTS, HEADS, FEATURES)
            if attempt.module_class.guess
            else attempt.module
        )
        module = copy.deepcopy(module).double().eval()
        return (
            attempt.module_class.call(module, attempt.x.double(), PROBE.index).dtype
            == torch.float64
        )
    return False


def _in_both_modes(attempt: Attempt, x: Tensor, graph: Any, redirect: bool) -> Redirection:
    module = construct(attempt.module_class.constructor, PROBE_SIZES._replace(dropout=0.5), PROBE)
    with surroundings(attempt.module_class.name, redirect=redirect) as redirection:
        for training in True, False:
            attempt.module_class.convention.apply(module.train(training), x, graph, PROBE)
    return redirection


def _needs_redirection(attempt: Attempt) -> bool:
    """It fails without, or has a call that would be redirected."""
    with suppress(Exception):
        for redirect in False, True:
            x, graph = attempt.x.clone(), attempt.module_class.convention.graph(PROBE)
            redirection = _in_both_modes(attempt, x, graph, redirect)
        return redirection.was_needed
    return True


def _changes_arguments(attempt: Attempt) -> bool:
    convention = attempt.module_class.convention
    x, graph = attempt.x.clone(), convention.graph(PROBE)
    watched = [x] if convention.form is DGL_GRAPH else [x, graph]  # each call has its own DGL graph
    before = list(map(_contents, watched))
    with suppress(Exception):
        _in_both_modes(attempt, x, graph, redirect=True)
        return list(map(_contents, watched)) != before
    return True


def _contents(argument: Any) -> Any:
    """A change through a tensor's `.data` raises no version, so its values count too."""
    if isinstance(argument, Tensor):
        return argument._version, argument.to_dense().tolist()
    return pickle.dumps(argument)
