"""The stages, in order."""

from harness.study.enums import Stage

STAGES = tuple(Stage)
