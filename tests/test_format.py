"""Results that a release stored open whole. The archive has two seeds of each kind of study."""

import json
import zipfile

import pytest
from conftest import ROOT

from harness.explain import ExplainOptions
from harness.reporting import writer
from harness.study.store import Store
from harness.training.recipe import load_recipe
from harness.training.settings import Settings


def holds(now, then):
    """Whether all that was stored is still there. Later fields may stand beside it."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", ["cora", "variants", "blog-gap", "faults", "speed"])
def test_a_format_1_study_opens_whole_and_gives_a_report(name, tmp_path):
    zipfile.ZipFile(ROOT / "tests/format-1.zip").extractall(tmp_path)
    store = Store(name, tmp_path)
    results = store.load()
    opened = {
        "study.json": [results.study],
        "runs.jsonl": results.runs.values(),
        "agreement.jsonl": results.agreements.values(),
        "timing.jsonl": results.timings.values(),
    }
    for path in store.folder.iterdir():
        texts = path.read_bytes().splitlines() if path.suffix == ".jsonl" else [path.read_bytes()]
        stored = [json.loads(text) for text in texts]
        assert {record["format"] for record in stored} == {1}
        now = [record.model_dump(mode="json") for record in opened[path.name]]
        for record in stored:
            if scores := record.get("scores"):
                scores["val_scores"] = scores.pop("val_accuracy")
            for arm in record.get("arms", []):
                arm["role"], colon, factor = arm["role"].partition(":")
                arm["factor"] = factor.split(", ") if colon else []
        assert holds(now, stored)
    assert writer.build(results)[1]["README.md"].startswith(b"# ")


@pytest.fixture
def old_store(tmp_path):
    zipfile.ZipFile(ROOT / "tests/format-1.zip").extractall(tmp_path)
    return Store("cora", tmp_path)


def test_an_old_run_has_a_validation_score_only_if_its_curve_holds_it(old_store):
    path = old_store.folder / "runs.jsonl"
    record = json.loads(path.read_text().splitlines()[0])
    record["scores"] |= {"curve_stride": 5, "val_accuracy": [50.0, 60.0, 70.0]}
    lines = [
        json.dumps(record | {"seed": epoch, "scores": record["scores"] | {"kept_epoch": epoch}})
        for epoch in (5, 6)
    ]
    path.write_text("\n".join(lines))
    known, unknown = (run.scores for run in old_store.load().runs.values())
    assert (known.metric, known.val_score, unknown.val_score) == ("accuracy", 60.0, None)
    assert known.test_score == record["scores"]["test_accuracy"]


def test_an_old_study_is_known_as_that_of_its_command(old_store, tmp_path, planetoid):
    """Or the same command would go on under another name."""
    spec = ExplainOptions.parse({"recipe": "blog", "data_dir": planetoid}).spec()
    assert Store("blog-gap", tmp_path).study().subject == spec.identity.subject


def test_every_recipe_key_added_since_has_a_default_that_changes_nothing(old_store):
    """So a key that is added without one fails here, and not in a user's stored study."""
    stored = json.loads((old_store.folder / "study.json").read_text())["arms"][0]["recipe"]
    assert stored["name"] == "paper"
    assert stored["settings"].keys() < Settings.model_fields.keys()
    assert Settings.model_validate(stored["settings"]) == load_recipe("paper").settings
