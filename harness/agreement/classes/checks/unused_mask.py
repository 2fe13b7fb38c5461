"""A module that reads its graph, and yet lets every node attend to every node."""

import dis
import inspect

from harness.agreement import probes
from harness.agreement.candidate import Candidate
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import Specimen
from harness.agreement.findings import Diagnosis, Findings
from harness.agreement.shrink import counterexample


def check_mask(findings: Findings, reading: Reading) -> None:
    if reading.operator.is_quadratic and _reads_its_graph(reading.specimen):
        findings.fail("outputs", "it reads its graph, but every node attends to every node")
        findings.add_mistake(_unused_mask(reading))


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
