"""What workers do. Each job takes its worker's `Shared`, and imports torch only when it runs."""

from harness.study.jobs.checking import agree, check_invariants, conventions
from harness.study.jobs.inspecting import Inspection, check_device, inspect, rehearse
from harness.study.jobs.pacing import pace, race
from harness.study.jobs.shared import Call, Shared, owner
from harness.study.jobs.timing import peak_memory, time_cases
from harness.study.jobs.training import attention, compile_for_agreement, fit, train

__all__ = [
    "Call",
    "Inspection",
    "Shared",
    "agree",
    "attention",
    "check_device",
    "check_invariants",
    "compile_for_agreement",
    "conventions",
    "fit",
    "inspect",
    "owner",
    "pace",
    "peak_memory",
    "race",
    "rehearse",
    "time_cases",
    "train",
]
