"""Naming a failure: which known fault, if any, gives the same outputs as the layer?"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from harness.agreement import dropout, probes
from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.faults import FAULTS
from harness.agreement.findings import Diagnosis
from harness.agreement.probes import Probe
from harness.agreement.steps import Steps


def diagnose(candidate: Candidate, failing: Probe) -> Diagnosis | None:
    """A fault is named only if it is wrong on the failing probe, and wrong as the layer is."""
    candidate, rng = (
        replace(candidate, wants="output", dtype=torch.float32, exact=False),
        np.random.default_rng(0),
    )
    outputs = {}
    for probe in [failing, *probes.hand_checked(), *probes.small(rng)]:
        with suppress(LayerError):
            outputs[probe] = candidate.run(probe)["output"]
    if failing not in outputs or failing.sparse or failing.x.dim() == 3 or failing.targets >= 0:
        return None

    def fits(form: Steps) -> bool:
        faulty = Candidate(form)
        return not faulty.gap(failing).ok and all(
            _alike(form, probe, faulty.run(probe)["output"], output)
            for probe, output in outputs.items()
        )

    for name, fault in FAULTS.items():
        if _drops_when_evaluating(candidate, rng) if fault.random else any(map(fits, fault.forms)):
            return Diagnosis(name=name, title=fault.title, fix=fault.fix)
    return None


def _alike(form: Steps, probe: Probe, faulty: Tensor, actual: Tensor) -> bool:
    z = torch.einsum("ni,ihf->nhf", probe.x, probe.params.weight)

    def near(other: Tensor) -> Tensor:
        return (actual - other).abs() <= 1e-4 * torch.maximum(z.abs().max(), other.abs())

    # Where a fault leaves a node with no edge, libraries give zero, NaN or the mean of all nodes.
    bare = torch.bincount(form.edges_of(probe.graph)[1], minlength=len(z)) == 0
    same = near(faulty) & faulty.isfinite()
    same |= bare[:, None, None] & (actual.isnan() | near(z.mean(0)))
    if not faulty.isfinite().all() and not actual.isfinite().all():
        same |= ~faulty.isfinite() | ~actual.isfinite()  # how far an overflow spreads varies
    return bool(same.all())


def _drops_when_evaluating(candidate: Candidate, rng: np.random.Generator) -> bool:
    probe = dropout.revealing(rng, rate=0)
    try:
        first, second = (
            dropout.applied_mask(probe, candidate.run(probe)["output"]) for _ in range(2)
        )
    except LayerError:
        return False
    return not torch.equal(first, second) and dropout.is_dropout(first, float(first.max()))
