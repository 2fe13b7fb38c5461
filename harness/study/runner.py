"""Running a study: inspect, plan, search, check and train, then time. What is stored is reused."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from harness.console import progress, say
from harness.errors import InputError
from harness.study.backlog import Backlog
from harness.study.checkpoints import Checkpoints
from harness.study.cost import Cost
from harness.study.enums import Stage
from harness.study.fastest import Fastest
from harness.study.inspection import inspect_layers, own_gpu, refuse_untrainable
from harness.study.jobs import Shared
from harness.study.keys import Gpus, Keys
from harness.study.measuring import measure
from harness.study.planning import Planner
from harness.study.pool import Executor, Pool
from harness.study.processes import shared_imports, warm_up
from harness.study.recording import Recorder
from harness.study.records import Study, Timing
from harness.study.sizing import most_workers, worker_count
from harness.study.sources import Sources
from harness.study.spec import StudySpec
from harness.study.store import Results, Store


def run_study(spec: StudySpec, store: Store) -> None:
    resources = spec.resources
    warm_up(shared_imports(spec.impls, resources.device))
    store.study()  # refuses a newer format before it is overwritten
    stored = store.load(Study(name=store.name, command="", data={}))
    shared = Shared(
        device=resources.device,
        timeout=resources.timeout,
        timeout_is_per_epoch=resources.timeout_is_per_epoch,
        datasets=spec.datasets,
    )
    workers = resources.jobs or worker_count(spec)
    with Pool(workers, shared) as pool:
        gpu = own_gpu(resources, pool)
        if gpu is None and Stage.timing in spec.stages:
            say("Timing is left out: it runs on this machine, which lacks the GPU.")
            spec = replace(spec, stages=[s for s in spec.stages if s is not Stage.timing])
        inspections = inspect_layers(spec.impls, pool)
        if Stage.accuracy in spec.stages or Stage.timing in spec.stages:
            refuse_untrainable(inspections)
        sources = {i: Sources(*found.loaded) for i, found in inspections.items() if found.loaded}
        with _executor(resources.scheduler, sources, pool, shared) as (executor, clusters_gpu):
            gpus = Gpus(of_jobs=clusters_gpu or gpu or "", of_timing=gpu or "")
            keys = Keys(spec, sources, gpus, stored, store.salt())
            fastest = Fastest(executor, store.folder, spec.datasets)
            planner = Planner(spec, inspections, keys, fastest)
            recorder = Recorder(store, keys)
            cost = Cost(planner, executor, None if resources.scheduler else workers)
            backlog = _check_and_train(stored, planner, recorder, cost, executor)
    _time(backlog.timings(), planner, recorder)  # only now, when every other worker has gone


def _check_and_train(
    stored: Results, planner: Planner, recorder: Recorder, cost: Cost, executor: Executor
) -> Backlog:
    """Any search goes first, since it settles the recipes. It gives the backlog as last planned."""
    store = recorder.store
    checkpoints = Checkpoints(store)

    def plan(stored: Results) -> Backlog:
        study = planner.study(stored.trials)
        store.save(study)
        return Backlog(planner, replace(stored, study=study), checkpoints)

    backlog = plan(stored)
    if trials := backlog.trials():
        cost.announce(trials)
        recorder.run(trials, executor)
        backlog = plan(store.load(stored.study))
    runs = backlog.runs()
    cost.announce(runs)
    recorder.run([*backlog.agreements(), *runs], executor)
    if Stage.accuracy in planner.spec.stages:
        checkpoints.remove_stale(backlog.stored.study)
    return backlog


@contextmanager
def _executor(
    scheduler: str | None, sources: dict[str, Sources], pool: Pool, shared: Shared
) -> Iterator[tuple[Executor, str | None]]:
    """Where jobs go, and the model of the GPUs there if that is a cluster."""
    if not scheduler:
        yield pool, None
        return
    try:
        from harness.study.cluster import Cluster
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: in the checkout, run pip install ".[cluster]"'
        ) from None
    with Cluster(scheduler, shared, sources) as cluster:
        yield cluster, cluster.gpu


def _time(keys: list[str], planner: Planner, recorder: Recorder) -> None:
    if not keys:
        return
    say("Timing, with nothing else running.")
    spec = planner.spec
    for key in progress(keys, len(keys), Timing.activity):
        plan = planner.plans[key]
        shared = Shared(spec.datasets[0], plan.device, spec.resources.timeout)
        outcome = measure(plan, shared, most_workers(spec))
        for found in outcome.value or []:
            found.impl = planner.labels.get(found.impl, found.impl)
        recorder.record(Timing, key, outcome)
