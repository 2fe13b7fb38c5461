"""What a module computes, in a few lines."""

import torch

from harness.adapters.modules import ModuleClass
from harness.agreement.classes.dropout_sites import Dropouts
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.understanding.extras import Kind
from harness.agreement.classes.understanding.understand import Understanding
from harness.console import plural

MERGES = {"concat": "concatenated", "mean": "averaged", "sum": "summed"}
ROLES = {
    "weight": "projection",
    "weight_target": "target's matrix",
    "weight_key": "source's matrix",
    "att_target": "target's vector",
    "att_source": "source's vector",
}


def usage(module_class: ModuleClass) -> dict[str, str]:
    return {"built as": module_class.built_as, "called as": module_class.called_as}


def describe(understanding: Understanding, dropouts: Dropouts) -> dict[str, str]:
    reading = understanding.reading
    specimen, frame = reading.specimen, reading.frame
    heads = f"{plural(reading.size.heads, 'head')} of {plural(reading.size.features, 'feature')}"
    heads += f", {MERGES[frame.merge]}" if reading.size.heads > 1 else ""
    kinds = [extra.kind for extra in understanding.extras]
    biases = [kind.value for kind in Kind if kind in kinds and kind != Kind.RESIDUAL]
    residual = "learned" if Kind.RESIDUAL in kinds else "identity" if frame.skip else "none"
    sites = [f"{site.on} ({site.rate:g})" for site in dropouts.sites]
    sites += ["random numbers of its own"] if dropouts.draws_by_hand else []
    lines = {
        "model": f"{reading.operator.name}, {heads}{_constant(understanding)}",
        "weights": _weights(reading),
        "biases": "" if understanding.unplaced else ", ".join(biases) or "none",
        "activation": frame.activation,
        "residual": "" if understanding.unplaced else residual,
        "norm": ", ".join(dict.fromkeys(specimen.norms)) or "none",
        "edges": "" if reading.operator.is_quadratic else _edges(reading),
        "dropout": ", ".join(sites) or "none",
        "held at identity": ", ".join(specimen.held),
        "held at zero": ", ".join(understanding.unplaced),
        "no effect": ", ".join(understanding.unused),
    }
    return usage(specimen.module_class) | {topic: words for topic, words in lines.items() if words}


def _constant(understanding: Understanding) -> str:
    """The one that it is seen to have, or an unusual divisor of a dot product."""
    reading, steps = understanding.reading, understanding.steps
    if reading.frame.query_scale != 1:
        return f", scores divided by {reading.size.features**0.5 / reading.frame.query_scale:.3g}"
    if not (steps and reading.operator.has_leaky_relu and "att_source" in reading.places):
        return ""
    slope = -float(steps.relu(torch.tensor(-1.0), reading.frame.slope or 0))
    is_given = "slope" in reading.specimen.module_class.takes
    return f", slope {slope:.3g}" + ("" if is_given else " (fixed)")


def _weights(reading: Reading) -> str:
    roles: dict[str, list[str]] = {}
    for role, place in reading.places.items():
        is_only_vector = role == "att_source" and "att_target" not in reading.places
        roles.setdefault(place.group, []).append("vector" if is_only_vector else ROLES[role])
    return "; ".join(f"{name} is the {' and '.join(parts)}" for name, parts in roles.items())


def _edges(reading: Reading) -> str:
    habits = reading.edge_habits
    if reading.specimen.module_class.is_dense:
        direction = f"{'columns' if habits.reverses else 'rows'} are targets"
    else:
        direction = f"the {'first' if habits.reverses else 'second'} end is the target"
    return f"{direction}; it adds {'self-loops' if habits.adds_self_loops else 'no self-loops'}"
