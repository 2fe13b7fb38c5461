"""Carrying out a timing plan: one case at a time, and a user's layer in a process of its own."""

import random
from itertools import groupby

from harness.study import jobs
from harness.study.enums import Status
from harness.study.loading import Loaded
from harness.study.pool import Pool
from harness.study.worker import Outcome
from harness.timing.plan import Case, Measurement, Plan


def schedule(plan: Plan) -> list[Case]:
    """Every case once a round, in a new order, so that drift touches all alike."""
    shuffle, cases = random.Random(0), plan.cases
    return [case for _ in range(plan.rounds) for case in shuffle.sample(cases, len(cases))]


def measure(plan: Plan, shared: jobs.Shared, most_workers: int) -> Outcome:
    """Its value is the measurements."""
    measuring = _Measuring(plan)
    owners = {jobs.owner(case.impl) for case in plan.cases}
    workers = max(1, min(len(owners), most_workers))
    with (
        Pool(workers, shared, plan.threads) as pool,
        Pool(1, shared, plan.threads, fresh=True) as fresh,
    ):
        # A process's size shows one case only. A GPU's allocator keeps a count of its own.
        for_memory = fresh if plan.device == "cpu" else pool
        failure = measuring.measure_memory(for_memory) if plan.threads == 1 else None
        failure = failure or measuring.time(pool)
    outcome = failure or Outcome(value=list(measuring.found.values()))
    outcome.loaded = measuring.loaded
    return outcome


class _Measuring:
    """Each step returns the outcome that ended the whole plan, if one did."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.found = {
            case: Measurement(impl=case.impl, measure=case.measure, graph=plan.graph)
            for case in plan.cases
        }
        self.loaded: list[Loaded] = []
        self._broken: set[str] = set()

    def measure_memory(self, pool: Pool) -> Outcome | None:
        """Memory first: a layer that fails there is not timed."""
        measure = "layer" if self.plan.graph else "step"
        for case in (case for case in self.plan.cases if case.measure == measure):
            owner = jobs.owner(case.impl)
            outcome = pool.submit(jobs.peak_memory, self.plan, case, owner=owner).result()
            self.loaded += outcome.loaded
            self.found[case].peak_bytes = outcome.value
            if outcome.status is Status.aborted:
                return outcome
            if outcome.status not in (Status.ok, Status.refused):
                self._give_up(case.impl, outcome.detail)
        return None

    def time(self, pool: Pool) -> Outcome | None:
        """The processes take turns, and wait idle in between if there is memory for all."""
        order = (case for case in schedule(self.plan) if case.impl not in self._broken)
        for owner, cases in groupby(order, lambda case: jobs.owner(case.impl)):
            turn = list(cases)
            so_far = {case: self.found[case] for case in turn}
            outcome = pool.submit(jobs.time_cases, self.plan, turn, so_far, owner=owner).result()
            self.loaded += outcome.loaded
            if outcome.ok:
                self.found |= outcome.value
            elif owner and not outcome.external:
                self._give_up(owner, outcome.detail)
            else:
                return outcome
        return None

    def _give_up(self, impl: str, reason: str) -> None:
        self._broken.add(impl)
        for found in self.found.values():
            if found.impl == impl:
                found.samples, found.not_run, found.failed = [], reason, True
