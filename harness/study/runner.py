"""Running a study: do what the store lacks, and store each result as it ends."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from harness.console import duration, plural, progress, say
from harness.errors import InputError
from harness.layers import FAULT_PREFIX
from harness.study import jobs
from harness.study.planning import Planner
from harness.study.pool import Pool
from harness.study.records import Agreement, Arm, Record, Run, Timing
from harness.study.request import Request
from harness.study.sizing import worker_count
from harness.study.store import Results, Store
from harness.study.worker import Outcome
from harness.timing.plan import MAX_EDGES, Case, Measurement, Plan
from impls import BUILT_IN

TYPICAL_EPOCHS = 700
VALUE_FIELDS = {"Agreement": "findings", "Training": "scores", "Timing": "measurements"}


class Job(NamedTuple):
    key: str
    call: tuple  # the function and its arguments
    record: Callable[..., Record]  # builds the record, given the fields that all records have
    stage: str


def run_study(request: Request, store: Store) -> None:
    shared = jobs.Shared(request.dataset, request.device, request.timeout)
    with Pool(request.jobs or worker_count(request), shared) as pool:
        gpu = ""
        if request.device != "cpu":
            found = pool.submit(jobs.check_device).result()
            if found.status != "ok":
                raise InputError(found.detail)
            gpu = found.value
        futures = {spec: pool.submit(jobs.inspect, spec) for spec in request.specs}
        inspections = {spec: future.result() for spec, future in futures.items()}
        planner = Planner(request, inspections, store.salt(), gpu)
        store.study()  # refuses a newer format before it is overwritten
        stored = store.load(planner.study())
        store.save(stored.study)

        runner = _Runner(request, planner, store, stored)
        work = [*runner.agreement_jobs(), *runner.training_jobs(pool)]
        with _executor(request, planner, pool, shared) as executor:
            runner.collect({executor.submit(*job.call): job for job in work})
    runner.time()  # only now, when every other worker has gone


@contextmanager
def _executor(request: Request, planner: Planner, pool: Pool, shared: jobs.Shared) -> Iterator[Any]:
    if not request.scheduler:
        yield pool
        return
    try:
        from harness.study.cluster import Cluster
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: in the checkout, run pip install ".[cluster]"'
        ) from None
    layers = {
        spec: {
            name: path.read_bytes()
            for name, path in outcome.value.sources.files.items()
            if not name.startswith(("harness/", "impls/"))
        }
        for spec, outcome in planner.inspections.items()
        if spec not in BUILT_IN and not spec.startswith(FAULT_PREFIX)
    }
    with Cluster(request.scheduler, shared, layers) as cluster:
        yield cluster


class _Runner:
    def __init__(self, request: Request, planner: Planner, store: Store, stored: Results) -> None:
        self.request, self.planner, self.store, self.stored = request, planner, store, stored

    def collect(self, running: dict[Future[Outcome], Job]) -> None:
        """Keep each result as it ends. Stages differ in pace, so each has its own time left."""
        finished, left = as_completed(running), Counter(job.stage for job in running.values())

        def ends(stage: str) -> Iterator[Job]:
            while left[stage]:
                job = running[future := next(finished)]
                self.keep(job, future.result())
                left[job.stage] -= 1
                if job.stage == stage:
                    yield job

        for stage in left:
            list(progress(ends(stage), left[stage], stage))

    def keep(self, job: Job, outcome: Outcome) -> None:
        basis = self.planner.bases[job.key]
        if basis.sources.digest() != basis.provenance.code:
            outcome = Outcome.aborted("its source files were edited while the study ran")
        status = "error" if outcome.status == "refused" else outcome.status
        if job.stage == "Agreement" and outcome.external and status != "out of memory":
            status = "aborted"
        provenance = basis.provenance.model_copy(update=outcome.host)
        value = {VALUE_FIELDS[job.stage]: outcome.value} if status == "ok" else {}
        self.store.append(
            job.record(
                key=job.key, status=status, detail=outcome.detail, provenance=provenance, **value
            )
        )

    def _arms(self, stage: str, key: str) -> list[Arm]:
        """One for each key: two arms may be the same thing under two names."""
        arms = self.stored.study.arms if stage in self.request.stages else []
        return list({getattr(arm, key): arm for arm in arms if getattr(arm, key)}.values())

    def agreement_jobs(self) -> list[Job]:
        return [
            Job(
                arm.agreement_key,
                (jobs.agree, self.planner.specs[arm.impl], arm.recipe.settings),
                partial(Agreement, impl=arm.impl, recipe=arm.recipe.label),
                "Agreement",
            )
            for arm in self._arms("agreement", "agreement_key")
            if not _finished(self.stored.agreements.get(arm.agreement_key))
        ]

    def training_jobs(self, pool: Pool) -> list[Job]:
        arms, runs = self._arms("accuracy", "key"), self.stored.runs
        # Seed by seed, so that the estimate of the time left is steady and a stopped study is even.
        wanted = [(arm, seed) for seed in range(self.request.seeds) for arm in arms]
        missing = [(arm, seed) for arm, seed in wanted if not _finished(runs.get((arm.key, seed)))]
        if wanted:
            stale = sum(key not in self.planner.bases for key, _ in runs)
            others = f" {stale} other stored runs are kept, but not used." if stale else ""
            say(
                f"Reused {len(wanted) - len(missing)} stored runs; {len(missing)} to train.{others}"
            )
        for arm in arms:
            self._warn_if_slow(pool, arm, sum(other is arm for other, _ in missing))
        return [
            Job(
                arm.key,
                (jobs.train, self.planner.specs[arm.impl], arm.recipe.settings, seed),
                partial(Run, impl=arm.impl, recipe=arm.recipe, seed=seed),
                "Training",
            )
            for arm, seed in missing
        ]

    def _warn_if_slow(self, pool: Pool, arm: Arm, runs: int) -> None:
        spec, settings = self.planner.specs[arm.impl], arm.recipe.settings
        if (
            not runs
            or {"sparse_features", "target_rows"} & self.planner.inspections[spec].value.supports
        ):
            return
        if seconds := pool.submit(jobs.pace, spec, settings).result().value:
            epochs = (
                settings.max_epochs
                if settings.stop_on == "never"
                else min(settings.max_epochs, TYPICAL_EPOCHS)
            )
            say(
                f"{arm.impl} takes {seconds:.2g} s an epoch: an estimated "
                f"{duration(seconds * epochs * runs)} of one core for {plural(runs, 'run')}. "
                "To be faster, it can opt in to the shortcuts sparse_features and target_rows: "
                "see docs/checking.md."
            )

    def time(self) -> None:
        keys = self.stored.study.timing_keys.values() if "timing" in self.request.stages else []
        todo = [
            key
            for key in keys
            if self.request.retime or not _finished(self.stored.timings.get(key))
        ]
        if todo:
            say("Timing, with nothing else running.")
        for key in progress(todo, len(todo), "Timing"):
            self.keep(Job(key, (), Timing, "Timing"), self._measure(self.planner.plans[key]))

    def _measure(self, plan: Plan) -> Outcome:
        """Memory first, each case in its own process: one that fails there is not timed."""
        dataset = self.request.dataset.within(MAX_EDGES, MAX_EDGES)
        shared = jobs.Shared(dataset, plan.device, self.request.timeout)
        with Pool(1, shared, plan.threads, fresh=True) as pool:
            weighed = [c for c in plan.cases if c.measure == ("layer" if plan.graph else "step")]
            peaks = {case: pool.submit(jobs.peak_memory, plan, case).result() for case in weighed}
            broken = {
                c.impl: o.detail for c, o in peaks.items() if o.status not in ("ok", "refused")
            }
            sound = [case for case in plan.cases if case.impl not in broken]
            outcome = pool.submit(
                jobs.time_cases, plan.model_copy(update={"cases": sound})
            ).result()
        if outcome.status == "ok":
            outcome.value += [
                Measurement(
                    impl=impl, measure=measure, graph=plan.graph, not_run=broken[impl], failed=True
                )
                for impl, measure in plan.cases
                if impl in broken
            ]
            for found in outcome.value:
                found.peak_bytes = peaks.get(Case(found.impl, found.measure), Outcome()).value
                found.impl = self.planner.labels.get(found.impl, found.impl)
        return outcome


def _finished(record: Record | None) -> bool:
    failed_in_part = isinstance(record, Timing) and any(m.failed for m in record.measurements)
    return record is not None and record.status == "ok" and not failed_in_part
