"""What a module sends along an edge, and does with the sum.

With all weights zero but one group, attention is uniform. A node with no features of its own then
shows the group, if it is the projection, through nothing but the merge and the activation.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor

from harness.adapters.calling.edge_habits import EdgeHabits
from harness.agreement.blame import LayerError
from harness.agreement.classes.groups import Group
from harness.agreement.classes.places import MOST_PARTS, places
from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import Specimen, Weights
from harness.agreement.classes.understanding.responses import COMPLETE, NODES, Responses, response
from harness.agreement.frame import Added, Frame
from harness.agreement.matching import near
from harness.training.architecture import Shape

HEAD_COUNT = re.compile(r"(?i)_?(n|nb|num|number)?_?(of_)?(att\w*_)?heads?(_?num)?")
LOOPS = torch.arange(NODES).repeat(2, 1)
RING = torch.stack([LOOPS[0], LOOPS[0].roll(-1)])  # 0>1 1>2 2>3 3>0


def projections(specimen: Specimen, names: list[str]) -> list[Group]:
    """The groups that, alone, bring a node its neighbours' features."""
    found = []
    for name in names:
        weights, x = {name: specimen.random_weights(name)[name].abs()}, specimen.random_x(1).abs()
        if not near(response(specimen, weights, x), response(specimen, weights, x * 0)).all():
            found.append(specimen.groups[name])
    return found


def message_readings(specimen: Specimen, projection: Group) -> Iterator[list[Reading]]:
    """For each number of heads, likeliest first: the readings that fit, with no scores yet."""
    samples = [_samples(specimen, projection, COMPLETE)]
    with suppress(LayerError):  # it is complete for a module that always adds self-loops
        samples.append(_samples(specimen, projection, COMPLETE[:, COMPLETE[0] != COMPLETE[1]]))
    for size, is_merged in _sizes(specimen, projection, samples[0][0].outputs.shape[1]):
        found = (
            list(_fitting(specimen, projection, size, is_merged, *responses))
            for responses in samples
        )
        yield next(filter(None, found), [])


def _samples(specimen: Specimen, projection: Group, edges: Tensor) -> tuple[Responses, Responses]:
    positive, signed = (Responses.of(specimen, projection, edges, signs) for signs in (False, True))
    return positive, signed


def _fitting(
    specimen: Specimen,
    projection: Group,
    size: Shape,
    is_merged: bool,
    positive: Responses,
    signed: Responses,
) -> Iterator[Reading]:
    """Each layout under which the responses are the mean message, merged and activated."""
    orders = [False, True] if 1 not in size[1:] and not is_merged else [False]
    for heads_last, place in product(orders, places(projection, "ihf", size)):
        frame = Frame(size, merge="mean" if is_merged else "concat", heads_last=heads_last)
        for is_reshaped in [False] if size.heads == 1 else [False, True]:
            if not positive.rises_with(frame, place, is_reshaped):
                continue
            if finished := signed.finishing(frame, place, is_reshaped):
                for reading in _with_skip(Reading(specimen, finished, {"weight": place})):
                    yield _with_edges(reading, is_reshaped)
                break


def _sizes(specimen: Specimen, projection: Group, width: int) -> list[tuple[Shape, bool]]:
    """Those that give `width` columns, the likeliest first, with whether the heads are merged."""
    columns = projection.size // specimen.inputs
    stated = _stated_heads(specimen)
    likeliest = stated or len(projection.members)
    sizes = [
        (Shape(specimen.inputs, h, width // h), False)
        for h in range(1, width + 1)
        if width % h == 0
    ]
    for parts in range(1, MOST_PARTS + 1):
        heads, rest = divmod(columns, parts * width)
        if heads > 1 and not rest:
            sizes.append((Shape(specimen.inputs, heads, width), True))

    def is_plausible(size: Shape) -> bool:
        """A softmax for each feature, or one for all heads, is a fault and not another size."""
        if size.heads == likeliest:
            return True
        return size.features > 1 if size.heads > 1 else not stated or width % stated != 0

    plausible = [each for each in sizes if is_plausible(each[0])]
    return sorted(plausible, key=lambda each: each[0].heads != likeliest)


def _stated_heads(specimen: Specimen) -> int | None:
    """How many heads it was asked for, or says that it has."""
    if "heads" in specimen.module_class.takes:
        return specimen.asked.heads
    attributes = (item for part in specimen.module.modules() for item in vars(part).items())
    numbers = (value for name, value in attributes if HEAD_COUNT.fullmatch(name))
    return next((number for number in numbers if type(number) is int and number > 0), None)


def _with_skip(reading: Reading) -> list[Reading]:
    """With no weights at all, only an identity residual is left. Empty if something else is."""
    size, x = reading.size, reading.specimen.random_x(NODES) * 3
    actual = reading.frame.by_head(reading.specimen.run({}, x, COMPLETE))
    can_skip = size.inputs in (size.features, size.heads * size.features)
    for skip, heads_last in product(["", *Added._fields] if can_skip else [""], [False, True]):
        frame = replace(reading.frame, skip=skip, skip_heads_last=heads_last)
        if near(actual, frame.finish(torch.zeros(NODES, *size[1:]), x)).all():
            return [replace(reading, frame=frame)]
    return []


def _with_edges(reading: Reading, is_reshaped: bool) -> Reading:
    """Which way its messages go, and whether it adds self-loops."""
    specimen, x = reading.specimen, torch.zeros(NODES, reading.size.inputs)
    x[0] = 1 / len(x[0])
    weights: Weights = {}
    reading.places["weight"].write(weights, torch.rand(reading.size) + 0.5, reading.size)

    def reached(edges: Tensor) -> list[bool]:
        """The nodes that get the first one's message."""
        outputs = [reading.frame.by_head(specimen.run(v, x, edges)) for v in (weights, {})]
        changed = ~near(*outputs)
        if is_reshaped and reading.frame.merge == "concat":
            changed = changed.reshape(reading.size.heads, NODES, -1).transpose(0, 1)
        return changed.flatten(1).any(1).tolist()

    _, following, _, preceding = reached(torch.cat([RING, LOOPS], 1))
    try:
        itself, _, opposite, _ = reached(torch.cat([RING, RING.flip(0)], 1))
    except LayerError:
        itself = opposite = False
    habits = EdgeHabits(
        reverses=preceding and not following, adds_self_loops=itself and not opposite
    )
    return replace(reading, edge_habits=habits)
