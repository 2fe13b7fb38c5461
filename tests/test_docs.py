"""The manual's commands and examples work, and its links lead somewhere."""

import configparser
import re
import shlex
import shutil

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "reports/README.md", *sorted(ROOT.glob("docs/*.md"))]
BRIEFLY = ["--set max_epochs=2"]
SMALL = {  # in place of a documented command's own values
    "run": [*BRIEFLY, "--seeds 2", "--only accuracy"],
    "table": [*BRIEFLY, "--seeds 2", "--trials 2"],
    "explain": ["--seeds 2", "--dataset examples/graph", "--set patience=1"],
    "faults": [*BRIEFLY, "--seeds 1", "--dataset examples/graph"],
    "attention": BRIEFLY,
    "benchmark": [*BRIEFLY, "--max-edges 0", "--rounds 2"],
}


def fenced(language, page):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def blocks(language, pages=PAGES):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in pages
        for number, block in enumerate(fenced(language, page))
    ]


def commands(block):
    parts = [part for line in block.splitlines() for part in line.split("&&")]
    return [words for part in parts if (words := shlex.split(part, comments=True))]


def small(words):
    """A documented command as its name and arguments, made quick."""
    if words[0] == "gat-bench":
        command, *arguments = words[1:]
    else:
        python, flag, module, *arguments = words
        assert (python, flag) == ("python", "-m")
        command = module.removeprefix("harness.")
    for option, value in map(str.split, SMALL.get(command, [])):
        key = value[: value.find("=") + 1]  # of --set; empty for other options
        for at in reversed(range(len(arguments) - 1)):
            if arguments[at] == option and arguments[at + 1].startswith(key):
                del arguments[at : at + 2]
        arguments += [option, value]
    return command, *arguments


def readme_commands():
    """Those of tox as tox.ini spells them. Installing needs a network, and `tox` is this suite."""
    tox = configparser.ConfigParser()
    tox.read(ROOT / "tox.ini")
    found = []
    for words in commands("".join(fenced("text|sh", ROOT / "README.md"))):
        if words[:2] == ["tox", "-e"]:
            arguments = shlex.join(words[words.index("--") + 1 :] if "--" in words else [])
            line = tox[f"testenv:{words[2]}"]["commands"].replace("{posargs}", arguments)
            found.append(small(shlex.split(line)))
        elif words != ["tox"] and not {"pip", "install"} <= set(words):
            found.append(small(words))
    return list(dict.fromkeys(found))


@pytest.fixture
def try_out(shell):
    for folder in ("examples", "results/reference-cora"):
        shutil.copytree(ROOT / folder, shell.folder / folder)

    def run(command, *arguments):
        output = shell(command, *arguments)
        if command not in ("check", "compare"):
            assert (shell.folder / output.splitlines()[-1].removeprefix("Report: ")).is_file()

    return run


@pytest.mark.parametrize("block", blocks("sh", PAGES[1:]))
def test_a_documented_command(block, try_out):
    for words in commands(block):
        try_out(*small(words))


def test_the_readmes_commands(try_out):
    found = readme_commands()
    assert {"run", "check"} <= {command for command, *_ in found}
    for words in found:
        try_out(*words)


@pytest.mark.parametrize("block", blocks("python"))
def test_a_documented_program(block, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(block, names)
    for name, test in names.items():
        if name.startswith("test_"):
            test()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
