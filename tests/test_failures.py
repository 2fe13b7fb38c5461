"""Failures lose nothing: real processes, really killed."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from conftest import EXAMPLE_GRAPH, Shell
from studies import first_run, study

from harness.console import plural
from harness.errors import InputError

SEEDS = 12
STUDY = (
    "--dataset",
    EXAMPLE_GRAPH,
    "--only",
    "accuracy",
    "--set",
    "max_epochs=40",
    "--seeds",
    SEEDS,
    "--name",
    "s",
)
SLOW = "import time; time.sleep(0.001)"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(shell):
    path = shell.folder / "results/s/runs.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def all_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return lambda: not any(map(alive, processes))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("unbroken"))
    shell("run", *STUDY, "--impl", shell.write_layer(SLOW), "--jobs", 1)
    return shell.results("s")


def test_it_resumes_after_ctrl_c_and_kill(shell, unbroken):
    def as_in_a_terminal():  # a shell's background jobs inherit an ignored SIGINT
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = ("run", *STUDY, "--impl", shell.write_layer(SLOW))
    for stop, status in (
        (lambda pid: os.killpg(pid, signal.SIGINT), 130),
        (lambda pid: os.kill(pid, signal.SIGKILL), -9),
    ):
        before, process = stored(shell), shell.start(*command, preexec_fn=as_in_a_terminal)
        wait_for(lambda before=before: stored(shell) > before)
        children = psutil.Process(process.pid).children(recursive=True)
        stop(process.pid)
        assert process.wait(30) == status
        wait_for(all_gone(children), 20)
        assert "Traceback" not in process.communicate()[1]
    done = stored(shell)
    assert f"Reused {plural(done, 'stored run')}; {SEEDS - done} to train" in shell(*command)
    assert shell.results("s") == unbroken


def test_a_full_disk_corrupts_nothing(shell, unbroken):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    command = ("run", *STUDY, "--impl", shell.write_layer(SLOW))
    process = shell.start(*command, preexec_fn=small_disk)
    errors = process.communicate()[1]
    assert (process.returncode, errors.splitlines()[-1][:21]) == (1, "Error: File too large")
    assert 0 < stored(shell) < SEEDS
    shell(*command)
    assert shell.results("s") == unbroken


def test_two_commands_on_one_study_take_turns(shell, unbroken):
    processes = [shell.start("run", *STUDY, "--impl", shell.write_layer(SLOW)) for _ in range(2)]
    outputs = "".join(process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert f"Reused {SEEDS} stored runs" in outputs
    assert (stored(shell), shell.results("s")) == (SEEDS, unbroken)


# Each run meets one mishap at its first step. The first validation pass is the run's estimate.
MISHAPS = """\
import os, pathlib, time
if not torch.is_grad_enabled():
    pathlib.Path("estimated").touch()
elif not hasattr(graph, "seen"):
    graph.seen = True
    if os.path.exists("estimated") and (mishaps := sorted(pathlib.Path().glob("*.mishap"))):
        code = mishaps[0].read_text()
        mishaps[0].unlink()
        exec(code)"""


def test_failed_runs_become_rows_and_are_tried_again(shell, unbroken):
    mishaps = {
        "error": "1 / 0",
        "diverged": "params.weight.data.fill_(float('nan'))",
        "timeout": "time.sleep(99)",
        "killed": "os.kill(os.getpid(), 9)",
        "out of memory": "torch.empty(1 << 50)",
    }
    for status, code in mishaps.items():
        (shell.folder / f"{status}.mishap").write_text(code)
    command = ("run", *STUDY, "--impl", shell.write_layer(MISHAPS), "--jobs", 1, "--timeout", 5)
    assert "over 7 seeds (5 missing)" in shell(*command, status=1)
    assert sorted(row["status"] for row in shell.rows("s")) == sorted([*mishaps, *["ok"] * 7])
    assert "Reused 7 stored runs; 5 to train" in shell(*command)
    assert shell.results("s") == unbroken


@pytest.fixture
def dask(tmp_path_factory, shell, request):
    """A scheduler on loopback, and a way to start workers that share no folder with the client."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, started = f"tcp://127.0.0.1:{port}", []

    def start(*arguments, folder=None):
        call = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        folder = folder or tmp_path_factory.mktemp("node")
        started.append(
            subprocess.Popen(
                call, cwd=folder, env=shell.env, stderr=subprocess.DEVNULL, start_new_session=True
            )
        )
        return started[-1]

    def workers(*names, total=None, **options):
        from distributed import Client

        found = [
            start("worker", address, "--nthreads", "1", "--name", name, **options) for name in names
        ]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(total or len(names), timeout=60)
        return found

    home = tmp_path_factory.mktemp("scheduler")
    for name in getattr(request, "param", []):  # modules that are to be missing there
        (home / f"{name}.py").write_text("raise ImportError")
    start("scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0", folder=home)
    yield address, workers
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


