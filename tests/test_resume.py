"""A stopped run goes on from its checkpoint, and ends as if it had never stopped."""

import errno
import io
import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from conftest import EXAMPLE_GRAPH, settings, toy
from several import narrow_ppi, toy_graphs

from harness.adapters.loading import load_layer
from harness.study import checkpoints, jobs
from harness.study.checkpoints import Checkpoint, Checkpoints
from harness.study.jobs import monitor, training
from harness.study.records import Arm, Provenance, Run, Study
from harness.study.store import Store
from harness.training.checkpoint import restore, snapshot
from harness.training.fast import TRICKS, fast_trainer, replay
from harness.training.fit import fit
from harness.training.recipe import load_recipe

RECIPE = settings(hidden_heads=2, hidden_features=3, norm="batch", patience=4, max_epochs=40)
RESTLESS = """
import random
import numpy as np
import torch

class Restless(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear, self.steps = torch.nn.Linear(in_channels, out_channels), 0
        self.torchs, self.numpys = torch.Generator().manual_seed(1), np.random.default_rng(2)
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("total", torch.zeros(()), persistent=False)

    def forward(self, x, edge_index):
        h = self.linear(x)
        if self.training:
            self.steps += 1
            self.mean = 0.9 * self.mean + 0.1 * h.detach().mean()
            self.total += 1
            noise = torch.rand(()) + np.random.rand() + random.random() + self.numpys.random()
            h = h * (noise + torch.rand((), generator=self.torchs) + 1 / self.steps + self.total)
        return torch.zeros_like(h).index_add(0, edge_index[1], h[edge_index[0]]) - self.mean
"""


def written(state):
    file = io.BytesIO()
    torch.save(state, file)
    return file.getvalue()


def read(content):
    return torch.load(io.BytesIO(content), weights_only=True)


def assert_same_weights(first, second):
    torch.testing.assert_close(
        first.network.state_dict(), second.network.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    "tricks", [[], [t for t in TRICKS if t is not replay], TRICKS], ids=["plain", "lean", "replay"]
)
def test_a_run_resumed_after_any_epoch_ends_the_same(tricks):
    def trainer():
        return fast_trainer(load_layer("fused"), toy(), RECIPE, 0, tricks=tricks)

    whole, states = trainer(), []
    history = whole.fit(after_epoch=lambda so_far: states.append(written(snapshot(whole, so_far))))
    assert history.kept_epoch + 1 < len(states) < RECIPE.max_epochs  # patience ended it
    for state in (states[0], states[-3], states[-1]):
        resumed = trainer()
        assert resumed.fit(restore(resumed, read(state))) == history
        assert_same_weights(resumed, whole)


def test_shuffled_batches_go_on_in_the_same_order():
    fused, states = load_layer("fused"), []
    data, recipe = toy_graphs(), narrow_ppi("pyg-example", max_epochs=4, hidden_dropout=0.3)
    whole = fit(fused, data, recipe, 0, after_epoch=lambda f: states.append(written(f.snapshot())))
    assert fit(fused, data, recipe, 0, saved=read(states[1])).history == whole.history


