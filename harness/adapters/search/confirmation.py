"""Whether the arguments that were guessed do what they were taken for."""

import re
from contextlib import suppress
from functools import partial

from harness.adapters.behaviour import (
    are_alike,
    has_softmax,
    only_scores_with,
    scramble,
    seeded_output,
    slopes,
)
from harness.adapters.building.guesses import ALL_HEADS, SCORE_ACTIVATIONS, Guess
from harness.adapters.calling.roles import Role
from harness.adapters.modules import PROBE_SIZES
from harness.adapters.probe_graph import PROBE
from harness.adapters.search.attempts import Attempt

INPUTS, HEADS, FEATURES = PROBE_SIZES[:3]


def has_asked_width(attempt: Attempt) -> bool:
    """Whether its heads have as many features as we meant them to."""
    uses = attempt.module_class.constructor.uses
    if "features" not in uses:
        return True
    if "heads" not in uses:
        return attempt.width % FEATURES == 0
    return attempt.width == HEADS * FEATURES or averages_heads(attempt)


def averages_heads(attempt: Attempt) -> bool:
    """One head's width may also be a total that it has divided. Then it has too few weights."""
    if "heads" not in attempt.module_class.constructor.uses or attempt.width != FEATURES:
        return False
    inputs = attempt.x.shape[1]
    matrices = [each for each in attempt.module.parameters() if inputs in each.shape]
    sizes = [each.numel() for each in matrices if each.numel() % (inputs * FEATURES) == 0]
    return sum(sizes) >= inputs * HEADS * FEATURES


def unconfirmed(attempt: Attempt, guess: Guess) -> str:
    """An argument of unknown purpose that does not behave as what it was given."""
    tests = {
        "heads": lambda: _attends(attempt) and _counts_heads(attempt, guess),
        "slope": lambda: PROBE_SIZES.slope in slopes(attempt.run()),
        "dropout": lambda: _drops(attempt),
    }
    for argument, value in guess.values.items():
        is_a_guess = argument.role in (Role.UNKNOWN, Role.GRAPH) and value in tests
        if is_a_guess and not tests[value]():
            return argument.name
        if value in SCORE_ACTIVATIONS and not only_scores_with(PROBE_SIZES.slope, attempt.run()):
            return argument.name
        # In other models alpha weighs a residual. An attention layer may have left it unused.
        is_doubtful = argument.name == "alpha" and value == "slope" and not tests["slope"]()
        if is_doubtful and not (argument.is_required and _attends(attempt)):
            return argument.name
    return ""


def _counts_heads(attempt: Attempt, guess: Guess) -> bool:
    """It multiplies the width, or else a total width is split differently if it changes."""
    if not has_asked_width(attempt) or ALL_HEADS not in guess.values.values():
        return has_asked_width(attempt)
    with suppress(Exception):
        other = attempt.module_class.build(INPUTS, heads=FEATURES, features=HEADS)
        return [p.shape for p in other.parameters()] != [
            p.shape for p in attempt.module.parameters()
        ]
    return False


def _attends(attempt: Attempt) -> bool:
    is_named_so = re.search("(?i)gat|att", attempt.module_class.name)
    return bool(is_named_so) or has_softmax(attempt.run())


def _drops(attempt: Attempt) -> bool:
    def varies(rate: float) -> bool:
        module = scramble(attempt.module_class.build(INPUTS, HEADS, FEATURES, dropout=rate))
        function = partial(attempt.module_class.call, module, edge_index=PROBE.index)
        return not are_alike(
            seeded_output(function, attempt.x, 0), seeded_output(function, attempt.x, 1)
        )

    with suppress(Exception):
        return varies(0.5) and not varies(0.0)
    return False
