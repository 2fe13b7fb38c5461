"""`gat_bench.run` and the `gat-bench` command, from scripts and notebooks as users have them."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from conftest import EXAMPLE_GRAPH, ROOT

import gat_bench
from harness.frontend.interpreter import call_in_new_interpreter
from harness.run import RunOptions
from harness.verbs import VERBS
from impls import handwritten

LAYER = (ROOT / "examples/plain_layer.py").read_text()
QUICK = "set={'max_epochs': 3}, seeds=2, only='accuracy', jobs=1"

UNGUARDED = f"""\
{LAYER}
import os, signal, psutil, gat_bench
from torch_geometric.data import Data

print("the script starts")
torch.set_num_threads(2)
torch.rand(500, 500) @ torch.rand(500, 500)
torch.manual_seed(0)
data = Data(x=torch.rand(90, 4), edge_index=torch.randint(90, (2, 200)), y=torch.arange(90) % 3)

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), handlers, psutil.Process().children(), torch.get_num_threads()

before = state()
first = gat_bench.run(dataset=data, impl=layer, name="s", {QUICK})
os.mkdir("elsewhere")
os.chdir("elsewhere")
second = gat_bench.run(dataset=data, impl=[layer], name="s", {QUICK})
assert state() == before
assert first.passed and first.report.is_file() and first.report != second.report
assert first.runs.test_score.tolist() == second.runs.test_score.tolist()
print(first.runs[["impl", "seed", "status"]].values.tolist())
"""


def python(shell, *arguments, **options):
    call = [sys.executable, *arguments]
    return subprocess.run(
        call, cwd=shell.folder, env=shell.env, capture_output=True, text=True, **options
    )


def test_a_script_with_no_main_guard_runs_once_and_is_left_as_it_was(shell):
    (shell.folder / "script.py").write_text(UNGUARDED)
    done = python(shell, "script.py")
    assert done.returncode == 0, done.stderr
    assert (done.stdout + done.stderr).count("the script starts") == 1
    assert done.stdout.endswith("[['layer', 0, 'ok'], ['layer', 1, 'ok']]\n")
    assert "gat_bench.run(seeds=2, impl=[layer], dataset=data," in shell.report("s")
    assert "python-object" not in (shell.folder / "results/s/study.json").read_text()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"seeds": 0}, ValueError, "--seeds 0: it should be greater"),
        ({"seeds": 2.5}, ValueError, "--seeds 2.5"),
        ({"seed": 1}, TypeError, "did you mean seeds"),
        ({"impl": "pgy"}, ValueError, "did you mean pyg"),
        ({"impl": [3]}, ValueError, "a layer is a name"),
        ({"only": ["speed"]}, ValueError, "--only 'speed'"),
        ({"only": "accuracy", "retime": True}, ValueError, "--only timing"),
        ({"set": {"patients": 3}}, ValueError, "did you mean patience"),
        ({"margin": float("nan")}, ValueError, "above 0"),
        ({"device": "tpu"}, ValueError, "use cpu, cuda"),
        ({"name": "../outside"}, ValueError, "cannot name a study"),
        ({"claim": (0.84, 0.004, 10)}, ValueError, "in percent"),
        ({"dataset": ["cora", "citeseer"]}, ValueError, "PyG"),
    ],
)
def test_bad_input_raises_and_writes_nothing(options, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        gat_bench.run(**{"dataset": EXAMPLE_GRAPH} | options)
    assert not list(tmp_path.iterdir())


def test_keywords_are_stored_as_the_command_line_that_repeats_them(monkeypatch):
    monkeypatch.chdir(ROOT)
    keywords = {
        "dataset": Path(EXAMPLE_GRAPH),
        "impl": ("FUSED", f"{ROOT}/examples/plain_layer.py:layer"),
        "set": {"layers": 3, "hidden_heads": (8, 4), "output_bias": False},
        "seeds": np.int64(3),
        "claim": (84.1, 0.4, 10),
        "device": torch.device("cpu"),
        "jobs": 2,
    }
    assert RunOptions.parse(keywords).spec().identity.command == (
        "python -m harness.run --seeds 3 --impl fused --impl examples/plain_layer.py:layer "
        "--dataset examples/graph --claim 84.1,0.4,10 "
        "--set layers=3 --set 'hidden_heads=[8,4]' --set output_bias=false"
    )


def test_an_exception_in_the_new_interpreter_is_raised_here(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        call_in_new_interpreter(os.stat, tmp_path / "missing")


def test_an_interrupt_ends_the_new_interpreter(tmp_path):
    def interrupt_once_started():
        while not (tmp_path / "started").exists():
            time.sleep(0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    program = f"open({str(tmp_path / 'started')!r}, 'w'); import time; time.sleep(600)"
    before = psutil.Process().children()
    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt_once_started, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            call_in_new_interpreter(exec, program)
    finally:
        signal.signal(signal.SIGUSR1, handler)
    assert set(psutil.Process().children()) <= set(before)


def test_importing_the_package_imports_nothing_else(shell):
    program = "import sys, gat_bench; print({'harness', 'torch', 'numpy'} & sys.modules.keys())"
    assert python(shell, "-c", program).stdout == "set()\n"


def test_the_command_lists_its_verbs_and_runs_them(shell):
    listed = python(shell, "-m", "gat_bench", "--help").stdout.partition("Commands:")[2].split()
    assert set(VERBS) <= set(listed)
    refused = python(shell, "-m", "gat_bench", "run", "--seeds", "1", "--seeds", "2")
    assert (refused.returncode, "takes one value" in refused.stderr) == (2, True)


def test_a_check_takes_one_thread_and_gives_the_others_back():
    seen = set()

    def layer(x, graph, params):
        seen.add(torch.get_num_threads())
        return handwritten.layer(x, graph, params)

    torch.set_num_threads(2)
    try:
        assert gat_bench.check(layer).passed
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(1)
