"""Faults that lie in a module's modes and parameters, which a contract function does not have."""

import dis
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch

from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import PROBE
from harness.agreement import probes
from harness.agreement.blame import LayerError, layers_work
from harness.agreement.candidate import Candidate
from harness.agreement.classes.extras import expected
from harness.agreement.classes.idle_weights import never_trained
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import Specimen, undropped
from harness.agreement.classes.understanding import GRAPH, Understanding
from harness.agreement.diagnosis import diagnosis
from harness.agreement.findings import Diagnosis, Findings
from harness.agreement.lines import callers_line, line_that_defines
from harness.agreement.matching import mild_probes, near
from harness.agreement.shrink import counterexample, fails, shrink

FAULTS_OF_THE_VECTOR = ("one-vector", "shared-vector")


def is_random(specimen: Specimen) -> bool:
    """In eval()."""
    values, x = specimen.random(), specimen.random_x(PROBE.nodes)
    first, *others = (specimen.run(values, x, PROBE.index) for _ in range(3))
    return not all(torch.allclose(first, other, atol=1e-5, equal_nan=True) for other in others)


def steady_specimen(
    module_class: ModuleClass, before_call: Callable[[], None]
) -> tuple[Specimen, Diagnosis | None]:
    """With its dropout silenced if that ignores eval(), so that its other faults can be found."""
    specimen = Specimen(module_class, before_call=before_call)
    with suppress(LayerError):
        if is_random(specimen):
            lines = []

            def silenced(number: int, tensor: torch.Tensor, rate: float) -> torch.Tensor:
                lines.append(callers_line())
                return tensor

            specimen.in_eval = silenced
            if is_random(specimen):  # it draws by hand
                specimen = Specimen(module_class, rate=0.0, before_call=before_call)
            specimen.in_eval = undropped
            if not is_random(specimen):
                line = next(filter(None, lines), "")
                return specimen, diagnosis("dropout-when-evaluating", is_class=True, line=line)
    return specimen, None


def add_own_faults(
    findings: Findings, understanding: Understanding, drops_in_eval: Diagnosis | None
) -> None:
    reading = understanding.reading
    if drops_in_eval:
        _show_dropout(drops_in_eval, reading)
        findings.fail("dropout", "in eval(), its output changes from call to call")
        findings.name(drops_in_eval)
    if reading.operator.is_quadratic and _reads_its_graph(reading.specimen):
        findings.fail("outputs", "it reads its graph, but every node attends to every node")
        findings.name(_unused_mask(reading))
    with suppress(LayerError):  # the gradients rung has said so
        _check_every_gradient(findings, understanding)
    for mistake in findings.mistakes:
        if mistake.name in FAULTS_OF_THE_VECTOR:
            mistake.line = _definition(reading, reading.places["att_source"].group)


def _show_dropout(mistake: Diagnosis, reading: Reading) -> None:
    candidate = Candidate(reading.layer, frame=reading.frame)
    reading.specimen.in_eval = None
    probe = shrink(mild_probes(reading.operator, reading.frame)[0], partial(fails, candidate))
    mistake.counterexample = counterexample("dropout", candidate, probe)
    reading.specimen.in_eval = undropped


def _reads_its_graph(specimen: Specimen) -> bool:
    """A layer that is global on purpose may take a graph, but does not look at it."""
    name = specimen.module_class.convention.graph_name
    code = getattr(inspect.unwrap(specimen.module.forward), "__code__", None)
    if not name or code is None:
        return specimen.module_class.has_graph
    loaded = [step.argval for step in dis.get_instructions(code) if "LOAD_" in step.opname]
    return any(name in (each if isinstance(each, tuple) else [each]) for each in loaded)


def _unused_mask(reading: Reading) -> Diagnosis:
    probe = probes.tiny("two nodes with no edge between them", [1, 2], "0>0 1>1")
    return Diagnosis(
        name="unused-mask",
        title="The mask has no effect, so every node attends to every node",
        fix="Take the softmax of the masked scores. masked_fill and where return a new tensor.",
        counterexample=counterexample(
            "outputs", Candidate(reading.layer, frame=reading.frame), probe
        ),
    )


@torch.enable_grad()
def _check_every_gradient(findings: Findings, understanding: Understanding) -> None:
    """Those of its biases and residuals too, which the ladder leaves at zero."""
    reading, steps = understanding.reading, understanding.steps
    if steps is None:
        return
    specimen = reading.specimen
    values, x = specimen.random(), specimen.random_x(PROBE.nodes)
    leaves = [value.requires_grad_() for value in values.values()]
    actual = reading.run(values, x, GRAPH)
    right = expected(reading, steps, understanding.extras, values, x, GRAPH)
    direction = torch.randn_like(right)
    due = torch.autograd.grad(right, leaves, direction, materialize_grads=True)
    found = tuple(map(torch.zeros_like, due))
    if actual.requires_grad:
        with layers_work():
            found = torch.autograd.grad(actual, leaves, direction, materialize_grads=True)

    pairs = dict(zip(values, zip(found, due, strict=True), strict=True))
    wrong = [name for name, (got, wanted) in pairs.items() if not near(got, wanted).all()]
    starved = [name for name in wrong if not pairs[name][0].any()]
    with torch.no_grad():
        starved += never_trained(specimen, understanding.unused)
    if starved:
        findings.fail("gradients", f"no gradient reaches {', '.join(starved)}")
        if "no-gradient" not in findings.faults:
            findings.name(diagnosis("no-gradient", is_class=True))
        mistake = findings.mistakes[findings.faults.index("no-gradient")]
        mistake.title += f": {', '.join(starved)}"
        mistake.line = mistake.line or _definition(reading, starved[0])
    elif wrong:
        findings.fail("gradients", f"the gradient of {wrong[0]} is wrong")


def _definition(reading: Reading, group: str) -> str:
    return line_that_defines(reading.specimen.groups[group].members[0].slots[0].owners)
