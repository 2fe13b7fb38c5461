"""Taking a class from a script, a package or a notebook, and nothing else with it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
import torch
from conftest import ROOT
from studies import first_run, stored_runs, study, write

from harness.adapters.listing import layers_in
from harness.adapters.loading import load_layer
from harness.adapters.objects import spec_of
from harness.adapters.specs import check_spec, object_name, parse_spec
from harness.errors import InputError
from harness.study.sources import Sources

LAYER = """\
class Layer(nn.Module):
    def __init__(self, in_dim, out_dim):
        super().__init__()
        self.linear = nn.Linear(in_dim, out_dim)
        self.mark = MARK

    def forward(self, x, adj):
        return adj.log().softmax(1) @ self.linear(x)
"""
TRAINS = "open('ran', 'w').close()\n"
IMPORTS = "from torch import nn\n"


@pytest.fixture(autouse=True)
def nothing_else_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    assert not Path("ran").exists()


def mark(spec, copy=None):
    return load_layer(spec, copy).module_class.build(3, 1, 2).mark


def notebook(file, *sources):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    write(file, json.dumps({"cells": [{"cell_type": "markdown", "source": "# Title"}, *cells]}))


@pytest.mark.parametrize(
    "definition",
    [
        "MARK = 1\nMARK += 4",
        "import absent_library, math\nimport os.absent_part\nMARK = math.floor(len(os.sep) + 4.5)",
        "try:\n    from absent_library import MARK\nexcept ImportError:\n    MARK = 5",
        "MARK = 5\nif len('a') > 1:\n    MARK = 6\nelse:\n    open('ran', 'w')",
        "table = {}\ntable['a'] = 2\ntable.update(b=3)\nMARK = sum(table.values())",
        "base = 5\nMARK = base\nbase = open('ran', 'w')",
        "MARK = 5\nfor epoch in range(3):\n    MARK = open('ran', 'w')",
        "MARK = 5\nif __name__ == '__main__':\n    MARK = open('ran', 'w')",
        "import argparse\nif __name__ == '__main__':\n    parser = argparse.ArgumentParser()\n"
        "    parser.add_argument('--mark', default=5)\n    MARK = parser.parse_args().mark",
        "from absent_library import Hint\ndef f(hint: Hint = None):\n    return 5\nMARK = f()",
        "!pip install torch\n%matplotlib inline\nMARK = (11\n  % 6)",
        "from absent_library import *\nfrom math import *\nMARK = floor(pi) + 2",
        "import torch\nSCALE = 5\ndef scaled(x):\n    return x * SCALE\n"
        "MARK = int(scaled(torch.ones(1).cuda()))",
    ],
)
def test_only_what_the_class_needs_is_run(definition):
    write("train.py", f"{IMPORTS}{TRAINS}{definition}\n{LAYER}{TRAINS}raise SystemExit")
    assert mark("train.py:Layer") == 5


def write_package(five=5):
    write("repo/pkg/__init__.py", f"{TRAINS}from .models.gat import Layer\n")
    write("repo/pkg/common.py", f"import absent_library\n{TRAINS}ONE = 1\n")
    write("repo/pkg/models/__init__.py", TRAINS)
    write("repo/pkg/models/near.py", "from utils.everything import *\nTWO = 2 * UNIT\n")
    write("repo/utils/everything.py", f"UNIT = 1\n{TRAINS}")
    write("repo/utils/sizes.py", f"{TRAINS}REST = {five - 3}\n")
    imports = "from ..common import ONE\nfrom . import near\nimport utils.sizes\n"
    definition = "MARK = ONE + near.TWO + utils.sizes.REST\n"
    write("repo/pkg/models/gat.py", IMPORTS + imports + definition + LAYER)


@pytest.mark.parametrize("where", ["repo/pkg/models/gat.py", "pkg.models.gat", "pkg"])
def test_neighbours_are_found_and_not_run_either(where):
    write_package()
    sys.path.append(os.path.abspath("repo"))
    assert mark(f"{where}:Layer") == 5
    write_package(five=55)
    assert mark(f"{where}:Layer") == 55
    assert not {"pkg", "utils"} & sys.modules.keys()


def test_a_folder_that_the_file_adds_to_the_path_is_searched():
    write("lib/marks.py", f"{TRAINS}MARK = 5")
    top = "import sys\nsys.path.append('../lib')\nfrom marks import MARK\n"
    write("src/gat.py", IMPORTS + top + LAYER)
    assert mark("src/gat.py:Layer") == 5


def test_a_notebooks_last_definition_wins():
    notebook(
        "a b.ipynb",
        "!pip install \\\n  torch\n%load_ext autoreload\nfiles = !ls\nfrom torch import nn\nnn?",
        "%%bash\nMARK=7",
        "class Layer: pass",
        "this is ( no Python",
        "%%time\n" + LAYER + TRAINS,
        "MARK = 5",
    )
    assert mark("a b.ipynb:Layer") == 5


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            [IMPORTS + "from absent_library import MARK", LAYER],
            r"needs absent_library, which is not installed \(n.ipynb, cell 2, line 2: from absent",
        ),
        ([IMPORTS + "from absent_library import *", LAYER], "needs absent_library"),
        ([IMPORTS, LAYER.replace("self.mark = MARK", "import absent")], "needs absent, which"),
        ([IMPORTS + "from .gone import MARK", LAYER], r"its neighbour \.gone is missing"),
        ([IMPORTS, LAYER], r"'MARK' is not defined \(n.ipynb, cell 3, line 5: self.mark = MARK\)"),
        ([IMPORTS, LAYER, LAYER.replace("):", ")")], r"SyntaxError.*cell 4, line 1"),
        ([IMPORTS, LAYER.replace("Layer", "Layers"), TRAINS], "did you mean Layers"),
    ],
)
def test_what_is_missing_is_named_with_its_line(cells, message):
    notebook("n.ipynb", *cells)
    with pytest.raises(InputError, match=message):
        load_layer("n.ipynb:Layer")


@pytest.mark.parametrize("text", ["", "[]", '{"worksheets": []}'])
def test_a_damaged_notebook_is_named(text):
    write("n.ipynb", text)
    with pytest.raises(InputError, match=r"n\.ipynb cannot be loaded"):
        load_layer("n.ipynb:Layer")


def test_a_script_as_windows_saves_it():
    source = f"{IMPORTS}MARK = 'é'\n{LAYER}".replace("\n", "\r\n")
    Path("gat.py").write_bytes(source.encode("utf-8-sig"))
    assert mark("gat.py:Layer") == "é"


def test_a_file_alone_means_its_attention_layers():
    others = """
        class Gcn(nn.Module):
            def __init__(self, a, b):
                self.linear = nn.Linear(a, b)
            def forward(self, x, adj):
                return adj @ self.linear(x)
        class Heads(nn.Module):
            def __init__(self, a, b, heads):
                self.heads = nn.ModuleList(Layer(a, b) for _ in range(heads))
            def forward(self, x, adj): ...
        class Net(nn.Module):
            def __init__(self, a, b):
                self.first, self.second = Heads(a, 8, 8), Layer(64, b)
            def forward(self, x, adj):
                return self.second(self.first(x, adj), adj).softmax(1)
        class Adapted(GATConv): ...
    """
    write("all.py", TRAINS + LAYER + dedent(others))
    assert layers_in("all.py") == ["all.py:Layer", "all.py:Heads", "all.py:Adapted"]
    write("none.py", "class Gcn: ...")
    with pytest.raises(InputError, match=r"name one, as in none\.py:Gcn"):
        layers_in("none.py")


def test_a_spec_may_have_colons_and_brackets_on_both_sides():
    assert parse_spec("C:\\a (1)\\b.py:L(m='x:y')") == ("C:\\a (1)\\b.py", "L", "(m='x:y')")
    with pytest.raises(InputError, match="is not a call"):
        check_spec("torch.nn:Linear(3, 4) + f()")


def test_stored_runs_follow_a_notebooks_neighbour():
    notebook("n.ipynb", f"{IMPORTS}from marks import MARK", LAYER + TRAINS)
    for value, runs in (1, 1), (1, 1), (2, 2):
        write("marks.py", f"MARK = {value}")
        assert first_run(study("n.ipynb:Layer")).status == "ok"
        assert stored_runs() == runs


@pytest.mark.parametrize("where", ["repo/pkg/models/gat.py", "pkg"])
def test_the_files_sent_to_a_cluster_are_enough(where, monkeypatch):
    write_package()
    sent, remember = {}, Sources.__init__
    monkeypatch.setattr(sys, "path", [*sys.path, os.path.abspath("repo")])

    def watching(sources, loaded):
        remember(sources, loaded)
        sent.update(sources.to_send())

    monkeypatch.setattr(Sources, "__init__", watching)
    study(f"{where}:Layer")
    for name, content in sent.items():
        write(f"copy/{name}", content.decode())
    Path("repo").rename("gone")
    assert mark(f"{where}:Layer", os.path.abspath("copy")) == 5


def test_an_objects_spec_depends_on_its_code_and_not_on_the_session():
    def specs(top):
        program = f"{top}{IMPORTS}MARK = {{'a', 'b', 'c', 5}}\n{LAYER}" + dedent("""
            import torch
            from harness.adapters.objects import spec_of
            torch.manual_seed(0)
            print(spec_of(Layer), spec_of(Layer(3, 2)))
            Layer.forward = lambda self, x, adj: x
            print(spec_of(Layer))
        """)
        write("main.py", program)
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": str(len(top))}
        done = subprocess.run([sys.executable, "main.py"], env=environment, capture_output=True)
        return done.stdout.decode().split()

    first = specs("")
    assert first == specs("# moved down\n") and len(set(first)) == 3
    assert [object_name(spec) for spec in first] == ["Layer"] * 3
    assert mark(first[0]) == mark(first[1]) == {"a", "b", "c", 5}
    assert spec_of(torch.nn.Linear) == "torch.nn.modules.linear:Linear"