def test_a_class_gets_back_its_generators_counters_and_buffers(tmp_path):
    (tmp_path / "restless.py").write_text(RESTLESS)
    impl, states = load_layer(f"{tmp_path}/restless.py:Restless"), []
    recipe = settings(hidden_heads=2, attention_dropout=0.0, stop_on="never", max_epochs=6)
    whole = fit(impl, toy(), recipe, 0, after_epoch=lambda f: states.append(written(f.snapshot())))
    random.random(), np.random.rand(), torch.rand(())
    resumed = fit(impl, toy(), recipe, 0, saved=read(states[2]) | {"seconds": 1e4})
    assert resumed.history == whole.history
    assert_same_weights(resumed.trainer, whole.trainer)
    assert resumed.seconds > 1e4


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A training job in this process, which saves after every epoch."""
    said, checkpoint = [], Checkpoint(tmp_path / ".checkpoints/run.pt")
    monkeypatch.setattr(monitor, "SAVE_SECONDS", 0)
    monkeypatch.setattr(monitor, "tell", lambda title, text, is_status: said.append(text))
    for module in (training, jobs.shared):
        monkeypatch.setattr(module, "deadline", lambda seconds: None)

    def train():
        scores = jobs.train(jobs.Shared(toy()), "fused", RECIPE, 0, False, "", checkpoint)
        return scores.model_dump(exclude={"train_seconds"})

    return SimpleNamespace(train=train, said=said, path=checkpoint.path)


def flip_a_weight(content):
    weights = read(content)["state"]["weights"]["blocks.0.layer.weight"].numpy().tobytes()
    return content.replace(weights, bytes([weights[0] ^ 1]) + weights[1:])


@pytest.mark.parametrize("damage", [lambda content: content[:-100], lambda _: b"", flip_a_weight])
def test_a_damaged_checkpoint_means_starting_again(job, damage):
    whole = job.train()
    job.path.write_bytes(damage(job.path.read_bytes()))
    assert job.train() == whole
    assert job.said[0].startswith("starting again")


def test_a_checkpoint_is_not_resumed_once_a_file_that_its_run_loaded_has_changed(
    job, tmp_path, monkeypatch
):
    helper = tmp_path / "late.py"
    helper.write_text("SCALE = 1")
    with monkeypatch.context() as patch:
        loaded = [("late.py", str(helper), checkpoints.digest(helper))]
        patch.setattr(checkpoints, "_users_files", lambda: loaded)
        job.train()
    saved = job.path.read_bytes()
    job.train()
    job.path.write_bytes(saved)
    helper.write_text("SCALE = 20")
    job.train()
    assert [text.split()[0] for text in job.said] == ["resuming", "starting"]


def test_a_full_disk_is_said_once_and_fails_no_run(job, monkeypatch):
    def full(path, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoints, "write_whole", full)
    monkeypatch.setattr(monitor, "SAVING_SHARE", 1e9)
    assert job.train()["epochs"] > 2
    (warning,) = job.said
    assert "No space left" in warning


def test_a_short_run_writes_and_says_nothing(job, monkeypatch):
    monkeypatch.setattr(monitor, "SAVE_SECONDS", 20)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: 0))
    job.train()
    assert not job.path.parent.exists() and not job.said


def test_only_the_checkpoints_of_unfinished_runs_stay(tmp_path):
    store, recipe = Store("s", tmp_path), load_recipe("paper")
    study = Study(name="s", command="", data={}, arms=[Arm(impl="x", recipe=recipe, key="now")])
    folder = store.folder / ".checkpoints"
    folder.mkdir(parents=True)
    for name in ("now-0.pt", "now-1.pt", "old-1.pt", ".now-1.pt.draft"):
        (folder / name).touch()
    provenance = Provenance(versions={}, cpu="", machine="")
    for seed, status in enumerate(["ok", "killed"]):
        store.append(
            Run(key="now", impl="x", recipe=recipe, seed=seed, status=status, provenance=provenance)
        )
    Checkpoints(store).remove_stale(study)
    assert [path.name for path in folder.iterdir()] == ["now-1.pt"]


# It speeds up the worker's clock, so that a few epochs make a long run. Seed 0's is then killed.
KILLED_ONCE = """import itertools, os, pathlib, types
from harness.study.jobs import monitor
if not hasattr(monitor, "clock"):
    monitor.clock = itertools.count(monitor.time.monotonic(), 6)
    monitor.time = types.SimpleNamespace(monotonic=lambda: next(monitor.clock))
if list(pathlib.Path("results/b").glob(".checkpoints/*.pt")) and not os.path.exists("killed"):
    os.mkdir("killed")
    os.kill(os.getpid(), 9)"""


def test_the_same_command_resumes_a_killed_run_and_says_so(shell):
    command = ["run", "--dataset", EXAMPLE_GRAPH, "--impl", shell.write_layer(KILLED_ONCE)]
    command += ["--only", "accuracy", "--seeds", 1, "--set", "max_epochs=12", "--name"]
    _, errors = shell.start(*command, "a").communicate()
    assert "seed 0: epoch 2, validation accuracy" in errors
    assert "stopped (killed); the same command resumes it" in shell(*command, "b", status=1)
    assert "seed 0: resuming from its checkpoint at epoch 4." in shell(*command, "b")

    def scores(name):
        last = (shell.folder / f"results/{name}/runs.jsonl").read_text().splitlines()[-1]
        return json.loads(last)["scores"] | {"train_seconds": 0}

    assert scores("b") == scores("a")
    assert not list(shell.folder.glob("results/*/.checkpoints"))
