"""Carrying out a timing plan: one case at a time, and a user's layer in a process of its own."""

import random
from dataclasses import replace
from itertools import groupby

from harness.data.dataset import Dataset
from harness.study import jobs, machine
from harness.study.enums import Status
from harness.study.loading import Loaded
from harness.study.pool import Pool
from harness.study.worker import Outcome
from harness.timing.plan import WHOLE_EPOCH, Case, Measurement, Part, Plan
from harness.timing.sizes import timed_part


def schedule(plan: Plan) -> list[Case]:
    """Every case once a round, in a new order, so that drift touches all alike."""
    shuffle, cases = random.Random(0), plan.cases
    return [case for _ in range(plan.rounds) for case in shuffle.sample(cases, len(cases))]


def measure(plan: Plan, shared: jobs.Shared, most_workers: int) -> Outcome:
    """Its value is the measurements. All but whole epochs take a part of large data."""
    on_whole = [case for case in plan.cases if case.measure == WHOLE_EPOCH]
    on_part = [case for case in plan.cases if case not in on_whole]
    part = shared.data if plan.graph else timed_part(shared.data, plan.settings)
    measurements: list[Measurement] = []
    loaded: list[Loaded] = []
    for cases, dataset in ((on_part, part), (on_whole, shared.data)):
        size = None if dataset is shared.data else _size_of(dataset)
        measuring = _Measuring(plan.model_copy(update={"cases": cases}), size)
        failure = measuring.run(replace(shared, dataset=dataset), most_workers)
        loaded += measuring.loaded
        if failure:
            return replace(failure, loaded=loaded)
        measurements += measuring.found.values()
    return Outcome(value=measurements, loaded=loaded)


def _size_of(part: Dataset) -> Part:
    graphs = 1 if part.graphs is None else int(part.graphs.max()) + 1
    return Part(nodes=part.num_nodes, edges=part.edges.shape[1], graphs=graphs)


class _Measuring:
    """Each step returns the outcome that ended the whole plan, if one did."""

    def __init__(self, plan: Plan, part: Part | None) -> None:
        self.plan = plan
        self.found = {
            case: Measurement(impl=case.impl, measure=case.measure, graph=plan.graph, part=part)
            for case in plan.cases
        }
        self.loaded: list[Loaded] = []
        self._broken: set[str] = set()

    def run(self, shared: jobs.Shared, most_workers: int) -> Outcome | None:
        plan = self.plan
        owners = {jobs.owner(case.impl) for case in plan.cases}
        # Memory needs no idle machine. But `most_workers` does not count the largest cases.
        is_large = plan.graph or any(case.measure == WHOLE_EPOCH for case in plan.cases)
        side_by_side = 1 if is_large else min(machine.cores(), most_workers)
        with (
            Pool(max(1, min(len(owners), most_workers)), shared, plan.threads) as pool,
            Pool(side_by_side, shared, plan.threads, fresh=True) as fresh,
        ):
            # A process's size shows one case only. A GPU's allocator keeps a count of its own.
            for_memory = fresh if plan.device == "cpu" else pool
            failure = self.measure_memory(for_memory) if plan.threads == 1 else None
            return failure or self.time(pool)

    def measure_memory(self, pool: Pool) -> Outcome | None:
        """Memory first: a layer that fails there is not timed."""
        measures = ("layer",) if self.plan.graph else ("step", WHOLE_EPOCH)
        running = {
            case: pool.submit(jobs.peak_memory, self.plan, case, owner=jobs.owner(case.impl))
            for case in self.plan.cases
            if case.measure in measures
        }
        for case, future in running.items():
            outcome = future.result()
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
