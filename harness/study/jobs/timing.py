"""Jobs that measure a layer's time and memory."""

from harness.study import loading
from harness.study.jobs.shared import LOAD_SECONDS, Shared
from harness.study.worker import deadline
from harness.timing.plan import Case, Measurement, Plan


def peak_memory(shared: Shared, plan: Plan, case: Case) -> int:
    from harness.timing.memory import peak_memory

    deadline(shared.timeout + LOAD_SECONDS)
    loading.watch(case.impl)
    return peak_memory(plan, case, shared.data)


def time_cases(
    shared: Shared, plan: Plan, turn: list[Case], so_far: dict[Case, Measurement]
) -> dict[Case, Measurement]:
    """Add a round's samples for each case of `turn`, in order. A process serves one plan."""
    from harness.timing.session import Session

    loading.watch(turn[0].impl)
    if shared.session is None:
        shared.session = Session(plan, shared.data, lambda: deadline(shared.timeout + LOAD_SECONDS))
    shared.session.run(turn, so_far)
    return so_far
