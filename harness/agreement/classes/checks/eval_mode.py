"""Dropout that ignores eval(). It is silenced, so that a module's other faults can be found."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch

from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import PROBE
from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import Specimen, undropped
from harness.agreement.diagnosis import known_mistake
from harness.agreement.findings import Diagnosis, Findings
from harness.agreement.lines import callers_line
from harness.agreement.matching import mild_probes
from harness.agreement.shrink import counterexample, fails, shrink

IS_RANDOM = "in eval(), its output changes from call to call"


def is_random(specimen: Specimen) -> bool:
    """In eval()."""
    weights, x = specimen.random_case()
    first, *others = (specimen.run(weights, x, PROBE.index) for _ in range(3))
    return not all(torch.allclose(first, other, atol=1e-5, equal_nan=True) for other in others)


def steady_specimen(
    module_class: ModuleClass, before_call: Callable[[], None]
) -> tuple[Specimen, Diagnosis | None]:
    """With the mistake, if its dropout had to be silenced."""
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
                return specimen, known_mistake("dropout-when-evaluating", is_class=True, line=line)
    return specimen, None


def add_counterexample(mistake: Diagnosis, reading: Reading) -> None:
    """With its dropout let loose again, for that long."""
    candidate = Candidate(reading.layer, frame=reading.frame)
    reading.specimen.in_eval = None
    probe = shrink(mild_probes(reading.operator, reading.frame)[0], partial(fails, candidate))
    mistake.counterexample = counterexample("dropout", candidate, probe)
    reading.specimen.in_eval = undropped


def fail(findings: Findings, mistake: Diagnosis) -> None:
    findings.fail("dropout", IS_RANDOM)
    findings.add_mistake(mistake)
