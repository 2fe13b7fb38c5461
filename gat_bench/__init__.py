"""Check, train and time Graph Attention Network layers. `gat_bench.nn` has the drop-in layers.

Each function imports the harness when it is called, so that importing this costs nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.frontend.python import StudyResult

__all__ = ["assert_correct", "check", "run", "table"]


def run(**options: Any) -> StudyResult:
    """Check, train and time layers. Keywords are the options of `gat-bench run`.

    study = gat_bench.run(dataset=data, impl=["fused", MyLayer], set={"max_epochs": 50})
    study.runs  # a DataFrame with the columns of runs.csv
    study.report  # the Path of its README.md

    `dataset` is a name, a path, a PyG `Data`, or a list of `Data`, which is one data set of several
    graphs.
    """
    from harness.frontend.python import study_from_keywords
    from harness.run import RunOptions

    return study_from_keywords(RunOptions, options)


def table(**options: Any) -> StudyResult:
    """Tune and compare methods. Keywords are the options of `gat-bench table`.

    study = gat_bench.table(dataset=["cora", data], method=["gat", MyLayer], trials=20, seeds=5)
    study.runs  # as for `run`, with a column `method`

    Each item of `dataset` is a data set, so one of several graphs is a list within the list.
    """
    from harness.frontend.python import study_from_keywords
    from harness.table import TableOptions

    return study_from_keywords(TableOptions, options)


def check(layer: Any, **options: Any) -> Any:
    """Judge a layer: a class, a function or a name. The result has the fields of `--json`."""
    from harness.check import check_layer

    return check_layer(layer, **options)


def assert_correct(layer: Any, seed: int = 0) -> None:
    """For a test suite: raise AssertionError, with what was found, unless the layer is right."""
    __tracebackhide__ = True
    from harness.check import assert_correct

    assert_correct(layer, seed)
