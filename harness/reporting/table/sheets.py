"""trials.csv."""

from statistics import fmean
from typing import Any

import pandas as pd

from harness.reporting import page, trials
from harness.reporting.table.ranking import Column
from harness.study.enums import Status
from harness.training.recipe import spell

COLUMNS = (
    "dataset method trial status metric val_score chosen epochs train_seconds parameters recipe "
    "changes detail"
)


def trials_csv(columns: list[Column]) -> bytes:
    """One row for each trial, ending in its value of each key that varies."""
    keys = trials.varied_keys(columns[0].results.study.arms)
    rows = []
    for column in columns:
        for name, sample in column.methods.items():
            for place, trial in enumerate(column.trials[name]):
                recipe = trial.candidate.recipe
                row = {
                    "dataset": column.data["name"],
                    "method": sample.arm.method,
                    "trial": place + 1,
                    "metric": column.metric,
                    "chosen": place == trials.chosen(sample.arm),
                    "recipe": recipe.name,
                    "changes": " ".join(recipe.changes),
                }
                settings = {key: spell(getattr(recipe.settings, key)) for key in keys}
                rows.append(settings | row | _outcome(trial))
    frame = pd.DataFrame(rows, columns=[*COLUMNS.split(), *keys])
    return page.csv_bytes(frame.astype({"parameters": "Int64"}))


def _outcome(trial: trials.Tried) -> dict[str, Any]:
    if trial.failure:
        return {"status": trial.failure.status, "detail": trial.failure.detail}
    if trial.val_score is None:
        return {"status": "not run", "detail": "the command was stopped"}
    return {
        "status": Status.ok,
        "val_score": round(trial.val_score, 6),
        "epochs": round(fmean(fit.epochs for fit in trial.fits), 1),
        "train_seconds": round(sum(fit.train_seconds for fit in trial.fits), 6),
        "parameters": trial.fits[0].parameters,
    }
