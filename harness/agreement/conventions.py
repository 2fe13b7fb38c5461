"""What a layer does outside the contract, where libraries differ. Reported, never failed."""

import math
from collections.abc import Callable
from typing import Any

from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.probes import Probe, tiny


def conventions(layer: Callable[..., Any], device: str = "cpu") -> dict[str, str]:
    def reading(probe: Probe, node: int, meanings: dict[float, str]) -> str:
        try:
            value = float(Candidate(layer, device=device).run(probe)["output"][node])
        except LayerError as error:
            return "raises" if error.__cause__ else str(error)
        known = (meaning for number, meaning in meanings.items() if abs(value - number) < 1e-4)
        return "gives NaN" if math.isnan(value) else next(known, f"gives {value:.6g}")

    return {
        "Missing self-loops": reading(
            tiny("", [1, 2], "0>1 1>0"), 0, {2: "none are added", 1.5: "they are added"}
        ),
        "A repeated edge": reading(
            tiny("", [1, 2], "0>0 0>1 0>1 1>1"), 1, {4 / 3: "counts twice", 1.5: "counts once"}
        ),
        "A node with no incoming edge": reading(
            tiny("", [1, 2], "0>1 1>1"),
            0,
            {0: "gives zero", 1: "attends to itself", 1.5: "gives the mean of all nodes"},
        ),
        "Source and target vectors": reading(
            tiny("", [1, 2], "0>0 1>0 0>1 1>1", source=1),
            0,
            {1.731059: "att_source scores the sender", 1.5: "att_source does not score the sender"},
        ),
    }
