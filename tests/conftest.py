import csv
import importlib.util
import os
import socket
import subprocess
import sys
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import torch

from harness.data.dataset import assemble
from harness.data.finding import levels
from harness.data.load import load_dataset
from harness.training.recipe import load_recipe

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
EXAMPLE_GRAPH = str(ROOT / "examples/graph")
HAS_DGL = importlib.util.find_spec("dgl") is not None

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_configure(config):
    config.addinivalue_line("markers", "dgl: needs DGL, which has no build for some Pythons")


def pytest_runtest_setup(item):
    """Skips a test that is marked `dgl`, or has "dgl" as a parameter, where there is no DGL."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if not HAS_DGL and (item.get_closest_marker("dgl") or _names_dgl(list(parameters))):
        pytest.skip("DGL is not installed")


def _names_dgl(value):
    if isinstance(value, list | tuple):
        return any(map(_names_dgl, value))
    return isinstance(value, str) and value == "dgl"


def settings(name="paper", **changes):
    return load_recipe(name).changed(changes).settings


def toy(nodes=60, features=20, density=0.15, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(nodes, features)) * (rng.random((nodes, features)) < density)
    edges = rng.integers(nodes, size=(2, 2 * nodes))
    return assemble("toy", x, edges, np.arange(nodes) % 3, directed=True)


def weights(trainer):
    """Each block's parameters, by the last part of their names."""
    return [
        {name.rpartition(".")[2]: tensor for name, tensor in block.named_parameters()}
        for block in trainer.network.blocks
    ]


def logits(trainer, nodes, training=False):
    return trainer.network.train(training)(trainer.batches.scoring(nodes))


@pytest.fixture(scope="session", autouse=True)
def no_downloads():
    """The mirror is a port of our own that refuses every connection."""
    with socket.socket() as port, pytest.MonkeyPatch.context() as patch:
        port.bind(("127.0.0.1", 0))
        patch.setenv("GAT_BENCH_MIRROR", f"http://127.0.0.1:{port.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def planetoid():
    folder = Path(os.environ.get("GAT_BENCH_DATA") or SHARED / "planetoid")
    for files in levels(folder, "ind.cora.graph") if folder.is_dir() else ():
        if files:
            return files[0].parent
    pytest.skip("no Planetoid files: set GAT_BENCH_DATA to a folder with them")


@pytest.fixture(scope="session")
def cora(planetoid):
    return load_dataset("cora", "public", planetoid)[0]


class Shell:
    """Runs the commands as a user would, in a folder of their own, with no network."""

    def __init__(self, folder):
        self.folder = folder
        self.env = os.environ | {
            "PYTHONPATH": f"{ROOT}{os.pathsep}{os.environ.get('PYTHONPATH', ROOT)}"
        }
        self.env.pop("GAT_BENCH_DATA", None)

    def start(self, command, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", f"harness.{command}", *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )

    def __call__(self, command, *arguments, status=0, **options):
        process = self.start(command, *arguments, **options)
        output, errors = process.communicate(timeout=400)
        assert process.returncode == status, output + errors
        assert "Traceback" not in errors
        return output + errors if status == 2 or (status and not output) else output

    def rows(self, name):
        with (self.folder / "reports" / name / "runs.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def results(self, name):
        return [
            (r["impl"], r["seed"], r["status"], r["test_accuracy"], r["epochs"])
            for r in self.rows(name)
        ]

    def report(self, name):
        return (self.folder / "reports" / name / "README.md").read_text(encoding="utf-8")

    def write_layer(self, first_lines="", file="mine.py"):
        """The plain example, with some lines of ours at the top of its function."""
        source = (ROOT / "examples/plain_layer.py").read_text()
        mark = "    source, target = graph.edge_index\n"
        added = "".join(f"    {line}\n" for line in first_lines.splitlines())
        (self.folder / file).write_text(source.replace(mark, added + mark))
        return f"{file}:layer"


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
