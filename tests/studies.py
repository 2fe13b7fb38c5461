"""Small studies, run from this process on real workers."""

from pathlib import Path

from conftest import ROOT, toy

from harness.study.enums import Stage
from harness.study.runner import run_study
from harness.study.spec import ArmSpec, Identity, Resources, StudySpec
from harness.study.store import Store
from harness.timing.plan import Case, Plan
from harness.training.recipe import load_recipe


def recipe():
    return load_recipe("paper").changed({"max_epochs": 3})


def write_layer(file, first_lines="", top=""):
    """The plain example, with `top` above it and `first_lines` at the top of its function."""
    source = (ROOT / "examples/plain_layer.py").read_text()
    mark = "    source, target = graph.edge_index\n"
    added = "".join(f"    {line}\n" for line in first_lines.splitlines())
    write(file, f"{top}\n{source.replace(mark, added + mark)}")
    return f"{file}:layer"


def write(file, text):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)


def study(*specs, stages=("accuracy",), seeds=1, fastest=False, plans=None, retime=False, **where):
    """Run the study "s" of these layers in the working folder, and give its results."""
    arms = [ArmSpec(recipe(), specs, checked=True, timed=not plans, train_fastest_only=fastest)]
    return results_of(
        StudySpec(
            Identity("s", "run"),
            [toy()],
            arms,
            seeds=seeds,
            stages=[Stage(stage) for stage in stages],
            timing_plans=plans or {},
            retime=retime,
            resources=Resources(**{"jobs": 1} | where),
        )
    )


def results_of(spec):
    store = Store("s")
    with store.locked(print):
        run_study(spec, store)
    return store.load()


def timed(*specs, **options):
    """The record of two rounds of each layer's step."""
    plan = Plan(cases=[Case(spec, "step") for spec in specs], settings=recipe().settings, rounds=2)
    results = study(*specs, stages=("timing",), plans={"t": plan}, **options)
    return results.timings[results.study.timing_keys["t"]]


def first_run(results):
    return results.runs[results.study.arms[0].key, 0]


def stored_runs():
    return len(Path("results/s/runs.jsonl").read_text().splitlines())