# It notes each run's first step, and holds the steps of a cluster's runs while there is a gate.
ON_A_NODE = """\
import os, time, helper
if torch.is_grad_enabled() and os.getcwd() != {home!r}:
    if not hasattr(graph, "seen"):
        graph.seen = True
        with open({home!r} + "/started", "a") as log:
            print(os.environ.get("MALLOC_TRIM_THRESHOLD_"), file=log)
    while os.path.exists({home!r} + "/gate"):
        time.sleep(0.05)
    time.sleep(helper.PAUSE)"""


def start_on_cluster(shell, address):
    (shell.folder / "helper.py").write_text("PAUSE = 0.01")
    spec = shell.write_layer(ON_A_NODE.format(home=str(shell.folder)))
    return shell.start("run", *STUDY, "--impl", spec, "--scheduler", address)


def old_torch(tmp_path_factory):
    (info := tmp_path_factory.mktemp("old") / "torch-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: torch\nVersion: 1.0\n")
    return info.parent


def test_a_cluster_that_loses_a_worker_repeats_only_its_unfinished_job(shell, dask, unbroken):
    address, workers = dask
    victim, _ = workers("one", "two")
    process = start_on_cluster(shell, address)
    wait_for(lambda: stored(shell) > 6 or process.poll() is not None)
    os.killpg(victim.pid, signal.SIGKILL)
    assert stored(shell) < SEEDS
    output = process.communicate(timeout=200)
    assert process.returncode == 0, output
    assert shell.results("s") == unbroken
    started = (shell.folder / "started").read_text().split()
    # The estimate, the run that it was on, and one that it had not yet handed in.
    assert len(started) <= SEEDS + 3
    assert set(started) == {"None"}  # the nanny's setting, which slows training, is not passed on


def test_unfit_workers_that_join_late_cost_no_job(shell, dask, unbroken, tmp_path_factory):
    address, workers = dask
    workers("fit")
    (shell.folder / "gate").touch()
    process = start_on_cluster(shell, address)
    wait_for(lambda: (shell.folder / "started").exists() or process.poll() is not None)
    (bare := tmp_path_factory.mktemp("bare")).joinpath("harness.py").write_text("raise ImportError")
    workers("ancient", folder=old_torch(tmp_path_factory), total=2)
    workers("bare", folder=bare, total=3)
    (shell.folder / "gate").unlink()
    output = "".join(process.communicate(timeout=200))
    assert process.returncode == 0, output
    assert "the worker ancient is refused: its torch is 1.0" in output
    assert "the worker bare is refused: it cannot import gat-bench" in output
    assert shell.results("s") == unbroken


def test_an_adaptive_cluster_starts_and_its_gpu_is_the_one_that_counts(tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.chdir(tmp_path)
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **loopback) as cluster:
        cluster.adapt(maximum=1, interval="100ms", wait_count=1000)
        address = cluster.scheduler_address
        assert first_run(study("fused", scheduler=address)).status == "ok"
        with pytest.raises(InputError, match=r"the worker 0 is refused: .* finds no such device"):
            study("fused", scheduler=address, device="cuda:99")


def test_a_worker_with_other_versions_is_refused_by_name(shell, dask, tmp_path_factory):
    address, workers = dask
    workers("ancient", folder=old_torch(tmp_path_factory))
    output = shell("run", *STUDY, "--impl", "fused", "--scheduler", address, status=2)
    assert "the worker ancient is refused: its torch is 1.0" in output


@pytest.mark.parametrize("dask", [["harness"]], indirect=True)
def test_a_scheduler_without_the_package_is_refused(shell, dask):
    output = shell("run", *STUDY, "--impl", "fused", "--scheduler", dask[0], status=2)
    assert f"the scheduler at {dask[0]} is refused: it cannot import gat-bench" in output
