"""The gradient of every weight: of biases and residuals too, which the ladder leaves at zero."""

import torch

from harness.agreement.blame import layers_work
from harness.agreement.classes.checks.idle_weights import never_trained
from harness.agreement.classes.reading import GRAPH
from harness.agreement.classes.understanding.extras import expected
from harness.agreement.classes.understanding.understand import Understanding
from harness.agreement.diagnosis import known_mistake
from harness.agreement.findings import Findings
from harness.agreement.matching import near


@torch.enable_grad()
def check_gradients(findings: Findings, understanding: Understanding) -> None:
    reading, steps = understanding.reading, understanding.steps
    if steps is None:
        return
    specimen = reading.specimen
    weights, x = specimen.random_case()
    leaves = [value.requires_grad_() for value in weights.values()]
    actual = reading.run(weights, x, GRAPH)
    right = expected(reading, steps, understanding.extras, weights, x, GRAPH)
    direction = torch.randn_like(right)
    due = torch.autograd.grad(right, leaves, direction, materialize_grads=True)
    found = tuple(map(torch.zeros_like, due))
    if actual.requires_grad:
        with layers_work():
            found = torch.autograd.grad(actual, leaves, direction, materialize_grads=True)

    pairs = dict(zip(weights, zip(found, due, strict=True), strict=True))
    wrong = [name for name, (got, wanted) in pairs.items() if not near(got, wanted).all()]
    starved = [name for name in wrong if not pairs[name][0].any()]
    with torch.no_grad():
        starved += never_trained(specimen, understanding.unused)
    if starved:
        findings.fail("gradients", f"no gradient reaches {', '.join(starved)}")
        if "no-gradient" not in findings.faults:
            findings.add_mistake(known_mistake("no-gradient", is_class=True))
        mistake = findings.mistakes[findings.faults.index("no-gradient")]
        mistake.title += f": {', '.join(starved)}"
        mistake.line = mistake.line or specimen.line_that_defines(starved[0])
    elif wrong:
        findings.fail("gradients", f"the gradient of {wrong[0]} is wrong")
