"""Which known faults, alone or together, give the same outputs as a layer?"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor

from harness.agreement import probes
from harness.agreement.blame import LayerError
from harness.agreement.candidate import Candidate
from harness.agreement.faults import FAULTS, Shows
from harness.agreement.frame import BARE, Frame
from harness.agreement.probes import Probe
from harness.agreement.steps import RIGHT, Steps
from harness.operators import Operator
from harness.operators.operator import MATRICES, VECTORS
from impls.contract import Graph, Layer, Params

MOST_AT_ONCE = 3
TOLERANCE = 1e-3  # faults differ by far more; it is the ladder that judges
LARGEST_EPSILON = 1e-5  # that a softmax's denominator may have
# A class is never told which vector, direction or slope to use, so these cannot be its faults.
CONVENTIONS_OF_CLASSES = {"swapped-vectors", "reversed-edges", "fixed-slope"}
Forms = dict[str, Steps]  # by the fault's name


def together(forms: Iterable[Steps]) -> Steps | None:
    """A layer with all these faults, or None if they rule each other out."""
    steps: Steps | None = RIGHT
    for form in forms:
        steps = steps and steps.then(form)
    return steps


def outputs(steps: Layer, probe: Probe, frame: Frame) -> Tensor:
    """In float32, where overflow shows."""
    if "float32" not in probe.memo:
        given = vars(probe.params)
        tensors: dict = {k: v.float() for k, v in given.items() if isinstance(v, Tensor)}
        probe.memo["float32"] = probe.x.float(), probe.graph, replace(probe.params, **tensors)
    return frame.around(steps)(*probe.memo["float32"])


def score_factors(operator: Operator) -> list[str]:
    """The tensors that scale its scores, and leave its messages alone."""
    return operator.vectors or ["weight_target"]


def near(actual: Tensor, expected: Tensor) -> Tensor:
    size = expected.nan_to_num(0, 0, 0).abs().max().clamp(min=0.1)
    return (actual - expected).abs() <= TOLERANCE * size


@dataclass
class Behaviour:
    """A layer's outputs on probes for one operator, each computed once."""

    candidate: Candidate
    mild: list[Probe]
    _seen: dict[Probe, Tensor | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, layer: Layer, operator: Operator, frame: Frame = BARE, device: str = "cpu"
    ) -> "Behaviour":
        return cls(Candidate(layer, device=device, frame=frame), mild_probes(operator, frame))

    def on(self, probe: Probe) -> Tensor | None:
        """None if it gave no answer."""
        if probe not in self._seen:
            self._seen[probe] = None
            with suppress(LayerError):
                self._seen[probe] = self.candidate.run(probe)["output"].float()
        return self._seen[probe]

    def distance(self, steps: Steps = RIGHT) -> float:
        """How far its first output is from that of `steps`."""
        if (actual := self.on(self.mild[0])) is None:
            return torch.inf
        gaps = actual - outputs(steps, self.mild[0], self.candidate.frame)
        return float(gaps.square().mean().nan_to_num(1e30))

    def gives(self, steps: Steps, probe: Probe) -> bool:
        """Whether it answers as `steps` do, but for what overflow or a lost edge leaves open."""
        actual, frame = self.on(probe), self.candidate.frame
        expected = outputs(steps, probe, frame)
        if actual is not None and near(actual, expected).all():
            return True
        if steps.edges is RIGHT.edges and steps.shift is RIGHT.shift:
            return False  # it loses no edge and cannot overflow, so its values are all there is

        _, targets, _ = steps.edges_of(probe.graph, probe.params)
        edgeless = targets.bincount(minlength=len(probe.x)) == 0
        bounds = [expected]
        if steps.shift is not RIGHT.shift:  # what an underflow leaves depends on the epsilon
            bounds = [
                outputs(replace(steps, epsilon=e), probe, frame) for e in (0, LARGEST_EPSILON)
            ]
        low, high = torch.stack(bounds).aminmax(dim=0)
        if actual is None:  # such as an overflow that trips the layer's own assertion
            return bool(edgeless.any() or not low.isfinite().all())

        same = near(actual, actual.clamp(low, high)) | near(actual, bounds[-1])
        if not low.isfinite().all() and not actual.isfinite().all():
            same |= ~actual.isfinite()  # how far an overflow spreads varies
        if edgeless.any():  # libraries give a node with no edge zero, NaN or the mean of all nodes
            everyone = outputs(_mean_of_all_nodes, probe, frame)
            same |= edgeless[:, None, None] & (actual.isnan() | near(actual, everyone))
        return bool(same.all())

    def is_like(self, steps: Steps) -> bool:
        """On the mild probes, of which it must answer the first."""
        answered = (probe for probe in self.mild if self.on(probe) is not None)
        return self.on(self.mild[0]) is not None and all(self.gives(steps, p) for p in answered)

    def explained_by(self, count: int) -> Forms | None:
        """So many faults that always show, and together give its outputs."""
        choices = self._choices(Shows.ALWAYS, count, {})
        return next((forms for forms, steps in choices if self.is_like(steps)), None)

    def explanation(self) -> Forms | None:
        """The fewest such faults."""
        found = map(self.explained_by, range(MOST_AT_ONCE + 1))
        return next((forms for forms in found if forms is not None), None)

    def explained_at_extremes(self, known: Forms, extremes: list[Probe]) -> Forms:
        """The known faults, with the fewest more that give its outputs there, if any do."""
        for count in range(MOST_AT_ONCE):
            for forms, steps in self._choices(Shows.AT_EXTREMES, count, known):
                if all(self.gives(steps, probe) for probe in extremes):
                    return forms
        return known

    def _choices(self, shows: Shows, count: int, known: Forms) -> Iterator[tuple[Forms, Steps]]:
        excused = CONVENTIONS_OF_CLASSES if self.candidate.frame.is_of_class else set()
        possible = [
            name
            for name, fault in FAULTS.items()
            if fault.shows == shows
            and fault.needs in ("", self.mild[0].params.attention)
            and name not in excused
        ]
        ways = None if count < MOST_AT_ONCE else 1  # or the search would take too long
        for names in combinations(possible, count):
            for chosen in product(*(FAULTS[name].forms[:ways] for name in names)):
                forms = known | dict(zip(names, chosen, strict=True))
                if steps := together(forms.values()):
                    yield forms, steps


