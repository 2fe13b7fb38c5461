"""No command replaces what is not its own, and a report's command repeats its study."""

import errno
import fcntl
import importlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import EXAMPLE_GRAPH, ROOT

from harness import cli
from harness.data import load
from harness.errors import HarnessError
from harness.frontend import launch
from harness.study.records import Arm, Study
from harness.study.store import Store

GRAPH = ("--dataset", EXAMPLE_GRAPH)


class Commands:
    """Runs commands in this process, with a runner that plans a study and trains nothing."""

    def __init__(self, monkeypatch, capsys):
        self.monkeypatch, self.capsys = monkeypatch, capsys
        self.specs, self.mishap = [], None
        monkeypatch.setattr(launch, "run_study", self.run_study)
        monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run_study(self, spec, store):
        self.specs.append(spec)
        arms = [Arm(impl=i, recipe=a.recipe, role=a.role) for a in spec.arms for i in a.impls]
        fields = {k: getattr(spec.identity, k) for k in ("name", "kind", "command", "subject")}
        store.save(Study(**fields, seeds=spec.seeds, data=spec.datasets[0].facts(), arms=arms))
        if self.mishap:
            raise self.mishap

    def __call__(self, name, *arguments, status=0):
        self.monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            cli.main(getattr(importlib.import_module(f"harness.{name}"), name))
        output = "".join(self.capsys.readouterr())
        assert (leaving.value.code or 0) == status, output
        return output

    def name(self, *arguments):
        return Path(self("run", *arguments).splitlines()[-1]).parent.name

    def refuses(self, *arguments):
        before, trained = contents(), len(self.specs)
        output = self(*arguments, status=2)
        assert (contents(), len(self.specs)) == (before, trained)
        return output


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GAT_BENCH_DATA", raising=False)
    return Commands(monkeypatch, capsys)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def graph(folder, without_edges=0):
    shutil.copytree(EXAMPLE_GRAPH, folder)
    lines = Path(folder, "edges.csv").read_text().splitlines()
    write(Path(folder, "edges.csv"), "\n".join(lines[: len(lines) - without_edges]))
    return folder


def as_released():
    """The first release left no receipt in a report's folder."""
    for path in Path("reports").glob("*/.*"):
        path.unlink()


def test_different_studies_never_share_a_default_name(command):
    for year in (2023, 2024):
        write(f"{year}/mine.toml", f'extends = "paper"\npatience = {year}')
    many = [f"--set={part}_dropout=0.123456789" for part in ("input", "hidden", "attention")]
    old = ("--dataset", graph("2023/graph"))
    studies = [
        old,
        ("--dataset", graph("2024/graph", without_edges=9)),
        (*old, "--directed"),
        *((*old, *many, "--set", f"patience={number}") for number in (1, 2)),
        *((*old, "--recipe", f"{year}/mine.toml") for year in (2023, 2024)),
    ]
    names = [command.name(*study) for study in studies]
    assert len(set(names)) == len(studies)
    assert [command.name(*study, "--seeds", 3) for study in studies] == names

    shutil.rmtree(f"results/{names[0]}")
    assert [command.name(*study) for study in studies[1::-1]] == names[1::-1]


def test_a_folder_named_cora_is_not_cora(command, tmp_path):
    own = command.name("--dataset", graph(tmp_path / "cora"), "--split", "random")
    assert command.name("--split", "random") == "cora-random-paper" != own
    assert command.name(*shlex.split(Store(own).study().command)[3:]) == own
    assert command.specs[-1].datasets[0].num_nodes == 90


def test_a_name_that_is_taken_during_the_wait_for_its_lock_is_left(command, monkeypatch):
    locked, others = Store.locked, [graph("2024/graph", without_edges=9)]

    def after_another_command(store, say):
        if others:
            command("run", "--dataset", others.pop())
        return locked(store, say)

    monkeypatch.setattr(Store, "locked", after_another_command)
    command("run", *GRAPH)
    assert len({spec.identity.name for spec in command.specs}) == 2


def test_an_option_of_zero_is_repeated(command):
    command.mishap = KeyboardInterrupt()
    command("benchmark", "--split", "random", "--max-edges", 0, status=130)
    assert "--max-edges 0" in command.specs[0].identity.command


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_folder_name_that_is_not_utf8(command):
    folder = graph(os.fsdecode("café's".encode("latin-1")))
    write(f"{folder}.toml", 'extends = "paper"')
    study = ("--dataset", folder, "--recipe", f"{folder}.toml")
    name = command.name(*study)
    assert command.name(*study) == name
    words = f"printf '%s\\n' {Store(name).study().command}"
    assert b"\ncaf\xe9's\n" in subprocess.check_output(["bash", "-c", words])


def test_a_stopped_change_leaves_the_finished_study_showing(command):
    command("run", *GRAPH, "--name", "s")
    report = Path("reports/s/README.md").read_text()
    command.mishap = KeyboardInterrupt()
    for seeds in (10, 20):
        command("run", *GRAPH, "--name", "s", "--seeds", seeds, status=130)
    command("report", "s")
    assert Path("reports/s/README.md").read_text() == report

    command.mishap = None
    command("run", *GRAPH, "--name", "s", "--seeds", 20, "--set", "patience=3")
    assert "--seeds 20" in Path("reports/s/README.md").read_text()


def test_a_study_that_never_finished_shows_its_last_command(command):
    command.mishap = KeyboardInterrupt()
    for seeds in (10, 20):
        command("run", *GRAPH, "--name", "s", "--seeds", seeds, status=130)
    command("report", "s")
    assert "--seeds 20" in Path("reports/s/README.md").read_text()


