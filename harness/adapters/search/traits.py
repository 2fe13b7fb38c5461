"""What else a class shows of itself, once it can be built and called."""

import copy
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from harness.adapters.behaviour import (
    are_alike,
    has_softmax,
    only_scores_with,
    scramble,
    seeded,
    slopes,
    unregistered,
)
from harness.adapters.building.construction import construct
from harness.adapters.building.guesses import ALL_HEADS, SCORE_ACTIVATIONS, Guess
from harness.adapters.calling.roles import Role
from harness.adapters.calling.surroundings import Redirection, surroundings
from harness.adapters.modules import PROBE, PROBE_SIZES, ModuleClass, both_ways
from harness.adapters.search.trials import Trial
from harness.adapters.tracebacks import users_line
from harness.errors import InputError, describe, is_external

INPUTS, HEADS, FEATURES = PROBE_SIZES[:3]
LARGER = both_ways([(node, node + 1) for node in range(12)], nodes=13)


def has_asked_width(trial: Trial) -> bool:
    """Whether its heads have as many features as we meant them to."""
    uses = trial.found.constructor.uses
    if "features" not in uses:
        return True
    if "heads" not in uses:
        return trial.width % FEATURES == 0
    return trial.width == HEADS * FEATURES or _averages_heads(trial)


def _averages_heads(trial: Trial) -> bool:
    """One head's width may also be a total that it has divided. Then it has too few weights."""
    if "heads" not in trial.found.constructor.uses or trial.width != FEATURES:
        return False
    inputs = trial.x.shape[1]
    matrices = [each for each in trial.module.parameters() if inputs in each.shape]
    sizes = [each.numel() for each in matrices if each.numel() % (inputs * FEATURES) == 0]
    return sum(sizes) >= inputs * HEADS * FEATURES


def unconfirmed(trial: Trial, guess: Guess) -> str:
    """An argument of unknown purpose that does not behave as what it was given."""
    tests = {
        "heads": lambda: _attends(trial) and _counts_heads(trial, guess),
        "slope": lambda: PROBE_SIZES.slope in slopes(trial.run()),
        "dropout": lambda: _drops(trial),
    }
    for argument, value in guess.values.items():
        is_a_guess = argument.role in (Role.UNKNOWN, Role.GRAPH) and value in tests
        if is_a_guess and not tests[value]():
            return argument.name
        if value in SCORE_ACTIVATIONS and not only_scores_with(PROBE_SIZES.slope, trial.run()):
            return argument.name
        # In other models alpha weighs a residual. An attention layer may have left it unused.
        is_doubtful = argument.name == "alpha" and value == "slope" and not tests["slope"]()
        if is_doubtful and not (argument.is_required and _attends(trial)):
            return argument.name
    return ""


def _counts_heads(trial: Trial, guess: Guess) -> bool:
    """It multiplies the width, or else a total width is split differently if it changes."""
    if not has_asked_width(trial) or ALL_HEADS not in guess.values.values():
        return has_asked_width(trial)
    with suppress(Exception):
        other = trial.found.build(INPUTS, heads=FEATURES, features=HEADS)
        return [p.shape for p in other.parameters()] != [p.shape for p in trial.module.parameters()]
    return False


def _attends(trial: Trial) -> bool:
    is_named_so = re.search("(?i)gat|att", trial.found.name)
    return bool(is_named_so) or has_softmax(trial.run())


def _drops(trial: Trial) -> bool:
    def varies(rate: float) -> bool:
        module = scramble(trial.found.build(INPUTS, HEADS, FEATURES, dropout=rate))
        function = partial(trial.found.call, module, edge_index=PROBE.index)
        return not are_alike(seeded(function, trial.x, 0), seeded(function, trial.x, 1))

    with suppress(Exception):
        return varies(0.5) and not varies(0.0)
    return False


def completed(trial: Trial) -> ModuleClass:
    found = _with_input_width(trial)
    _require_any_graph(trial)
    return replace(
        found,
        averages_heads=_averages_heads(trial),
        runs_in_float64=_runs_in_float64(trial),
        needs_redirection=_needs_redirection(trial),
        changes_arguments=_changes_arguments(trial),
        unregistered=unregistered(trial.module, trial.run()),
    )


def _with_input_width(trial: Trial) -> ModuleClass:
    found, inputs = trial.found, trial.x.shape[1]
    uses = found.constructor.uses
    if "inputs" in uses:
        return found
    with suppress(Exception):
        module = construct(found.constructor, PROBE_SIZES, PROBE).eval()
        found.call(module, torch.ones(PROBE.nodes, inputs + 1), PROBE.index)
        return found  # it takes its width from its first input
    if "features" in uses and inputs == (HEADS * FEATURES if "heads" in uses else FEATURES):
        return replace(found, inputs_as_outputs=True)
    return replace(found, fixed_inputs=inputs)


def _require_any_graph(trial: Trial) -> None:
    try:
        trial.found.call(trial.module, torch.randn(LARGER.nodes, trial.x.shape[1]), LARGER.index)
    except Exception as error:
        if isinstance(error, InputError) or is_external(error):
            raise
        raise InputError(
            f"{trial.found.built_as} serves only one graph: after {PROBE.nodes} nodes, "
            f"{LARGER.nodes} give {describe(error)}{users_line(error)}"
        ) from None


def _runs_in_float64(trial: Trial) -> bool:
    with suppress(Exception):
        module = trial.found.build(INPUTS, HEADS, FEATURES) if trial.found.guess else trial.module
        module = copy.deepcopy(module).double().eval()
        return trial.found.call(module, trial.x.double(), PROBE.index).dtype == torch.float64
    return False


def _in_both_modes(trial: Trial, x: Tensor, graph: Any, redirect: bool) -> Redirection:
    module = construct(trial.found.constructor, PROBE_SIZES._replace(dropout=0.5), PROBE)
    with surroundings(trial.found.name, redirect=redirect) as redirection:
        for training in True, False:
            trial.found.convention.apply(module.train(training), x, graph, PROBE)
    return redirection


def _needs_redirection(trial: Trial) -> bool:
    with suppress(Exception):
        for redirect in False, True:
            x, graph = trial.x.clone(), trial.found.convention.graph(PROBE)
            redirection = _in_both_modes(trial, x, graph, redirect)
        return redirection.was_needed
    return True


def _changes_arguments(trial: Trial) -> bool:
    """A change through `.data` raises no version, so values are compared too."""
    given = [trial.x.clone(), trial.found.convention.graph(PROBE)]
    tensors = [each for each in given if isinstance(each, Tensor)]
    before = [(each._version, each.to_dense().clone()) for each in tensors]
    with suppress(Exception):
        _in_both_modes(trial, given[0], given[1], redirect=True)
        return any(
            tensor._version != version or not torch.equal(tensor.to_dense(), values)
            for tensor, (version, values) in zip(tensors, before, strict=True)
        )
    return True
