"""The commands that run a study, as Python functions. Keywords are the commands' options."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from harness.frontend.interpreter import call_in_new_interpreter
from harness.frontend.launch import launch
from harness.frontend.shared_options import StudyOptions


@dataclass(frozen=True, eq=False)
class StudyResult:
    runs: pd.DataFrame = field(repr=False)  # as in runs.csv
    report: Path  # its README.md
    passed: bool  # whether the command would exit with 0


def study_from_keywords(options: type[StudyOptions], keywords: dict[str, Any]) -> StudyResult:
    launched = call_in_new_interpreter(launch, options.parse(keywords).spec())
    report = launched.report.absolute()
    return StudyResult(pd.read_csv(report.with_name("runs.csv")), report, launched.passed)
