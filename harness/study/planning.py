"""From a spec to the stored study: which arms can run, under which keys, and the timings."""

from dataclasses import dataclass, field

from harness.errors import InputError
from harness.study import machine, search
from harness.study.enums import Role
from harness.study.fastest import Fastest
from harness.study.keys import Keys
from harness.study.paths import shown
from harness.study.records import Agreement, Arm, Candidate, Record, Run, Study, Timing, Trial
from harness.study.spec import ArmSpec, StudySpec
from harness.study.worker import Outcome
from harness.timing.plan import Plan
from harness.timing.sizes import cases_of_run
from harness.training.evaluate import majority
from harness.training.recipe import Recipe, load_recipe


@dataclass
class Planner:
    spec: StudySpec
    inspections: dict[str, Outcome]  # by implementation
    keys: Keys
    fastest: Fastest
    plans: dict[str, Plan] = field(default_factory=dict)  # by key

    def __post_init__(self) -> None:
        self.labels = {impl: shown(impl) for impl in self.spec.impls}
        self.impls = {label: impl for impl, label in self.labels.items()}
        if len(self.impls) < len(self.labels):
            raise InputError(
                "two layers would have the same name in the report; "
                "rename one, or give relative paths to their files"
            )

    def study(self, trials: search.Trials) -> Study:
        """An arm with candidates gets the best of them, as far as `trials` tell."""
        spec, identity, first = self.spec, self.spec.identity, self.spec.datasets[0]
        arms = [arm for group in spec.arms for arm in self._arms(group, trials)]
        plans = self._plans_for_arms() | self._given_plans(arms)
        facts = [dataset.facts() | {"majority": majority(dataset)} for dataset in spec.datasets]
        paper = load_recipe("paper", first.known_as).published if first.known_as else None
        return Study(
            name=identity.name,
            kind=identity.kind,
            command=identity.command,
            subject=identity.subject,
            notice=identity.notice,
            data=facts[0],
            more_data=facts[1:],
            directed=spec.directed,
            paper=paper,
            claim=spec.claim,
            baseline=spec.baseline,
            margin=spec.margin,
            seeds=spec.seeds,
            trial_seeds=list(spec.trial_seeds),
            stages=list(spec.stages),
            arms=arms,
            timing_keys={title: self._timing_key(plan) for title, plan in plans.items()},
        )

    def _arms(self, group: ArmSpec, trials: search.Trials) -> list[Arm]:
        trained = self._able(group)
        if group.method:
            return [self._arm(group, (trained or group.impls)[0], bool(trained), trials)]
        if group.train_fastest_only and trained:
            entrants = {self._key(Run, impl, group.recipe, group): impl for impl in trained}
            trained = [self.fastest.choose(entrants, group.recipe.settings, group.dataset)]
        # Beside the main arms, a layer that is not trained shows only to say why none is.
        listed = group.impls if group.role is Role.main or not trained else trained
        return [self._arm(group, impl, impl in trained, trials) for impl in listed]

    def _arm(self, group: ArmSpec, impl: str, is_trained: bool, trials: search.Trials) -> Arm:
        arm = Arm(
            impl=self.labels[impl],
            recipe=group.recipe,
            dataset=group.dataset,
            role=group.role,
            factor=list(group.factor),
            method=group.method,
            space=dict(group.space),
            not_run=self._obstacle(impl, group),
        )
        # Studies that compare recipes or methods must train a class the same way throughout.
        may_lock = self.spec.identity.kind == "run" and not arm.not_run
        if may_lock and (mapping := self.inspections[impl].value.mapping):
            arm.in_lockstep = not mapping.obstacle(group.recipe.settings)
            arm.training = mapping.words(group.recipe.settings)
        if group.checked and not arm.not_run:
            arm.agreement_key = self._key(Agreement, impl, group.recipe, group)
        if is_trained and group.trials:
            arm.candidates = [
                Candidate(recipe=recipe, key=self._key(Trial, impl, recipe, group))
                for recipe in group.trials
            ]
            if best := search.best(arm.candidates, self.spec.trial_seeds, trials):
                arm.recipe = best.recipe
            else:
                arm.not_run = "none of its trials finished"
        if is_trained and self.spec.seeds and not arm.not_run:
            arm.key = self._key(Run, impl, arm.recipe, group, arm.in_lockstep)
        return arm

    def _key(
        self,
        kind: type[Record],
        impl: str,
        recipe: Recipe,
        group: ArmSpec,
        in_lockstep: bool = False,
    ) -> str:
        details = recipe.settings.model_dump() | ({"in_lockstep": True} if in_lockstep else {})
        return self.keys.key(kind, [impl], details, dataset=group.dataset)

    def _able(self, group: ArmSpec) -> list[str]:
        return [impl for impl in group.impls if not self._obstacle(impl, group)]

    def _obstacle(self, impl: str, group: ArmSpec) -> str:
        """Why the layer cannot run the group's recipes, if it cannot."""
        outcome = self.inspections[impl]
        if not outcome.ok:
            return outcome.detail
        needs: dict[str, str] = {}
        for recipe in (group.recipe, *group.trials):
            needs |= recipe.settings.needs()
        lacking = [key for need, key in needs.items() if need not in outcome.value.supports]
        return f"it cannot express {', '.join(lacking)}" if lacking else ""

    def _plans_for_arms(self) -> dict[str, Plan]:
        """One for each way of scoring, under the first recipe that uses it."""
        plans, seen = {}, set()
        for group in self.spec.arms:
            settings, impls = group.recipe.settings, self._able(group)
            scoring = settings.operator.computed_as, settings.share_weights
            if group.timed and impls and scoring not in seen:
                seen.add(scoring)
                cases = cases_of_run(impls, self.spec.datasets[0], settings)
                device = self.spec.resources.device
                plans[group.recipe.label] = Plan(cases=cases, settings=settings, device=device)
        return plans

    def _given_plans(self, arms: list[Arm]) -> dict[str, Plan]:
        """Without the layers that cannot run."""
        unable = {arm.impl for arm in arms if arm.not_run}
        return {
            title: plan.model_copy(
                update={"cases": [c for c in plan.cases if c.impl not in unable]}
            )
            for title, plan in self.spec.timing_plans.items()
        }

    def _timing_key(self, plan: Plan) -> str:
        loaded = {impl for impl, outcome in self.inspections.items() if outcome.ok}
        impls = sorted({case.impl for case in plan.cases} & loaded)
        details = [plan.model_dump(), machine.identity(), machine.cores()]
        key = self.keys.key(Timing, impls, details, threads=plan.threads)
        self.plans[key] = plan
        return key
