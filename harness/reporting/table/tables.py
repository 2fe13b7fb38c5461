"""The tables of the report, as rows."""

from statistics import fmean

from harness.console import duration
from harness.reporting import baseline, metrics, trials, verdicts
from harness.reporting import markdown as md
from harness.reporting.markdown import Bold, Rows
from harness.reporting.samples import Sample
from harness.reporting.table.ranking import Column
from harness.reporting.verdicts import Origin, Reference, Verdict
from harness.training.recipe import spell


def overview(columns: list[Column]) -> Rows:
    """Methods by data sets. README.md and table.tex both show it."""
    rows: Rows = [["Method", *(f"{c.title} ({metrics.NAMES[c.metric]})" for c in columns)]]
    for name in columns[0].methods:
        rows.append([name, *(_cell(column, column.methods[name]) for column in columns)])
    constants = [baseline.figure(column.data, column.metric) for column in columns]
    names = {baseline.row_name(column.data) for column in columns}
    return [*rows, [names.pop() if len(names) == 1 else "Constant answer", *constants]]


def _cell(column: Column, sample: Sample) -> str:
    cell = sample.figure
    if 0 < len(sample.scores) < sample.study.seeds:
        cell += f" ({len(sample.scores)} of {sample.study.seeds} seeds)"
    if sample.wrong:
        cell += " (fails its checks)"
    return Bold(cell) if column.is_leader(sample) else cell


def differences(column: Column) -> Rows:
    heads = ["Method", "Test", "95% interval", "Validation", f"Minus {column.baseline} (95%)"]
    rows: Rows = [[*heads, "p (Holm)", "Test-set error", "Note"]]
    tested = {contrast.sample.label: contrast for contrast in column.from_baseline}
    for name, sample in column.methods.items():
        versus = ["", "", ""]
        if contrast := tested.get(name):
            error = column.test_set_error(contrast)
            versus = [*contrast.cells, "" if error is None else f"{error:.2f}"]
        own = [_cell(column, sample), sample.interval, sample.val_figure]
        rows.append([name, *own, *versus, sample.notes])
    return md.without_empty_columns(rows)


def published(column: Column) -> Rows:
    """For the methods whose recipe has a figure on this data."""
    rows: Rows = [["Method", "Published", "Measured", "Minus published (90%)", "Verdict", "Note"]]
    for name, sample in column.methods.items():
        if not (sample.scores and (figure := sample.arm.recipe.published)):
            continue
        verdict = Verdict(remark="tuned, so not as published")
        if sample.arm.recipe == sample.arm.first_recipe:
            verdict = verdicts.judge(sample, Reference(Origin.RECIPE, name, figure))
        gap = md.difference(verdict.gap) if verdict.gap else ""
        rows.append([name, figure, sample.figure, gap, verdict, sample.cap_note])
    return md.without_empty_columns(rows) if rows[1:] else []


def costs(column: Column) -> Rows:
    rows: Rows = [["Method", "Trained on", "Parameters", "Epochs", "One run", "All its trials"]]
    for sample in column.trained:
        runs = list(sample.scores.values())
        distinct = {trial.candidate.key: trial for trial in column.trials[sample.label]}.values()
        searching = sum(fit.train_seconds for trial in distinct for fit in trial.fits)
        rows.append(
            [
                sample.label,
                "itself" if sample.arm.impl == sample.label else sample.arm.impl,
                f"{runs[0].parameters:,}",
                f"{fmean(run.epochs for run in runs):.0f}",
                md.seconds(fmean(run.train_seconds for run in runs)),
                duration(searching) if searching else "",
            ]
        )
    return md.without_empty_columns(rows)


def chosen(column: Column) -> Rows:
    """Each method's winning trial, and its value of each key that some search varied."""
    arms = [sample.arm for sample in column.methods.values()]
    keys = trials.varied_keys(arms)
    heads = ["", "Chosen trial", "Its validation score", "The first trial's", "Recipe", *keys]
    by_method: Rows = []
    for name, arm in zip(column.methods, arms, strict=True):
        if (place := trials.chosen(arm)) is not None:
            tried = column.trials[name]
            scores = [_score(tried[place].val_score), _score(tried[0].val_score)]
            values = [spell(getattr(arm.recipe.settings, key)) for key in keys]
            winner = f"{place + 1} of {len(tried)}"
            by_method.append([name, winner, *scores, arm.first_recipe.label, *values])
    return [list(row) for row in zip(heads, *by_method, strict=True)] if by_method else []


def _score(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"


def spaces(columns: list[Column]) -> Rows:
    """Each range once, with the methods and data sets that it is not common to."""
    users: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for column in columns:
        for name, sample in column.methods.items():
            for entry in sample.arm.space.items():
                users.setdefault(entry, []).append((name, column.title))
    rows: Rows = [["Key", "Drawn from", "Only for", "Only on"]]
    for (key, values), pairs in users.items():
        methods, titles = (list(dict.fromkeys(names)) for names in zip(*pairs, strict=True))
        only_for = md.listing(methods) if len(methods) < len(columns[0].methods) else ""
        only_on = md.listing(titles) if len(titles) < len(columns) else ""
        rows.append([key, values, only_for, only_on])
    return md.without_empty_columns(rows) if users else []