def mild_probes(operator: Operator, frame: Frame) -> list[Probe]:
    """Small graphs, on which a fault's outputs do not depend on how it is written."""
    rng = np.random.default_rng(0)
    kinds = {"directed": 0.2, "undirected": 0.6, "complete": 0.35}
    return [
        _with_largest_score(_drawn(rng, kind, 6, slope, operator, frame), 5, frame)
        for kind, slope in kinds.items()
    ]


def extreme_probes(operator: Operator, frame: Frame) -> list[Probe]:
    """Isolated nodes, and large scores of either sign on graphs where every pair is an edge."""
    rng = np.random.default_rng(1)
    found = [_with_largest_score(_drawn(rng, "isolated", 6, 0.2, operator, frame), 5, frame)]
    for largest in (30, 3000):
        probe = _drawn(rng, "complete", 4, 0.2, operator, frame)
        given = {name: getattr(probe.params, name) for name in (*MATRICES, *VECTORS)}
        sizes = {name: value.abs() for name, value in given.items() if value is not None}
        positive = replace(probe.changed(**sizes), x=probe.x.abs())
        flipped = {name: -sizes[name] for name in score_factors(operator)}
        negative = frame.fit(positive.changed(**flipped))
        found += [_with_largest_score(each, largest, frame) for each in (probe, positive, negative)]
    return found


def _drawn(
    rng: np.random.Generator, kind: str, nodes: int, slope: float, operator: Operator, frame: Frame
) -> Probe:
    sizes = frame.size or (4, 3, 3)
    probe = probes.drawn(rng, f"a small {kind} graph", kind, nodes, *sizes, slope=slope)
    return frame.fit(probes.for_operator(rng, probe, operator))


def _with_largest_score(probe: Probe, largest: float, frame: Frame) -> Probe:
    """Only its scores grow, where that is possible: large messages would saturate a tanh."""
    source, target = torch.ones(len(probe.x), len(probe.x)).nonzero().T  # a dense layer sees all
    z = torch.einsum("ni,ihf->nhf", probe.x, probe.params.weight)
    factor = largest / float(RIGHT.scores(probe.x, z, source, target, probe.params).abs().max())
    if not probe.operator.vectors and frame.ties:
        return replace(probe, x=probes.exact(probe.x * factor**0.5))
    names = score_factors(probe.operator)
    return probe.changed(**{k: probes.exact(getattr(probe.params, k) * factor) for k in names})


def _mean_of_all_nodes(x: Tensor, graph: Graph, params: Params) -> Tensor:
    return torch.einsum("i,ihf->hf", x.mean(0), params.weight).expand(len(x), -1, -1)
