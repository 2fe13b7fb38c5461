"""The manual's commands, programs and notebook work, and its links lead somewhere."""

import configparser
import os
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT, SHARED
from nbclient import NotebookClient

from harness.training.recipe import load_recipe

README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
NOTEBOOK = ROOT / "examples/tour.ipynb"
REPORTS = [ROOT / "reports/README.md", *sorted(ROOT.glob("reports/reference-*/README.md"))]
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL, *REPORTS]

# Appended to a documented command, unless it has that option itself.
BRIEFLY = "--set max_epochs=2"
SCALED_DOWN = {
    "run": [BRIEFLY, "--seeds 2", "--only accuracy"],
    "table": [BRIEFLY, "--seeds 2", "--trials 2"],
    "explain": ["--set patience=1", "--seeds 2", "--dataset examples/graph"],
    "faults": [BRIEFLY, "--seeds 1", "--dataset examples/graph"],
    "attention": [BRIEFLY],
    "benchmark": [BRIEFLY, "--max-edges 0", "--rounds 2"],
}
SCALED_DOWN_ON_PPI = ["--set max_epochs=1", "--set hidden_features=4", "--seeds 1", "--impl fused"]


def text(path):
    return path.read_text(encoding="utf-8")


def blocks(language, pages):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in pages
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text(page), re.S))
    ]


def commands(block):
    """Each as its verb and arguments. Installing needs a network, and `tox` is this suite."""
    for line in block.replace("&&", "\n").splitlines():
        words = shlex.split(line, comments=True)
        if words[:2] == ["tox", "-e"]:
            words = tox_command(words[2], words[4:])
        match words:
            case ["tox"] | ["python", "-m", "pip", "install", *_]:
                pass
            case ["gat-bench", verb, *arguments]:
                yield verb, arguments
            case ["python", "-m", module, *arguments]:
                yield module.removeprefix("harness."), arguments
            case _:
                pytest.fail(f"cannot run {line}")


def tox_command(environment, arguments):
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    line = tox[f"testenv:{environment}"]["commands"]
    return shlex.split(line.replace("{posargs}", shlex.join(arguments)))


def ppi_folder():
    folder = Path(os.environ.get("GAT_BENCH_DATA") or SHARED)
    if not any(folder.rglob("ppi.zip")):
        pytest.skip("no ppi.zip: set GAT_BENCH_DATA to a folder with it")
    return folder.absolute()


def scaled_down(verb, arguments):
    options, appended = SCALED_DOWN.get(verb, []), []
    if "ppi" in arguments:
        options, appended = SCALED_DOWN_ON_PPI, ["--data-dir", ppi_folder()]
    for option, value in map(str.split, options):
        if option == "--set" or option not in arguments:
            appended += [option, value]
    return [*arguments, *appended]


@pytest.mark.parametrize("block", blocks("sh", [README, *MANUAL]))
def test_a_documented_command(block, shell):
    for folder in ("examples", "results/reference-cora"):
        shutil.copytree(ROOT / folder, shell.folder / folder)
    found = list(commands(block))
    assert found
    for verb, arguments in found:
        output = shell(verb, *scaled_down(verb, arguments))
        if verb not in ("check", "compare"):
            assert (shell.folder / output.splitlines()[-1].removeprefix("Report: ")).is_file()


@pytest.mark.parametrize("block", blocks("python", [README, *MANUAL]))
def test_a_documented_program(block, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(block, names)
    for name, test in names.items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("block", blocks("toml", MANUAL))
def test_a_documented_recipe(block, tmp_path):
    (tmp_path / "mine.toml").write_text(block)
    assert load_recipe(str(tmp_path / "mine.toml")).name == "mine"


def test_the_notebook(shell, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", shell.env["PYTHONPATH"])
    monkeypatch.setenv("IPYTHONDIR", str(shell.folder / "ipython"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    what_it_says = """
assert (result.verdict, result.model) == ("right", "gat")
assert study.passed and table.passed
scores = study.runs.pivot(index="seed", columns="impl", values="test_score")
assert scores.MyGAT.tolist() == scores.pyg.tolist()
assert set(table.runs.method) == {"MyGAT", "gcn", "mlp"}
"""
    notebook.cells.append(nbformat.v4.new_code_cell(what_it_says))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": shell.folder}}).execute()
    printed = [out.get("text", "") for cell in notebook.cells for out in cell.get("outputs", [])]
    assert "".join(printed).count("Report: reports/") == 2


def resolves(folder, link):
    file, _, anchor = link.partition("#")
    if not (folder / file).exists():
        return False
    if not anchor:
        return True
    headings = re.findall(r"^#+ (.*)", text(folder / file), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", text(page))
    links = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in links if not resolves(page.parent, link)] == []


def test_the_pages_that_the_source_names():
    named = {
        link
        for package in ("gat_bench", "harness", "impls", "examples", "scripts")
        for file in (ROOT / package).rglob("*")
        if file.suffix in (".py", ".toml", ".j2", ".ipynb")
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text(file))
    }
    assert named
    assert [link for link in named if not resolves(ROOT, link)] == []
