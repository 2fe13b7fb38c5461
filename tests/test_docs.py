"""The manual's commands and examples work, and its links lead somewhere."""

import re
import shlex
import shutil

import pytest
from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "reports/README.md", *sorted(ROOT.glob("docs/*.md"))]
BRIEFLY = ["--set", "max_epochs=2"]
SMALL = {  # added to a documented command; the last value of an option wins
    "run": [*BRIEFLY, "--seeds", 2, "--only", "accuracy"],
    "explain": ["--seeds", 2, "--dataset", "examples/graph", "--set", "patience=1"],
    "faults": [*BRIEFLY, "--seeds", 1, "--dataset", "examples/graph"],
    "attention": BRIEFLY,
    "benchmark": [*BRIEFLY, "--max-edges", 0, "--rounds", 2],
}


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        )
    ]


@pytest.mark.parametrize("block", blocks("sh"))
def test_a_documented_command(block, shell):
    for folder in ("examples", "results/reference-cora"):
        shutil.copytree(ROOT / folder, shell.folder / folder)
    for line in block.splitlines():
        python, flag, module, *arguments = shlex.split(line, comments=True)
        assert (python, flag) == ("python", "-m")
        command = module.removeprefix("harness.")
        output = shell(command, *arguments, *SMALL.get(command, []))
        if command not in ("check", "compare"):
            assert (shell.folder / output.splitlines()[-1].removeprefix("Report: ")).is_file()


@pytest.mark.parametrize("block", blocks("python"))
def test_a_documented_program(block):
    names = {}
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
