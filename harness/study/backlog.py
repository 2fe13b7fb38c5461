"""The jobs whose results a study needs and its store lacks."""

from dataclasses import dataclass

from harness.adapters.specs import is_users
from harness.console import plural, say
from harness.study import jobs
from harness.study.checkpoints import Checkpoints
from harness.study.enums import Stage
from harness.study.jobs import Call
from harness.study.planning import Planner
from harness.study.recording import Job
from harness.study.records import Agreement, Arm, Record, Run, Trial
from harness.study.store import Results

SEEDS_IN_A_ROW = 10  # of one owner's layers, since a change of owner costs a new process


@dataclass
class Backlog:
    planner: Planner
    stored: Results
    checkpoints: Checkpoints

    def trials(self) -> list[Job]:
        study = self.stored.study
        wanted = {
            (candidate.key, seed): self._trial(arm, number, seed)
            for arm in study.arms
            for number, candidate in enumerate(arm.candidates)
            for seed in study.trial_seeds
        }
        missing = [job for at, job in wanted.items() if not _finished(self.stored.trials.get(at))]
        if wanted:
            reused = plural(len(wanted) - len(missing), "stored trial fit")
            say(f"Reused {reused}; {len(missing)} to fit.")
        return missing

    def agreements(self) -> list[Job]:
        # One arm for each key: two may be the same thing under two names.
        arms = {arm.agreement_key: arm for arm in self._arms(Stage.agreement) if arm.agreement_key}
        return [
            Job(
                self._check(arm),
                Agreement,
                key,
                {"impl": arm.impl, "recipe": arm.first_recipe.label},
            )
            for key, arm in arms.items()
            if not _finished(self.stored.agreements.get(key))
        ]

    def runs(self) -> list[Job]:
        arms = {arm.key: arm for arm in self._arms(Stage.accuracy) if arm.key}
        runs = self.stored.runs
        # Seed by seed, so that the estimate of the time left is steady and a stopped study is even.
        wanted = [(key, seed) for seed in range(self.stored.study.seeds) for key in arms]
        missing = [
            (arms[key], seed) for key, seed in wanted if not _finished(runs.get((key, seed)))
        ]
        missing.sort(key=lambda run: (run[1] // SEEDS_IN_A_ROW, self._run(*run).call.owner))
        if wanted:
            reused, stale = len(wanted) - len(missing), sum(key not in arms for key, _ in runs)
            others = f" {stale} other stored runs are kept, but not used." if stale else ""
            say(f"Reused {plural(reused, 'stored run')}; {len(missing)} to train.{others}")
        return [self._run(arm, seed) for arm, seed in missing]

    def timings(self) -> list[str]:
        """Their keys."""
        study = self.stored.study
        keys = study.timing_keys.values() if Stage.timing in study.stages else []
        return [key for key in keys if not _finished(self.stored.timings.get(key))]

    def _arms(self, stage: Stage) -> list[Arm]:
        return self.stored.study.arms if stage in self.stored.study.stages else []

    def _impl(self, arm: Arm) -> str:
        return self.planner.impls[arm.impl]

    def _check(self, arm: Arm) -> Call:
        """In a table, a user's layer is a new model, which no oracle computes."""
        impl = self._impl(arm)
        job = jobs.check_invariants if arm.method and is_users(impl) else jobs.agree
        return Call(job, impl, (arm.first_recipe.settings,), arm.dataset)

    def _run(self, arm: Arm, seed: int) -> Job:
        title, checkpoint = f"{self._title(arm)}, seed {seed}", self.checkpoints.of(arm.key, seed)
        arguments = arm.recipe.settings, seed, arm.in_lockstep, title, checkpoint
        call = Call(jobs.train, self._impl(arm), arguments, arm.dataset)
        fields = {"impl": arm.impl, "recipe": arm.recipe, "seed": seed}
        return Job(call, Run, arm.key, fields, self._title(arm), checkpoint)

    def _trial(self, arm: Arm, number: int, seed: int) -> Job:
        candidate, title = (
            arm.candidates[number],
            f"{self._title(arm)}, trial {number}, seed {seed}",
        )
        checkpoint = self.checkpoints.of(candidate.key, seed)
        arguments = candidate.recipe.settings, seed, title, checkpoint
        call = Call(jobs.fit, self._impl(arm), arguments, arm.dataset)
        fields = {"impl": arm.impl, "recipe": candidate.recipe, "seed": seed}
        return Job(call, Trial, candidate.key, fields, self._title(arm), checkpoint)

    def _title(self, arm: Arm) -> str:
        study = self.stored.study
        where = f" on {study.datasets[arm.dataset]['name']}" if study.more_data else ""
        return (arm.method or f"{arm.impl}, {arm.recipe.label}") + where


def _finished(record: Record | None) -> bool:
    return record is not None and record.finished
