"""From a request to a study: which arms can run, and which timings there are."""

from dataclasses import dataclass, field

from harness.errors import InputError
from harness.study import machine
from harness.study.fastest import Fastest
from harness.study.keys import Keys
from harness.study.records import Arm, Study
from harness.study.request import Request, Wanted, shown
from harness.study.worker import Outcome
from harness.timing.plan import BASELINE, MEASURES, Case, Plan
from harness.training.evaluate import majority
from harness.training.recipe import Recipe, load_recipe


@dataclass
class Planner:
    request: Request
    inspections: dict[str, Outcome]  # by spec
    keys: Keys
    fastest: Fastest
    plans: dict[str, Plan] = field(default_factory=dict)  # by key

    def __post_init__(self) -> None:
        self.labels = {spec: shown(spec) for spec in self.request.specs}
        self.specs = {label: spec for spec, label in self.labels.items()}
        if len(self.specs) < len(self.labels):
            raise InputError("two layers have the same file and function name; give relative paths")

    def study(self) -> Study:
        request, dataset = self.request, self.request.dataset
        arms = [arm for wanted in request.wanted for arm in self._arms(wanted)]
        unable = {arm.impl for arm in arms if arm.not_run}
        plans = (
            self._timing_plans(arms)
            if request.kind == "run"
            else {
                title: plan.model_copy(
                    update={"cases": [c for c in plan.cases if c.impl not in unable]}
                )
                for title, plan in request.plans.items()
            }
        )
        timing_keys = {title: self._timing_key(plan) for title, plan in plans.items()}
        return Study(
            name=request.name,
            kind=request.kind,  # type: ignore[arg-type]
            command=request.command,
            notice=request.notice,
            data=dataset.facts() | {"majority": majority(dataset)},
            paper=load_recipe("paper", dataset.name).published
            if dataset.split_name == "public"
            else None,
            margin=request.margin,
            seeds=request.seeds,
            stages=list(request.stages),
            arms=arms,
            timing_keys=timing_keys,
        )

    def _arms(self, wanted: Wanted) -> list[Arm]:
        reasons = {spec: self._obstacle(spec, wanted.recipe) for spec in wanted.specs}
        trained = [spec for spec in wanted.specs if not reasons[spec]]
        settings = wanted.recipe.settings.model_dump()
        keys = {spec: self.keys.key("accuracy", [spec], settings) for spec in trained}
        if wanted.train_fastest_only and trained:
            entrants = {key: spec for spec, key in keys.items()}
            trained = [self.fastest.choose(entrants, wanted.recipe.settings)]
        arms = []
        for spec in wanted.specs:
            arm = Arm(
                impl=self.labels[spec],
                recipe=wanted.recipe,
                role=wanted.role,
                not_run=reasons[spec],
            )
            if spec in trained and self.request.seeds:
                arm.key = keys[spec]
            if not arm.not_run and (self.request.kind, wanted.role) == ("run", "main"):
                arm.agreement_key = self.keys.key("agreement", [spec], settings)
            if arm.key or wanted.role == "main" or not trained:
                arms.append(arm)
        return arms

    def _obstacle(self, spec: str, recipe: Recipe) -> str:
        outcome = self.inspections[spec]
        if outcome.status != "ok":
            return outcome.detail
        supports = outcome.value.supports
        lacking = [key for need, key in recipe.settings.needs().items() if need not in supports]
        return f"it cannot express {', '.join(lacking)}" if lacking else ""

    def _timing_plans(self, arms: list[Arm]) -> dict[str, Plan]:
        """One for each way of scoring, under the first recipe that uses it."""
        plans, seen = {}, set()
        for recipe in (wanted.recipe for wanted in self.request.wanted if wanted.role == "main"):
            specs = [
                self.specs[arm.impl] for arm in arms if arm.recipe == recipe and arm.agreement_key
            ]
            scoring = recipe.settings.operator.computed_as, recipe.settings.share_weights
            if specs and scoring not in seen:
                seen.add(scoring)
                cases = [Case(BASELINE, "epoch"), *(Case(s, m) for s in specs for m in MEASURES)]
                plans[recipe.label] = Plan(
                    cases=cases, settings=recipe.settings, device=self.request.device
                )
        return plans

    def _timing_key(self, plan: Plan) -> str:
        loaded = {spec for spec, outcome in self.inspections.items() if outcome.status == "ok"}
        specs = sorted({case.impl for case in plan.cases} & loaded)
        details = [plan.model_dump(), machine.identity(), machine.cores()]
        key = self.keys.key("timing", specs, details, plan.threads)
        self.plans[key] = plan
        return key
