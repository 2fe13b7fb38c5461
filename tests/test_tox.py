"""tox.ini, with the real tox, on an environment that needs no network."""

import os
import shutil
import subprocess
import sys

import conftest
import pytest
from conftest import ROOT


def test_one_environment_in_a_path_with_a_space(tmp_path):
    pytest.importorskip("tox")
    folder = tmp_path / "my work"
    folder.mkdir()
    for file in ("tox.ini", "toxfile.py", "constraints.txt"):
        shutil.copy(ROOT / file, folder)
    variables = {"NUMBA_CACHE_DIR": "a", "GLIBC_TUNABLES": "b", "OPENBLAS_THREAD_TIMEOUT": "7"}
    show = f"import os; print(*map(os.environ.get, {list(variables)}))"
    outside = {name: value for name, value in os.environ.items() if not name.startswith("TOX_")}

    def tox(name):
        light = ["-x", "testenv.package=skip", "-x", "testenv.deps=pip"]
        command = ["-x", f'testenv:{name}.commands=python -c "{show}"']
        done = subprocess.run(
            [sys.executable, "-m", "tox", "-e", name, *light, *command],
            cwd=folder,
            env=outside | variables | {"PIP_NO_INDEX": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "a b 7" in tox("bench").splitlines()
    assert "pip install" not in tox("check")
    (folder / "constraints.txt").write_text("rich==14.0.0\n")
    assert "recreate env because changed constraint" in tox("check")
    assert (folder / ".tox/shared/pyvenv.cfg").is_file()


@pytest.mark.parametrize("impl", ["dgl", ("fused", "dgl")])
def test_a_test_of_dgl_skips_on_a_python_without_it(impl, request, monkeypatch):
    monkeypatch.setattr(conftest, "HAS_DGL", False)
    with pytest.raises(pytest.skip.Exception, match="DGL is not installed"):
        conftest.pytest_runtest_setup(request.node)
