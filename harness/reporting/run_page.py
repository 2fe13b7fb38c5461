"""The report of `harness.run`."""

from harness.agreement.wording import explanation
from harness.reporting import accuracy, agreement, baseline, plots, statistics, timing
from harness.reporting.page import Page, data_name
from harness.reporting.samples import distinct, samples
from harness.study.store import Results
from harness.timing.plan import MAX_EDGES
from harness.training.recipe import spell


def page(results: Results) -> Page:
    study, everything = results.study, samples(results)
    main = [sample for sample in everything if sample.arm.role == "main"]
    trained = [sample for sample in main if sample.scores]
    recipes = {arm.recipe.label: arm.recipe for arm in study.arms if arm.role == "main"}
    # Where some layer trains a recipe, those that cannot are listed under "What did not run".
    shown = (
        main
        if len(recipes) == 1
        else [s for s in main if s.arm.key or all(t.arm.recipe != s.arm.recipe for t in trained)]
    )
    published = [sample for sample in everything if sample.arm.role == "published"]
    checked, sessions = agreement.collect(results), timing.collect(results)
    unchecked, hardware = agreement.unchecked(results), timing.hardware(results)
    wrong = {
        arm.impl
        for arm in study.arms
        if (found := agreement.findings(results, arm)) and not found.passed
    }

    answers = {
        **baseline.first_answer(study.data, distinct(everything)),
        "Do the layers agree?": agreement.answer(checked, unchecked),
        **accuracy.answers(study, main),
        **baseline.limits(study.data, trained),
        "Which is fastest?": timing.answer(sessions, hardware, wrong),
    }
    settings = [recipe.settings.model_dump() for recipe in recipes.values()]
    parts = {
        "failed": {label: explanation(f) for label, f in checked.items() if not f.passed},
        "accuracy": accuracy.accuracy_table(study, shown) if trained else [],
        "has_verdicts": any(sample.verdict[1] for sample in everything),
        "paired": accuracy.paired_table(main),
        "published": accuracy.published_table(published) if any(s.runs for s in published) else [],
        "sampling_error": trained
        and statistics.sampling_error(trained[0].summary.mean, study.data["split_sizes"][2]),
        "agreement": agreement.table(checked, unchecked) if checked or unchecked else [],
        "remarks": agreement.remarks(checked),
        "timing": {
            title: (timing.epoch_table(s), timing.stock_table(s)) for title, s in sessions.items()
        },
        "hardware": hardware,
        "timed_edges": MAX_EDGES
        if max(study.data["edges"], study.data["nodes"]) > MAX_EDGES
        else 0,
        "recipes": [
            ["Key", *recipes],
            *([key, *(spell(s[key]) for s in settings)] for key in settings[0]),
        ],
    }
    images: dict[str, bytes] = {}
    if trained:
        images |= {"seeds": plots.seeds(study, trained), "curves": plots.curves(trained)}
    if sessions:
        images["timing"] = plots.times(next(iter(sessions.values())))
    about = baseline.about_data(study.data, [arm.recipe for arm in study.arms])
    return Page(f"GAT on {data_name(results)}", answers, parts, images, about)
