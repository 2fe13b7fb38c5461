"""Running a study: do what the store lacks, and store each result as it ends."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from harness.adapters.specs import is_users
from harness.console import duration, plural, progress, say
from harness.errors import HarnessError, InputError
from harness.study import jobs
from harness.study.fastest import Fastest
from harness.study.keys import Keys
from harness.study.measuring import measure
from harness.study.planning import Planner
from harness.study.pool import Executor, Pool
from harness.study.records import Agreement, Arm, Record, Run, Study, Timing
from harness.study.request import Request
from harness.study.sizing import most_workers, worker_count
from harness.study.sources import Sources
from harness.study.store import Results, Store
from harness.study.worker import Outcome
from harness.timing.plan import MAX_EDGES, Plan
from impls import BUILT_IN

SEEDS_IN_A_ROW = 10  # of one owner's layers, since a change of owner costs a new process
TYPICAL_EPOCHS = 700
VALUE_FIELDS = {"Agreement": "findings", "Training": "scores", "Timing": "measurements"}


class Job(NamedTuple):
    key: str
    call: tuple  # the function and its arguments
    record: Callable[..., Record]  # builds the record, given the fields that all records have
    stage: str
    owner: str = ""


def run_study(request: Request, store: Store) -> None:
    store.study()  # refuses a newer format before it is overwritten
    stored = store.load(Study(name=request.name, command=request.command, data={}))
    shared = jobs.Shared(request.dataset, request.device, request.timeout)
    with Pool(request.jobs or worker_count(request), shared) as pool:
        own_gpu = _own_gpu(request, pool)
        if own_gpu is None and "timing" in request.stages:
            say("Timing is left out: it runs on this machine, which lacks the GPU.")
            request = replace(request, stages=tuple(s for s in request.stages if s != "timing"))
        inspections = _inspect(request.specs, pool)
        sources = {
            spec: Sources(*found.loaded) for spec, found in inspections.items() if found.loaded
        }
        with _executor(request, sources, pool, shared) as (executor, clusters_gpu):
            gpu = clusters_gpu or own_gpu or ""
            gpus = {"agreement": gpu, "accuracy": gpu, "timing": own_gpu or ""}
            keys = Keys(request, sources, gpus, stored, store.salt())
            planner = Planner(request, inspections, keys, Fastest(executor, store.folder))
            stored = replace(stored, study=planner.study())
            store.save(stored.study)

            runner = _Runner(request, planner, store, stored)
            work = [*runner.agreement_jobs(), *runner.training_jobs(pool)]
            runner.collect({executor.submit(*job.call, owner=job.owner): job for job in work})
    runner.time()  # only now, when every other worker has gone


def _own_gpu(request: Request, pool: Pool) -> str | None:
    """Its model; "" if none is asked for, and None if only the cluster need have it."""
    if request.device == "cpu":
        return ""
    found = pool.submit(jobs.check_device).result()
    if found.status != "ok" and not request.scheduler:
        raise (HarnessError if found.external else InputError)(found.detail)
    return found.value


def _inspect(specs: list[str], pool: Pool) -> dict[str, Outcome]:
    """Load each layer. Only a built-in one may fail to, and is then not run."""

    def submit(job: Callable, spec: str) -> Future[Outcome]:
        # A layer may keep what it built for the rehearsal's tiny graph, so no run comes after it.
        return pool.submit(job, spec, owner=f"inspection of {spec}" if is_users(spec) else "")

    running = {s: submit(jobs.rehearse if is_users(s) else jobs.inspect, s) for s in specs}
    outcomes = {}
    for spec, future in running.items():
        outcome = future.result()
        if outcome.status not in ("ok", "refused"):  # the rehearsal, or passing trouble, ended it
            outcome = submit(jobs.inspect, spec).result()
        if outcome.external:
            raise HarnessError(f"{spec} could not be inspected: {outcome.detail}")
        if outcome.status != "ok" and spec not in BUILT_IN:
            raise InputError(outcome.refusal(spec))
        outcomes[spec] = outcome
    return outcomes


@contextmanager
def _executor(
    request: Request, sources: dict[str, Sources], pool: Pool, shared: jobs.Shared
) -> Iterator[tuple[Executor, str | None]]:
    """Where jobs go, and the model of the GPUs there if that is a cluster."""
    if not request.scheduler:
        yield pool, None
        return
    try:
        from harness.study.cluster import Cluster
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: in the checkout, run pip install ".[cluster]"'
        ) from None
    with Cluster(request.scheduler, shared, sources) as cluster:
        yield cluster, cluster.gpu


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
        basis, loads = self.planner.keys.bases[job.key], outcome.loaded
        if basis.was_edited(loads):
            outcome, loads = Outcome.aborted("its source files were edited while the study ran"), []
        status = "error" if outcome.status == "refused" else outcome.status
        if job.stage == "Agreement" and outcome.external and status != "out of memory":
            status = "aborted"
        provenance = basis.provenance.model_copy(update=outcome.host)
        value = {VALUE_FIELDS[job.stage]: outcome.value} if status == "ok" else {}
        self.store.append(
            job.record(
                key=job.key,
                status=status,
                detail=outcome.detail,
                provenance=provenance,
                loaded=basis.stamps(loads),
                **value,
            )
        )

    def _arms(self, stage: str, key: str) -> list[Arm]:
        """One for each key: two arms may be the same thing under two names."""
        arms = self.stored.study.arms if stage in self.request.stages else []
        return list({getattr(arm, key): arm for arm in arms if getattr(arm, key)}.values())

    def _owner(self, arm: Arm) -> str:
        return jobs.owner(self.planner.specs[arm.impl])

    def agreement_jobs(self) -> list[Job]:
        return [
            Job(
                arm.agreement_key,
                (jobs.agree, self.planner.specs[arm.impl], arm.recipe.settings),
                partial(Agreement, impl=arm.impl, recipe=arm.recipe.label),
                "Agreement",
                self._owner(arm),
            )
            for arm in self._arms("agreement", "agreement_key")
            if not _finished(self.stored.agreements.get(arm.agreement_key))
        ]

    def training_jobs(self, pool: Pool) -> list[Job]:
        arms, runs = self._arms("accuracy", "key"), self.stored.runs
        # Seed by seed, so that the estimate of the time left is steady and a stopped study is even.
        wanted = [(arm, seed) for seed in range(self.request.seeds) for arm in arms]
        missing = [(arm, seed) for arm, seed in wanted if not _finished(runs.get((arm.key, seed)))]
        missing.sort(key=lambda run: (run[1] // SEEDS_IN_A_ROW, self._owner(run[0])))
        if wanted:
            used = {arm.key for arm in arms}
            stale = sum(key not in used for key, _ in runs)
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
                self._owner(arm),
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
        if seconds := pool.submit(jobs.pace, spec, settings, owner=jobs.owner(spec)).result().value:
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
        todo = [key for key in keys if not _finished(self.stored.timings.get(key))]
        if todo:
            say("Timing, with nothing else running.")
        for key in progress(todo, len(todo), "Timing"):
            self.keep(Job(key, (), Timing, "Timing"), self._measure(self.planner.plans[key]))

    def _measure(self, plan: Plan) -> Outcome:
        dataset = self.request.dataset.within(MAX_EDGES, MAX_EDGES)
        shared = jobs.Shared(dataset, plan.device, self.request.timeout)
        outcome = measure(plan, shared, most_workers(self.request))
        for found in outcome.value or []:
            found.impl = self.planner.labels.get(found.impl, found.impl)
        return outcome


def _finished(record: Record | None) -> bool:
    failed_in_part = isinstance(record, Timing) and any(m.failed for m in record.measurements)
    return record is not None and record.status == "ok" and not failed_in_part
