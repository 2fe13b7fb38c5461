"""Jobs that find out what a layer and a device can do."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.agreement.classes.mapping import Mapping
from harness.errors import InputError
from harness.study import gpu
from harness.study.jobs.shared import Shared
from harness.study.worker import deadline

if TYPE_CHECKING:
    from harness.adapters.modules import ModuleClass

REHEARSAL_SECONDS = 30


@dataclass
class Inspection:
    supports: frozenset[str]
    mapping: Mapping | None = None  # of a class
    untrainable: str = ""  # why no network can be built of the class, which may still be checked


def inspect(shared: Shared, spec: str) -> Inspection:
    impl = shared.layer(spec)
    if impl.module_class:
        return Inspection(impl.supports, Mapping("it could not be examined"))
    return Inspection(impl.supports)


def rehearse(shared: Shared, spec: str) -> Inspection:
    """Inspect a layer and take one tiny step with it, so that it loads what it imports late."""
    import torch

    from harness.agreement.blame import call, refuse_frozen_parameters
    from harness.agreement.classes.training import mapping
    from impls.contract import Graph, Params

    impl = shared.layer(spec)
    if impl.module_class:
        found = mapping(impl.module_class)
        return Inspection(impl.supports | {found.attention}, found, _untrainable(impl.module_class))
    deadline(min(shared.timeout, REHEARSAL_SECONDS))
    edges = torch.tensor([[0, 1, 2, 0, 1], [0, 1, 2, 1, 2]])
    weight, target, source = (
        torch.rand(s, requires_grad=True) for s in [(4, 2, 3), (2, 3), (2, 3)]
    )
    params = Params(weight, target, source, dropout=0.5, keep=torch.full((5, 2), 2.0))
    try:
        output = call(impl.layer, torch.rand(3, 4), Graph(edges, 3), params)
        refuse_frozen_parameters(output)
        output.sum().backward()
    except InputError:
        raise
    except Exception:
        pass  # judging it is for other jobs
    return Inspection(impl.supports)


def _untrainable(found: "ModuleClass") -> str:
    from harness.adapters.stacking import refuse_untrainable

    try:
        refuse_untrainable(found)
    except InputError as refusal:
        return str(refusal)
    return ""


def check_device(shared: Shared) -> str:
    """The GPU's model, if the device is one."""
    return "" if shared.device == "cpu" else gpu.model(shared.device)
