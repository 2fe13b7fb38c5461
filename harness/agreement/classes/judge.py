"""The verdict on a class: understand it, then climb the ladder with its conventions in place."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from harness.adapters.implementation import Implementation
from harness.adapters.modules import ModuleClass
from harness.agreement import probes
from harness.agreement.blame import LayerError, harness_work
from harness.agreement.classes.checks import eval_mode
from harness.agreement.classes.checks.gradients import check_gradients
from harness.agreement.classes.checks.train_mode import train_mode_flaws
from harness.agreement.classes.checks.unknown import check_unknown, refusal
from harness.agreement.classes.checks.unused_mask import check_mask
from harness.agreement.classes.description import describe
from harness.agreement.classes.dropout_sites import Dropouts
from harness.agreement.classes.specimen import NotUnderstood, Specimen
from harness.agreement.classes.understanding.understand import Understanding, understand
from harness.agreement.findings import Diagnosis, Findings
from harness.agreement.ladder import Ladder, seeded
from harness.agreement.probes import Probe
from harness.agreement.suites import short_recipe, suite_for, toy_dataset

MASKED_PROBES = 8
FAULTS_OF_THE_VECTOR = ("one-vector", "shared-vector")


@harness_work()
def judge(
    module_class: ModuleClass,
    seed: int = 0,
    device: str = "cpu",
    before_call: Callable[[], None] = lambda: None,
) -> Findings:
    """It is understood on the CPU, in float32. The ladder then runs on `device`."""
    with seeded(seed, device), torch.no_grad():
        specimen, drops_in_eval = eval_mode.steady_specimen(module_class, before_call)
        try:
            understanding = understand(specimen)
        except (NotUnderstood, LayerError) as error:
            return _judge_unknown(specimen, str(error), drops_in_eval)
        findings = _climb(understanding, np.random.default_rng(seed), device)
        _check_as_module(findings, understanding, drops_in_eval)
        return findings


def _judge_unknown(specimen: Specimen, cause: str, drops_in_eval: Diagnosis | None) -> Findings:
    findings = check_unknown(specimen, cause)
    if drops_in_eval:
        eval_mode.fail(findings, drops_in_eval)
    if findings.passed:
        findings.unjudged = refusal(specimen.module_class, cause)
    return findings


def _check_as_module(
    findings: Findings, understanding: Understanding, drops_in_eval: Diagnosis | None
) -> None:
    reading = understanding.reading
    if drops_in_eval:
        eval_mode.add_counterexample(drops_in_eval, reading)
        eval_mode.fail(findings, drops_in_eval)
    check_mask(findings, reading)
    with suppress(LayerError):  # the gradients rung has said so
        check_gradients(findings, understanding)
    for mistake in findings.mistakes:
        if mistake.name in FAULTS_OF_THE_VECTOR:
            mistake.line = reading.specimen.line_that_defines(reading.places["att_source"].group)


def _climb(understanding: Understanding, rng: np.random.Generator, device: str) -> Findings:
    reading = understanding.reading
    operator, frame = reading.operator, reading.frame
    try:
        dropouts = Dropouts.of(reading)
    except LayerError:  # in train(), which the dropout rung will say
        dropouts = Dropouts(reading, [], takes_keep=False, draws_by_hand=False)
    impl = Implementation(dropouts.layer)
    hub = probes.for_operator(rng, probes.drawn(rng, "a hub of 200", "hub", 200, 3, 2, 2), operator)
    suite = [*suite_for(rng, impl, operator, device, frame), replace(frame.fit(hub), smooth=False)]
    suite = [probe for probe in suite if len(probe.x) > 1]  # many a right layer squeezes

    ladder = Ladder(impl, [operator], rng, device, frame)
    ladder.hand_checked()
    ladder.rung("outputs", "output", suite)
    ladder.add("attention", "a class's attention is judged by its outputs")
    ladder.rung("gradients", "gradients", [probe for probe in suite if probe.smooth])
    _dropout(ladder, dropouts, suite[:MASKED_PROBES])
    with torch.enable_grad():
        _lockstep(ladder, dropouts)
    findings = ladder.conclude()
    findings.computes = describe(understanding, dropouts)
    return findings


def _dropout(ladder: Ladder, dropouts: Dropouts, suite: list[Probe]) -> None:
    """In train(): exact with our mask in place of its attention dropout, then with its own."""
    if ladder.failed("probes", "outputs"):
        ladder.add("dropout", "it needs outputs that are right without dropout")
        return
    masked = [_with_usable_mask(dropouts, probe) for probe in ladder.with_masks(suite)]
    rung = ladder.rung("dropout", "output" if ladder.failed("gradients") else "gradients", masked)
    if rung.status == "passed" and not ladder.failed("gradients"):
        try:
            flaw = next(train_mode_flaws(dropouts.reading), None)
        except LayerError as error:
            flaw = str(error)
        if flaw:
            rung.status, rung.detail = "failed", f"in train(), {flaw}"


def _with_usable_mask(dropouts: Dropouts, probe: Probe) -> Probe:
    """One that drops nothing, where the module has no place for a mask."""
    assert probe.params.keep is not None
    if dropouts.takes_keep:
        return probe
    return probe.changed(keep=torch.ones_like(probe.params.keep))


def _lockstep(ladder: Ladder, dropouts: Dropouts) -> None:
    """With a network that is small enough for the module to be each of its layers."""
    size, recipe = dropouts.reading.size, short_recipe(dropouts.reading.operator)
    heads = min(2, size.heads, size.inputs)
    features = min(size.features, size.inputs // heads)
    changes: dict = {"hidden_heads": heads, "hidden_features": features}
    if not dropouts.takes_keep:
        changes["attention_dropout"] = 0.0
    if size.features < 2:
        ladder.add("lockstep", "it needs two features in a head")
        return
    dataset = toy_dataset(ladder.rng, min(size.inputs, 6), min(size.features, 3))
    ladder.lockstep(dataset, recipe.model_copy(update=changes), whole=True)