@pytest.mark.parametrize(
    "file",
    ["reports/s/README.md", "reports/s/runs.csv", "reports/s/seeds.png", "results/s/study.json"],
)
def test_a_users_file_is_kept(file, command):
    write(file, '{"my": "thesis"}')
    assert file in command.refuses("run", *GRAPH, "--name", "s")


@pytest.mark.parametrize("file", ["README.md", "timing.png"])
def test_what_a_user_changed_in_a_report_is_kept(file, command):
    command("run", *GRAPH, "--name", "s")
    write(f"reports/s/{file}", "mine")
    assert file in command.refuses("run", *GRAPH, "--name", "s")
    command("report", "s", status=2 if file == "README.md" else 0)
    assert Path("reports/s", file).read_text() == "mine"


def test_other_commands_keep_off_a_name(command):
    command("run", *GRAPH, "--name", "s")
    write("reports/thesis/README.md", "mine")
    assert "made by run" in command.refuses("faults", *GRAPH, "--name", "s")
    assert "thesis/README.md" in command.refuses("attention", *GRAPH, "--name", "thesis")


def test_a_study_from_elsewhere_replaces_only_its_own_report(command):
    for place in ("a", "b"):
        command("run", *GRAPH, "--name", "s")
        shutil.copytree("results", f"{place}/results")
    write("b/results/s/study.json", json.dumps(Store("s").study().model_dump() | {"seeds": 4}))
    write("a/results/s/study.json", json.dumps(Store("s").study().model_dump() | {"notice": "A"}))
    assert "belongs to results/s" in command.refuses("report", "a/results/s")

    for folder in ("results", "reports"):
        shutil.rmtree(folder)
    for _ in range(2):
        command("report", "a/results/s")
    command.refuses("report", "b/results/s")
    command.refuses("run", *GRAPH, "--name", "s")


def test_a_released_report_is_refreshed_by_its_own_study_only(command):
    name = command.name(*GRAPH)
    as_released()
    write(f"reports/{name}/timing.png", "mine")
    command("report", name)
    Path(f"reports/{name}/timing.png").unlink()  # fails if the command removed it
    as_released()
    assert command.name(*GRAPH, "--seeds", 3) == name

    as_released()
    shutil.rmtree("results")
    command.refuses("run", "--split", "random", "--name", name)


def test_notes_in_a_report_without_a_receipt_are_kept(command):
    name = command.name(*GRAPH)
    as_released()
    noted = Path(f"reports/{name}/README.md").read_text() + "My notes."
    for folder in (name, "thesis"):
        write(f"reports/{folder}/README.md", noted)
    command.refuses("run", *GRAPH, "--name", "thesis")
    command("report", name)
    assert [path.read_text() for path in Path("reports", name).glob("README-*.md")] == [noted]


def test_a_write_that_was_stopped_does_not_look_like_an_edit(command, monkeypatch):
    command("run", *GRAPH, "--name", "s")
    replace = Path.replace

    def stop_at_the_table(draft, path):
        if path.name == "runs.csv":
            raise KeyboardInterrupt
        replace(draft, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stop_at_the_table)
        command("run", *GRAPH, "--name", "s", "--seeds", 3, status=130)
    command("run", *GRAPH, "--name", "s", "--seeds", 4)
    assert "--seeds 4" in Path("reports/s/README.md").read_text()


def test_a_shipped_study_is_redone_only_once_it_is_deleted(command):
    name = "reference-speed"
    for folder in ("results", "reports"):
        shutil.copytree(ROOT / folder / name, f"{folder}/{name}", ignore=lambda *_: [".salt"])
    assert "shipped" in command.refuses("run", *GRAPH, "--name", name)
    command("report", name)
    assert not list(Path("reports", name).glob(".*"))

    for folder in ("results", "reports"):
        shutil.rmtree(folder)
    command("run", *GRAPH, "--name", name)
    Store(name).salt()  # as the real runner does
    command("run", *GRAPH, "--name", name, "--seeds", 3)


@pytest.mark.parametrize(
    "line",
    [
        "run --dataset cora --dataset citeseer",
        "run --seeds=2 --set layers=1 --seeds 3",
        "explain --recipe blog --recipe official",
        "compare a b --max-drop 1 --max-drop 2",
    ],
)
def test_an_option_for_one_value_refuses_a_second(line, command):
    assert "takes one value" in command.refuses(*line.split())


def test_an_option_may_say_the_same_twice(command):
    command("run", *GRAPH, *GRAPH, "--impl", "pyg", "--impl", "fused", "--name", "s")
    assert command.specs[0].required == ["pyg", "fused"]


def test_retime_reaches_the_runner_but_not_the_report(command):
    command("run", *GRAPH, "--retime")
    assert command.specs[0].retime
    assert "--retime" not in command.specs[0].identity.command
    assert "--only timing" in command.refuses("run", *GRAPH, "--retime", "--only", "accuracy")


def test_the_terminal_names_unused_data_and_the_machines_trouble(command, monkeypatch):
    dataset, _ = load.load_dataset(EXAMPLE_GRAPH)
    dataset.unused = ["the column 'weight' of edges.csv"]
    monkeypatch.setattr(load, "load_dataset", lambda *_: (dataset, None))
    command.mishap = HarnessError("no worker could start")
    lines = command("run", status=2).splitlines()
    assert lines[0] == "Not used: the column 'weight' of edges.csv."
    assert lines[-1] == "Error: no worker could start"


def test_commands_take_turns_where_the_file_system_has_no_locks(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def give_up(words):
        raise TimeoutError(words)

    monkeypatch.setattr(fcntl, "flock", no_locks)
    for _ in range(2):
        with (
            Store("s", tmp_path).locked(give_up),
            pytest.raises(TimeoutError, match=r"Waiting for another .* delete .*\.busy"),
            Store("s", tmp_path).locked(give_up),
        ):
            pass
