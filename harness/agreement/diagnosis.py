"""Naming a failure: each known fault that a layer has, with a small graph that shows it."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from harness.agreement import dropout, probes
from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.departure import first_departure
from harness.agreement.faults import FAULTS
from harness.agreement.findings import Diagnosis, Findings
from harness.agreement.lines import line_that_calls
from harness.agreement.matching import Behaviour, Forms, extreme_probes, near, outputs, together
from harness.agreement.probes import Probe
from harness.agreement.shrink import counterexample, fails, shrink
from harness.agreement.steps import ATTENTIONS, RIGHT, Steps
from harness.operators import OPERATORS


def diagnose(findings: Findings, rung: str, candidate: Candidate, failing: Probe) -> None:
    """Add the layer's faults to the findings, or else where it departs on the failing probe."""
    is_plain = not failing.sparse and failing.x.dim() == 2 and failing.targets < 0
    has_steps = is_plain and failing.operator.computed_as in ATTENTIONS
    if has_steps:
        in_float32 = replace(candidate, wants="output", dtype=torch.float32, exact=False)
        _name_faults(findings, rung, in_float32, failing)
    if not findings.mistakes and fails(candidate, failing):
        smallest = shrink(failing, partial(fails, candidate))
        findings.counterexample = counterexample(rung, candidate, smallest)
        if has_steps and failing.params.keep is None:
            findings.step = first_departure(replace(candidate, wants="output"), failing)


def _name_faults(findings: Findings, rung: str, candidate: Candidate, failing: Probe) -> None:
    operator = OPERATORS[failing.operator.computed_as]
    behaviour = Behaviour.of(candidate.layer, operator, candidate.frame, candidate.device)
    if (forms := behaviour.explanation()) is not None:
        steps = _name_all(findings, rung, behaviour, forms)
        if steps is not RIGHT and not behaviour.gives(steps, failing):
            findings.notes.append(f"These mistakes do not explain its values on {failing.name}.")
    elif not candidate.frame.is_of_class and _drops_when_evaluating(candidate):
        smallest = shrink(failing, partial(fails, candidate))
        findings.add_mistake(_shown("dropout-when-evaluating", rung, candidate, smallest))


def known_mistake(name: str, is_class: bool, line: str = "") -> Diagnosis:
    fault = FAULTS[name]
    fix = fault.fix_in_class if is_class and fault.fix_in_class else fault.fix
    return Diagnosis(name=name, title=fault.title, fix=fix, line=line)


def _shown(name: str, rung: str, candidate: Candidate, probe: Probe) -> Diagnosis:
    line = line_that_calls(FAULTS[name].calls, partial(candidate.run, probe))
    found = known_mistake(name, candidate.frame.is_of_class, line)
    found.counterexample = counterexample(rung, candidate, probe)
    return found


def _name_all(findings: Findings, rung: str, behaviour: Behaviour, forms: Forms) -> Steps:
    """Given the faults that always show, find the rest. Returns a layer that has them all."""
    candidate, (mild, *_) = behaviour.candidate, behaviour.mild
    operator, frame = mild.operator, candidate.frame
    extremes = extreme_probes(operator, frame)
    forms = behaviour.explained_at_extremes(forms, extremes)
    tried = [*behaviour.mild, *extremes]
    if operator.matrices == ["weight"]:
        by_hand = (
            probes.for_operator(np.random.default_rng(0), p, operator)
            for p in probes.hand_checked()
        )
        tried = [*map(frame.fit, by_hand), *tried]
    if not frame.is_of_class and (masked := _where_keep_is_ignored(behaviour)):
        forms |= {"no-attention-dropout": FAULTS["no-attention-dropout"].forms[0]}
        tried.append(masked)

    for name in forms:
        probe = _showing(name, forms, behaviour, tried)
        findings.add_mistake(_shown(name, rung, candidate, probe))

    steps = together(forms.values()) or RIGHT
    learning = replace(candidate, wants="gradients")
    lacks = partial(_lacks_a_gradient, learning, steps)
    if lacks(mild):
        findings.add_mistake(_shown("no-gradient", "gradients", learning, shrink(mild, lacks)))
    return steps


def _showing(name: str, forms: Forms, behaviour: Behaviour, tried: list[Probe]) -> Probe:
    """A small probe on which this fault shows, and if possible none of the others does."""
    frame = behaviour.candidate.frame
    every = together(forms.values()) or RIGHT
    others = together(form for other, form in forms.items() if other != name) or RIGHT

    def differ(probe: Probe, first: Steps, second: Steps) -> bool:
        return not near(outputs(first, probe, frame), outputs(second, probe, frame)).all()

    def shows(probe: Probe) -> bool:
        matters = differ(probe, every, others) and differ(probe, every, RIGHT)
        return matters and behaviour.gives(every, probe)

    def shows_alone(probe: Probe) -> bool:
        return not differ(probe, others, RIGHT) and shows(probe)

    for wanted in (shows_alone, shows):
        if probe := next(filter(wanted, tried), None):
            return shrink(probe, wanted)
    return behaviour.mild[0]


def _where_keep_is_ignored(behaviour: Behaviour) -> Probe | None:
    probe = behaviour.mild[0]
    if not probe.operator.has_attention:
        return None
    shape = probe.edge_index.shape[1], probe.params.weight.shape[1]
    masked = probe.changed(dropout=0.5, keep=probes.keep(np.random.default_rng(0), 0.5, *shape))
    without, within = behaviour.on(probe), behaviour.on(masked)
    if without is None or within is None or not near(within, without).all():
        return None
    return masked


def _lacks_a_gradient(candidate: Candidate, steps: Steps, probe: Probe) -> bool:
    try:
        actual = candidate.run(probe)
    except LayerError:
        return False
    due = replace(candidate, layer=candidate.frame.around(steps)).run(probe)
    names = set(due) - {"output", "gradient of x"}
    return any(due[name].abs().max() > 1e-3 and not actual[name].any() for name in names)


def _drops_when_evaluating(candidate: Candidate) -> bool:
    probe = dropout.revealing(np.random.default_rng(0), rate=0)
    try:
        first, second = (
            dropout.applied_mask(probe, candidate.run(probe)["output"]) for _ in range(2)
        )
    except LayerError:
        return False
    return not torch.equal(first, second) and dropout.is_dropout(first, float(first.max()))
