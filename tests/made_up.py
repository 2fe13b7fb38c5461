"""Stored results, made up for testing what reports and comparisons say."""

import numpy as np
from conftest import toy
from several import toy_graphs

from harness.agreement.findings import Findings, Rung
from harness.reporting import writer
from harness.study.enums import Status
from harness.study.records import Agreement, Arm, Provenance, Run, Scores, Study, Timing, pack
from harness.study.store import Results
from harness.timing.plan import Measurement
from harness.training.evaluate import majority
from harness.training.figures import default_margin
from harness.training.recipe import load_recipe

NOISE = np.array([0.3, -0.2, 0.1, -0.4, 0.2, 0.0])
FORMAT_1_FACTS = toy().facts() | {"split_sizes": [140, 500, 1000]}
FACTS = FORMAT_1_FACTS | {
    "class_names": ["ham", "spam", "eggs"],
    "class_counts": [30, 20, 10],
    "untrained_classes": [],
    "majority": {"class": "ham", "accuracy": 50.0},
    "scaling": "columns",
    "unused": [],
}
for key in ("class_names", "class_counts", "untrained_classes", "majority", "scaling", "unused"):
    FORMAT_1_FACTS.pop(key, None)
SEVERAL = toy_graphs().facts() | {"majority": majority(toy_graphs())}
PPI = SEVERAL | {
    "name": "ppi",
    "known_as": "ppi",
    "split": "public",
    "graphs": [20, 2, 2],
    "split_sizes": [44906, 6514, 5524],
    "majority": SEVERAL["majority"] | {"accuracy": 46.1},
}


def scores(accuracy, **fields):
    usual = {
        "epochs": 1,
        "kept_epoch": 0,
        "train_seconds": 1,
        "curve_stride": 1,
        "metric": "accuracy",
        "val_score": 1,
        "val_scores": [1],
        "val_loss": [1],
        "predictions": pack(np.arange(3)),
    }
    return Scores(test_accuracy=accuracy, test_score=accuracy, **usual | fields)


def measured(impl, measure, seconds, noise=NOISE / 20):
    return Measurement(impl=impl, measure=measure, samples=[[seconds * (1 + n)] for n in noise])


def results(
    accuracies, impl="pyg", seconds=1.0, machine="m", passes=True, recipe=None, run=None, **study
):
    """A study of one arm. None stands for a run that failed; `run` has fields of the scores."""
    recipe = recipe or load_recipe("paper")
    origin = Provenance(versions={"torch": "2"}, cpu="a CPU", machine=machine)
    key = f"{impl} {recipe.label}"
    runs = {
        (key, seed): Run(
            key=key,
            status="ok" if accuracy else "timeout",
            provenance=origin,
            impl=impl,
            recipe=recipe,
            seed=seed,
            scores=accuracy and scores(accuracy, **run or {}),
        )
        for seed, accuracy in enumerate(accuracies)
    }
    rung = Rung(name="outputs", status="passed" if passes else "failed", detail="off")
    check = Agreement(
        key=key, provenance=origin, impl=impl, recipe=recipe.label, findings=Findings(rungs=[rung])
    )
    fields = {
        "name": "s",
        "command": "c",
        "data": FACTS,
        "paper": load_recipe("paper").published,
        "seeds": len(runs),
        "stages": ["accuracy"],
        "arms": [Arm(impl=impl, recipe=recipe, key=key, agreement_key=key)],
        "timing_keys": {recipe.label: "t"},
    }
    timing = Timing(key="t", provenance=origin, measurements=[measured(impl, "epoch", seconds)])
    return Results(Study(**fields | study), runs, {key: check}, {"t": timing})


def on_ppi(name, mean, seeds=3, spread=0.5, epochs=100, changes=(), impl="fused", **run):
    """A study of one recipe, whose scores lie around `mean`."""
    fields = {"metric": "micro-f1", "epochs": epochs, "predictions": pack(np.eye(4).ravel())}
    noise = np.resize(NOISE, seeds)
    return results(
        (mean + spread * (noise - noise.mean())).tolist(),
        impl,
        recipe=load_recipe(name, "ppi", changes),
        run=fields | run,
        data=PPI,
        paper=load_recipe("paper", "ppi").published,
        margin=default_margin("ppi"),
        timing_keys={},
    )


def together(first, *others):
    """One study with the arms of all."""
    for other in others:
        first.study.arms += other.study.arms
        first.runs |= other.runs
        first.agreements |= other.agreements
    return first


def aborted(stored, status="aborted"):
    """The study, with its last check cut off by the machine."""
    record = stored.agreements[stored.study.arms[-1].agreement_key]
    record.status, record.detail, record.findings = Status(status), "the disk is full", None
    return stored


def unjudged(stored):
    """The study, with its last layer a class that was not understood."""
    record = stored.agreements[stored.study.arms[-1].agreement_key]
    record.findings = Findings(unjudged="the role of its weight gate was not found")
    return stored


def report(stored):
    """The answers, and the README with its lines joined."""
    page, files = writer.build(stored)
    return page.answers, " ".join(files["README.md"].decode().split())
