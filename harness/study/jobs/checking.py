"""Jobs that judge whether a layer is right."""

from dataclasses import replace

from harness.agreement.findings import Findings
from harness.study.jobs.shared import Shared
from harness.study.worker import deadline, watched
from harness.training.settings import Settings


def agree(shared: Shared, spec: str, settings: Settings | None, seed: int = 0) -> Findings:
    from harness.agreement.classes.judge import judge
    from harness.agreement.ladder import climb

    impl = shared.layer(spec)
    if impl.module_class:
        return judge(impl.module_class, seed, shared.device, lambda: deadline(shared.timeout))
    impl = replace(impl, layer=watched(impl.layer, shared.timeout))
    return climb(impl, seed, shared.dataset, settings, shared.device)


def check_invariants(shared: Shared, spec: str, settings: Settings) -> Findings:
    from harness.agreement import invariants

    impl = shared.layer(spec)
    deadline(shared.timeout)
    return invariants.check(impl, settings, shared.dataset, shared.device)


def conventions(shared: Shared, spec: str) -> dict[str, str]:
    from harness.agreement.conventions import conventions

    return conventions(watched(shared.layer(spec).layer, min(shared.timeout, 5)), shared.device)
