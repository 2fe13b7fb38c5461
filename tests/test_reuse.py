"""A stored result is reused if, and only if, all that was really loaded is unchanged."""

import os
import py_compile
import shutil
from pathlib import Path

import pytest
from conftest import ROOT
from studies import first_run, stored_runs, study, timed, write, write_layer

from harness.study import digests

# The first is what `pip install -e` does for a flat layout.
WAYS_TO_LOAD = """\
import importlib.machinery, json, pathlib, sys

class Editable:
    def find_spec(name, path=None, target=None):
        if name == "editable":
            return importlib.machinery.PathFinder.find_spec(name, ["checkout"])

sys.meta_path.append(Editable)
import editable.ops, library

sys.path.insert(0, "elsewhere")
import passing
sys.path.pop(0)
json.loads(pathlib.Path(__file__).with_name("options.json").read_text())"""
HELPERS = ["checkout/editable/ops.py", "elsewhere/passing.py", "mine/lazy.py", "mine/options.json"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def install(version, code=""):
    """A library with no __version__."""
    write("site-packages/library/__init__.py", code)
    write("site-packages/library-0.dist-info/METADATA", f"Name: library\nVersion: {version}\n")
    write("site-packages/library-0.dist-info/top_level.txt", "library\n")


def test_an_edit_to_anything_that_was_loaded_makes_runs_stale(tmp_path, monkeypatch):
    install("1.0")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    write("checkout/editable/__init__.py", "")
    for helper in HELPERS:
        write(helper, "1")
    spec = write_layer("mine/gat.py", "__import__('la' + 'zy')", WAYS_TO_LOAD)
    assert first_run(study(spec)).status == "ok"
    write("mine/unused.py", "1")
    study(spec)
    assert stored_runs() == 1

    for count, helper in enumerate(HELPERS, 2):
        write(helper, "2")
        study(spec)
        assert stored_runs() == count, helper
    install("2.0")
    assert first_run(study(spec)).provenance.versions["library"] == "2.0"
    install("2.0", "'built again under the same version'")
    study(spec)
    assert stored_runs() == len(HELPERS) + 3
    assert not [file for file in Path("results/s").iterdir() if tmp_path.name in file.read_text()]


def test_a_helper_that_only_a_real_run_loads_is_watched_and_never_stale_bytecode():
    spec = write_layer("gat.py", "if len(x) > 20:\n    1 / __import__('la' + 'te').DIVISOR")
    write("late.py", "DIVISOR = 1")
    py_compile.compile("late.py")
    written = os.stat("late.py").st_mtime_ns
    assert first_run(study(spec)).status == "ok"

    write("late.py", "DIVISOR = 0")
    os.utime("late.py", ns=(written, written))  # as after an edit within the second
    assert "ZeroDivisionError" in first_run(study(spec)).detail

    write("late.py", "DIVISOR = 1")
    assert (first_run(study(spec)).status, stored_runs()) == ("ok", 2)


def test_all_our_code_but_the_reports_is_in_a_key(tmp_path, monkeypatch):
    for package in ("harness", "impls"):
        shutil.copytree(ROOT / package, package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "PROJECT", tmp_path)
    monkeypatch.setattr(digests, "OWN_FOLDERS", (tmp_path / "harness", tmp_path / "impls"))
    seen = {digests.own_code()}
    for file in ("harness/study/jobs/training.py", "harness/timing/memory.py", "impls/dgl.py"):
        write(file, "")
        seen.add(digests.own_code())
    write("harness/reporting/page.py", "")
    assert len(seen) == 4
    assert digests.own_code() in seen


def test_retime_measures_again_and_the_new_timing_stays():
    first, again = timed("fused"), timed("fused", retime=True)
    assert again.measurements[0].samples != first.measurements[0].samples
    assert timed("fused") == again


def test_the_fastest_layer_is_measured_once_and_kept():
    pause = "import os, time\ntime.sleep(0.05 * os.path.exists(__file__ + '.slow'))"
    specs = [write_layer(file, pause) for file in ("a.py", "b.py")]

    def trained(seeds):
        arms = study(*specs, fastest=True, seeds=seeds).study.arms
        return [arm.impl for arm in arms if arm.key]

    write("a.py.slow", "")
    assert trained(1) == ["b.py:layer"]
    os.rename("a.py.slow", "b.py.slow")
    assert (trained(2), stored_runs()) == (["b.py:layer"], 2)


def test_a_variable_that_the_layer_names_makes_runs_stale(monkeypatch):
    spec = write_layer("mine/gat.py", "__import__('os').environ.get('VARIANT')")
    for name, runs in (("UNRELATED", 1), ("VARIANT", 2), ("ANOTHER", 2)):
        monkeypatch.setenv(name, "1")
        study(spec)
        assert stored_runs() == runs
