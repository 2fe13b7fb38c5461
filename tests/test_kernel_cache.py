"""Whatever state the cache is in, kernels give the right values."""

import errno
import multiprocessing
from pathlib import Path

import numpy as np
import pytest
import torch

from impls.kernels import cache
from impls.kernels.jit import kernel, over_blocks


def double(values):
    for k in range(len(values)):
        values[k] *= 2


def doubled_by_a_new_process(dtype=np.float32):
    """The values, and whether the kernel came from the cache."""
    compiled, values = kernel(double), np.arange(3, dtype=dtype)
    compiled(values)
    return values.tolist(), bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + bytes(99) + b[999:]]
)
def test_a_damaged_file_heals(damage, folder):
    assert doubled_by_a_new_process() == ([0, 2, 4], False)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert doubled_by_a_new_process() == ([0, 2, 4], False)
    assert doubled_by_a_new_process() == ([0, 2, 4], True)


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    def write_in_part(path, content):
        path.write_text("cut")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_in_part)
    assert doubled_by_a_new_process() == ([0, 2, 4], False)
    assert not list(folder.iterdir())


def test_two_signatures_share_no_file(folder):
    doubled_by_a_new_process(np.float32)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert doubled_by_a_new_process(np.float64) == ([0, 2, 4], False)
    assert before.items() < {path: path.read_bytes() for path in folder.iterdir()}.items()


def test_blocks_run_after_a_fork(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)

    def work():
        done = []
        over_blocks(lambda bounds, block: done.append(block), np.arange(9))
        assert sorted(done) == list(range(8))

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
