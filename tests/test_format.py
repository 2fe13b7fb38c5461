"""Results that a release stored open whole. The archive has two seeds of each kind of study."""

import json
import zipfile

import pytest
from conftest import ROOT

from harness.reporting import writer
from harness.study.store import Store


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
        assert holds([record.model_dump(mode="json") for record in opened[path.name]], stored)
    assert writer.build(results)[1]["README.md"].startswith(b"# ")
