"""A module that was not understood. It gets a verdict only if it does what no graph layer may."""

from collections.abc import Iterator
from contextlib import suppress

import torch

from harness.adapters.modules import ModuleClass
from harness.adapters.probe_graph import PROBE, STRANGERS
from harness.agreement.blame import LayerError
from harness.agreement.classes.checks.eval_mode import IS_RANDOM, is_random
from harness.agreement.classes.description import usage
from harness.agreement.classes.specimen import Specimen
from harness.agreement.findings import Findings, Step
from harness.agreement.matching import near
from harness.operators import GAT

LARGE = 1e4  # for features: exp underflows on their scores, but a mask of -1e9 still holds


def check_unknown(specimen: Specimen, cause: str) -> Findings:
    findings = Findings(model=GAT.name, computes=usage(specimen.module_class))
    findings.notes.append(f"What it computes was not understood: {cause}.")
    with suppress(LayerError):
        if flaw := next(_flaws(specimen), None):
            detail, findings.step = flaw
            findings.fail("outputs", detail)
    return findings


def refusal(module_class: ModuleClass, cause: str) -> str:
    """For one that has no flaw."""
    return (
        f"{module_class.name} could not be judged: {cause}. It was built as "
        f"{module_class.built_as} and called as {module_class.called_as}. If an option adds "
        "something to GAT, turn it off in a constructor expression, as in "
        f'"FILE.py:{module_class.name}(7, 5, ...)". That says nothing against the layer.'
    )


def _flaws(specimen: Specimen) -> Iterator[tuple[str, Step | None]]:
    if is_random(specimen):
        yield IS_RANDOM, None
    weights, x = specimen.random_case()
    output = specimen.run(weights, x, PROBE.index)
    if not output.isfinite().all():
        yield "on a small graph with mild features, its output is not finite", None

    order = torch.randperm(PROBE.nodes)
    renumbered = specimen.run(weights, x[order], order.argsort()[PROBE.index])
    if not near(renumbered, output[order]).all():
        yield "its output depends on how the nodes are numbered", None

    alike = specimen.run(weights, x[:1].repeat(PROBE.nodes, 1), PROBE.index)
    if not near(alike, alike[:1]).all():
        yield "where all nodes have the same features, their outputs differ", Step.SOFTMAX

    alone = specimen.run(
        weights, torch.cat([x[:1], specimen.random_x(PROBE.nodes - 1)]), PROBE.index
    )
    if near(alone[0], output[0]).all():
        yield "a node's output does not depend on its neighbours' features", Step.SUM

    def among_strangers(scale: float) -> torch.Tensor:
        """The outputs of the first node's component, when the other's features are scaled."""
        scaled = torch.where(STRANGERS[0, :, None], x * scale, x)
        return specimen.run(weights, scaled, PROBE.index)[~STRANGERS[0]]

    # A layer that mixes all nodes on purpose, as in a norm, does so at any scale.
    usual = output[~STRANGERS[0]]
    is_local = torch.allclose(among_strangers(2), usual, rtol=0, atol=1e-5)
    if is_local and not near(among_strangers(LARGE), usual).all():
        yield "large features in one component of the graph change another's outputs", Step.SOFTMAX
