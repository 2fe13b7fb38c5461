"""Saying what training is likely to cost, before it begins."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, replace

from harness.console import duration, plural, say
from harness.study import jobs
from harness.study.jobs import Call, Inspection
from harness.study.planning import Planner
from harness.study.pool import Executor
from harness.study.recording import Job
from harness.study.records import Run
from harness.study.worker import Outcome
from harness.training.architecture import plan_blocks
from harness.training.settings import Settings

TYPICAL_EPOCHS = 700  # where patience ends a run; the paper's recipe on Cora takes about so many
LONG_SECONDS = 600
# One core's, within a factor of ten: enough to tell whether measuring is worth its time.
SECONDS_AN_EPOCH, SECONDS_A_PRODUCT, SECONDS_AN_EDGE_FEATURE = 1e-3, 1e-10, 1e-9
SHORTCUTS = (
    "To be faster, it can opt in to the shortcuts sparse_features and target_rows: "
    "see docs/checking.md."
)


@dataclass
class Cost:
    planner: Planner
    executor: Executor
    workers: int | None  # a cluster's come and go

    def announce(self, work: list[Job]) -> None:
        """Of runs, or of trials. A short study of quick layers is not held up to measure it."""
        by_arm: dict[str, list[Job]] = defaultdict(list)
        for job in work:
            by_arm[job.arm].append(job)
        is_long = sum(map(self._guess, work)) > LONG_SECONDS
        paces = {
            arm: self._measure(first)
            for arm, (first, *_) in by_arm.items()
            if is_long or self._lacks_shortcuts(first.call) or self._is_on_graphs(first.call)
        }
        costs = []
        for arm, future in paces.items():
            if pace := future.result().value:  # if it failed, its runs will tell why
                say(self._of_arm(by_arm[arm][0], pace))
                costs += [pace * _likely_epochs(_settings(job)) for job in by_arm[arm]]
        if costs:
            self._say_total(costs, "run" if work[0].kind is Run else "trial fit")

    def _measure(self, job: Job) -> Future[Outcome]:
        call = replace(job.call, job=jobs.pace, arguments=(_settings(job),))
        return call.submit_to(self.executor)

    def _of_arm(self, job: Job, pace: float) -> str:
        settings = _settings(job)
        epochs = _likely_epochs(settings)
        a_run, how_many = duration(pace * epochs), plural(epochs, "epoch")
        if settings.stop_on == "never":
            length = f"about {a_run} for a run of {how_many}."
        elif epochs == settings.max_epochs:
            length = f"up to {a_run} for a run of at most {how_many}."
        else:
            length = f"about {a_run} a run, if patience ends it near {how_many}, which is a guess."
        may_opt_in = self._lacks_shortcuts(job.call) and not self._inspection(job.call).mapping
        advice = f" {SHORTCUTS}" if may_opt_in and not self._is_on_graphs(job.call) else ""
        return f"{job.arm}: {float(f'{pace:.2g}'):g} s an epoch, so {length}{advice}"

    def _say_total(self, costs: list[float], noun: str) -> None:
        seconds = max(sum(costs) / (self.workers or 1), *costs)
        where = f"on {plural(self.workers, 'worker')}" if self.workers else "if one worker did all"
        say(f"Estimated cost: {duration(seconds)} for {plural(len(costs), noun)}, {where}.")
        if seconds > LONG_SECONDS:
            say(
                f"The study has {plural(self.planner.spec.seeds, 'seed')} (see --seeds). "
                "You can stop at any time: the same command resumes, within a run too."
            )

    def _guess(self, job: Job) -> float:
        dataset, settings = self.planner.spec.datasets[job.call.dataset], _settings(job)
        first, *others = plan_blocks(settings, dataset.features.shape[1], dataset.num_classes)
        inputs = [dataset.features.size, *(dataset.num_nodes * p.shape.inputs for p in others)]
        an_epoch = SECONDS_AN_EPOCH + sum(
            (SECONDS_A_PRODUCT * values + SECONDS_AN_EDGE_FEATURE * dataset.edges.shape[1])
            * (plan.shape.heads * plan.shape.features)
            for plan, values in zip([first, *others], inputs, strict=True)
        )
        return an_epoch * _likely_epochs(settings)

    def _inspection(self, call: Call) -> Inspection:
        return self.planner.inspections[call.impl].value

    def _lacks_shortcuts(self, call: Call) -> bool:
        return not {"sparse_features", "target_rows"} & self._inspection(call).supports

    def _is_on_graphs(self, call: Call) -> bool:
        return self.planner.spec.datasets[call.dataset].graphs is not None


def _settings(job: Job) -> Settings:
    return job.fields["recipe"].settings


def _likely_epochs(settings: Settings) -> int:
    if settings.stop_on == "never":
        return settings.max_epochs
    return min(settings.max_epochs, max(TYPICAL_EPOCHS, settings.patience))
