"""Workers on other people's machines, and trouble that is not a layer's."""

import errno
import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
import torch
from conftest import ROOT, toy
from studies import study, write_layer

from harness.errors import HarnessError
from harness.study import cgroups, gpu, jobs, machine, worker
from harness.study.keys import Gpus, Keys
from harness.study.pool import Pool
from harness.study.processes import warm_up
from harness.study.records import Run
from harness.study.spec import Identity, Resources, StudySpec
from harness.study.store import Results

GIB = 1 << 30


@pytest.fixture
def pool():
    warm_up(["torch", "numba"])
    with Pool(1) as pool:
        yield pool


def pid(shared):
    return os.getpid()


def throw(shared, error):
    raise error


def die(shared, number):
    os.kill(os.getpid(), number)
    time.sleep(60)


@pytest.mark.parametrize(
    ("job", "cause", "status", "external"),
    [
        (throw, ValueError(), "error", False),
        (throw, HarnessError(), "aborted", True),
        (throw, OSError(errno.ENOSPC, "No space left on device"), "aborted", True),
        (throw, RuntimeError("CUDA out of memory"), "out of memory", True),
        (die, signal.SIGKILL, "killed", True),
        (die, signal.SIGABRT, "killed", False),
    ],
)
def test_outside_trouble_is_told_from_a_layers(pool, job, cause, status, external):
    outcome = pool.submit(job, cause).result()
    assert (outcome.status, outcome.external) == (status, external)


@pytest.mark.skipif(sys.platform != "linux", reason="it has real-time signals")
def test_a_signal_without_a_name_is_given_by_number(pool):
    assert pool.submit(die, 40).result().detail == "its process died of signal 40"


class CannotArrive:
    def __reduce__(self):
        return throw, (None, MemoryError())


def test_a_worker_that_cannot_start_aborts_the_job():
    with Pool(1, CannotArrive()) as pool:
        outcome = pool.submit(pid).result()
    assert (outcome.status, outcome.detail) == ("aborted", "a worker could not start: MemoryError")


def test_a_check_that_was_killed_is_stored_as_no_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = write_layer("mine.py", "import os; os.kill(os.getpid(), 9)")
    (record,) = study(spec, stages=("agreement",)).agreements.values()
    assert (record.status, record.findings) == ("aborted", None)


def test_a_long_tmpdir_works(tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    program = (
        "from harness.study.pool import Pool\n"
        "with Pool(1, 'it ran') as pool: print(pool.submit(str).result().value)"
    )
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "it ran\n", done.stderr


def hang_with_children(shared, file):
    worker.deadline(1)
    if not (child := os.fork()):
        time.sleep(100)
        os._exit(0)
    os.system(f"echo {child} $$ > '{file}'; sleep 100")


def test_a_time_out_ends_the_processes_that_a_layer_started(pool, tmp_path):
    assert pool.submit(hang_with_children, tmp_path / "pids").result(60).status == "timeout"
    children = [int(number) for number in (tmp_path / "pids").read_text().split()]

    def running():
        return [
            process
            for process in psutil.process_iter(["status"])
            if process.pid in children and process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    psutil.wait_procs(running(), timeout=2)
    assert (len(children), running()) == (2, [])


def test_owners_share_no_process_and_no_more_live_than_asked(pool):
    pids = [pool.submit(pid, owner=owner).result().value for owner in "aab"]
    assert pids[0] == pids[1] != pids[2]
    assert not psutil.pid_exists(pids[0])


def test_macos_blas_is_held_to_one_thread(pool):
    assert pool.submit(variable, "VECLIB_MAXIMUM_THREADS").result().value == "1"


def variable(shared, name):
    return os.environ.get(name)


def spoil_the_device(shared):
    torch.cuda.is_initialized = torch.cuda.device_count = lambda: 1
    torch.cuda.memory_reserved = lambda device: 1
    torch.cuda.synchronize = lambda device: throw(None, RuntimeError("CUDA error: illegal access"))
    return os.getpid()


def test_a_worker_is_not_reused_after_a_device_error_that_its_job_caught(pool):
    spoiled = pool.submit(spoil_the_device).result().value
    assert pool.submit(pid).result().value not in (spoiled, None)


def test_layers_run_deterministically_on_a_gpu(monkeypatch):
    modes = []
    monkeypatch.setattr("harness.study.jobs.shared.deadline", lambda seconds: None)
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda on, **_: modes.append(on))
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", "")
    for device in ("cpu", "cuda"):
        jobs.Shared(device=device).layer("dense")
    assert (modes, os.environ["CUBLAS_WORKSPACE_CONFIG"]) == ([True], ":4096:8")


def test_the_gpus_model_is_recorded_and_is_in_the_key(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    spec, found = StudySpec(Identity("s", "run"), [toy()], [], resources=Resources("cuda")), {}
    for model in ("H100", "H200"):
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device, model=model: model)
        keys = Keys(spec, {}, Gpus(gpu.model("cuda")), Results(None, {}, {}, {}), "")
        key = keys.key(Run, ["pyg"], {})
        found[key] = keys.bases[key].provenance.gpu
    assert list(found.values()) == ["H100", "H200"]


VERSION_1 = {
    "memory/slurm/job/memory.limit_in_bytes": 4 * GIB,
    "memory/slurm/job/memory.stat": f"rss 0\ntotal_rss {GIB}",
    "memory/slurm/job/step/memory.limit_in_bytes": 2**63 - 4096,
    "cpu/slurm/job/cpu.cfs_quota_us": 150_000,
    "cpu/slurm/job/cpu.cfs_period_us": 100_000,
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100_000,
}
VERSION_2 = {
    "slurm/job/memory.max": 4 * GIB,
    "slurm/job/memory.stat": f"anon {GIB}\nfile {GIB}",
    "slurm/job/cpu.max": "150000 100000",
    "slurm/job/step/memory.max": "max",
    "slurm/job/step/cpu.max": "max 100000",
}
IN_A_CONTAINER = {name.replace("slurm/job/", ""): VERSION_2[name] for name in VERSION_2}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("4:memory:/slurm/job/step\n2:cpu,cpuacct:/slurm/job/step\n0::/", VERSION_1, (2, 3 * GIB)),
        ("0::/slurm/job/step", VERSION_2, (2, 3 * GIB)),
        ("0::/docker/abc", IN_A_CONTAINER, (2, 3 * GIB)),
        ("0::/other", VERSION_2, (3, 21 * GIB)),
    ],
)
def test_the_limits_of_every_enclosing_cgroup_hold(
    membership, files, expected, tmp_path, monkeypatch
):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4}, raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=21 * GIB))
    assert (machine.cores(), machine.free_memory()) == expected
    assert [machine.workers_that_fit(expected[1] // n) for n in (1, 3)] == [1, 2]
