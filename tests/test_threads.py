"""The kernels share torch's threads, and the drop-in layers bring nothing else with them."""

import subprocess
import sys

import pytest
import torch
from conftest import ROOT

from impls.kernels.threads import in_parallel

PROGRAM = """
import os, sys
import psutil, torch
from gat_bench.nn import GATConv

torch.set_num_threads(2)
conv, x, edges = GATConv(4, 3, 2), torch.randn(9000, 4), torch.randint(9000, (2, 90000))
conv(x[:9], edges[:, :9] % 9).sum().backward()  # loads the libraries
torch.rand(1000, 1000).exp()
threads = psutil.Process().num_threads()
out = conv(x, edges)
out.sum().backward()
assert psutil.Process().num_threads() == threads
assert not {"dgl", "pytest", "matplotlib", "harness"} & sys.modules.keys()
if os.fork() == 0:
    torch.set_num_threads(1)  # as a DataLoader's worker does: torch itself would hang
    os._exit(int(not torch.allclose(conv(x, edges), out, atol=1e-6)))
assert os.wait()[1] == 0
"""


def test_a_layer_starts_no_thread_loads_no_harness_and_works_after_a_fork():
    assert subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT, timeout=200).returncode == 0


def test_each_item_is_done_once_and_an_error_is_raised():
    done = []
    torch.set_num_threads(3)
    try:
        in_parallel(done.append, range(1000))
        with pytest.raises(ZeroDivisionError):
            in_parallel(lambda item: 1 / (item - 7), range(10))
    finally:
        torch.set_num_threads(1)
    assert sorted(done) == list(range(1000))
