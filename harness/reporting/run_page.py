"""The report of `harness.run`."""

from dataclasses import dataclass

from harness.agreement.wording import explanation
from harness.operators import GAT
from harness.reporting import (
    ablation,
    accuracy,
    agreement,
    baseline,
    curves_plot,
    data_section,
    metrics,
    plots,
    reproduction,
    seeds_plot,
    timing,
    verdicts,
)
from harness.reporting import markdown as md
from harness.reporting.labels import common_changes
from harness.reporting.markdown import Rows
from harness.reporting.page import Page
from harness.reporting.samples import Sample, by_metric, distinct, samples
from harness.study.enums import Role
from harness.study.records import Study
from harness.study.store import Results
from harness.timing.plan import Measurement
from harness.training.recipe import Recipe, spell

BATCHING_KEYS = ("graphs_per_batch", "shuffle")  # one graph is always one batch


@dataclass
class Section:
    """The scores in one metric. Most studies have only one."""

    metric: str  # its name
    plot_suffix: str
    table: Rows
    has_verdicts: bool
    has_bare_mean: bool
    sampling_error: float | None
    paired: Rows
    has_enlarged_curves: bool


def page(results: Results) -> Page:
    study, everything = results.study, samples(results)
    main = [sample for sample in everything if sample.arm.role is Role.main]
    trained = [sample for sample in main if sample.scores]
    recipes = {arm.recipe.label: arm.recipe for arm in study.arms if arm.role is Role.main}
    # Where some layer trains a recipe, those that cannot are listed under "What did not run".
    shown = (
        main
        if len(recipes) == 1
        else [s for s in main if s.arm.key or all(t.arm.recipe != s.arm.recipe for t in trained)]
    )
    published = [sample for sample in everything if sample.arm.role is Role.published]
    checked, sessions = agreement.collect(results), timing.collect(results)
    unchecked, hardware = agreement.unchecked(results), timing.hardware(results)
    wrong = {
        arm.impl
        for arm in study.arms
        if (found := agreement.findings(results, arm)) and not found.passed
    }

    answers = {
        **baseline.first_answer(study.data, distinct(everything)),
        "Do the layers agree?": agreement.answer(results),
        **agreement.how_classes_train(results),
        **ablation.answer(study, main),
        **reproduction.answers(study, main),
        **data_section.caveat(study.data),
        **baseline.limits(study.data, trained),
        "Which is fastest?": timing.answer(sessions, hardware, wrong),
    }
    images: dict[str, bytes] = {}
    sections: list[Section] = []
    for metric, group in by_metric(trained).items():
        suffix = f"-{metric}" if sections else ""
        sections.append(_section(study, by_metric(shown)[metric], suffix))
        images[f"seeds{suffix}"] = seeds_plot.seeds(study, group)
        images[f"curves{suffix}"] = curves_plot.curves(group)
    recipe_of = {label: arm.recipe.label for label, arm in agreement.arms(results).items()}
    parts = {
        "failed": {label: explanation(f) for label, f in checked.items() if not f.passed},
        "sections": sections,
        "has_own_parameters": any(arm.training and not arm.in_lockstep for arm in study.arms),
        "splits_vary": metrics.splits_vary(study.data),
        "shared_by_splits": metrics.shared_by_splits(study.data),
        "test_set": metrics.test_set(study.data),
        "has_several_graphs": metrics.has_several_graphs(study.data),
        "has_last_weights": any(sample.arm.recipe.settings.keep == "last" for sample in trained),
        "published": accuracy.published_table(published) if any(s.runs for s in published) else [],
        "agreement": agreement.table(checked, unchecked) if checked or unchecked else [],
        "remarks": agreement.remarks(checked, recipe_of),
        "timing": {title: _timing_parts(study, session) for title, session in sessions.items()},
        "hardware": hardware,
        "recipes": _recipe_table(study, recipes),
    }
    if sessions:
        images["timing"] = plots.times(next(iter(sessions.values())))
    about = data_section.notes(study.data, [arm.recipe for arm in study.arms])
    title = f"{_models(study)} on {data_section.name(study.data)}"
    if changes := common_changes(study):
        title += f", with {md.listing(changes)}"
    return Page(title, answers, parts, images, about)


def _timing_parts(study: Study, session: list[Measurement]) -> dict[str, object]:
    return {
        "whole_epochs": timing.whole_epoch_table(session),
        "scope": timing.scope(session, study.data),
        "epochs": timing.epoch_table(session),
        "stock": timing.stock_table(session),
    }


def _recipe_table(study: Study, recipes: dict[str, Recipe]) -> Rows:
    settings = [recipe.settings.model_dump() for recipe in recipes.values()]
    idle = () if metrics.has_several_graphs(study.data) else BATCHING_KEYS
    keys = [key for key in settings[0] if key not in idle]
    rows: Rows = [[key, *(spell(each[key]) for each in settings)] for key in keys]
    return [["Key", *recipes], *rows]


def _models(study: Study) -> str:
    """For the title."""
    operators = [arm.recipe.settings.operator for arm in study.arms if arm.role is Role.main]
    if GAT in operators or not operators:
        return "GAT"
    return md.listing(dict.fromkeys(operator.name for operator in operators))


def _section(study: Study, group: list[Sample], plot_suffix: str) -> Section:
    trained = [sample for sample in group if sample.scores]
    judged = [
        reference
        for sample in trained
        for reference in verdicts.references(sample)
        if verdicts.judge(sample, reference).outcome
    ]
    first = trained[0]
    return Section(
        metric=metrics.NAMES[first.metric],
        plot_suffix=plot_suffix,
        table=accuracy.score_table(study, group),
        has_verdicts=bool(judged),
        has_bare_mean=not all(reference.figure.has_spread for reference in judged),
        sampling_error=metrics.sampling_error(first.summary.mean, study.data, first.metric),
        paired=accuracy.paired_table(group),
        has_enlarged_curves=curves_plot.is_enlarged(trained),
    )
