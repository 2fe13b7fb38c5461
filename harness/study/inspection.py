"""Before a study is planned: what its layers can do, and which GPU there is."""

from collections.abc import Callable
from concurrent.futures import Future

from harness.adapters.specs import is_users
from harness.errors import HarnessError, InputError
from harness.study import jobs
from harness.study.enums import Status
from harness.study.paths import shown
from harness.study.pool import Pool
from harness.study.spec import Resources
from harness.study.worker import Outcome
from impls import BUILT_IN


def own_gpu(resources: Resources, pool: Pool) -> str | None:
    """Its model; "" if none is asked for, and None if only the cluster need have it."""
    if resources.device == "cpu":
        return ""
    found = pool.submit(jobs.check_device).result()
    if not found.ok and not resources.scheduler:
        raise HarnessError(found.detail) if found.external else InputError(found.detail)
    return found.value


def inspect_layers(impls: list[str], pool: Pool) -> dict[str, Outcome]:
    """Load each layer. Only a built-in one may fail to, and is then not run."""

    def submit(job: Callable, impl: str) -> Future[Outcome]:
        # A layer may keep what it built for the rehearsal's tiny graph, so no run comes after it.
        return pool.submit(job, impl, owner=f"inspection of {impl}" if is_users(impl) else "")

    running = {i: submit(jobs.rehearse if is_users(i) else jobs.inspect, i) for i in impls}
    outcomes = {}
    for impl, future in running.items():
        outcome = future.result()
        if outcome.status not in (Status.ok, Status.refused):
            # The rehearsal, or passing trouble, ended it.
            outcome = submit(jobs.inspect, impl).result()
        if outcome.external:
            raise HarnessError(f"{impl} could not be inspected: {outcome.detail}")
        if not outcome.ok and impl not in BUILT_IN:
            raise InputError(outcome.refusal(impl))
        outcomes[impl] = outcome
    return outcomes


def refuse_untrainable(inspections: dict[str, Outcome]) -> None:
    """Once, where each of its runs would otherwise fail alike."""
    for impl, outcome in inspections.items():
        if outcome.ok and outcome.value.untrainable:
            raise InputError(f"{shown(impl)} cannot be trained: {outcome.value.untrainable}")
