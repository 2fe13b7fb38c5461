"""Which attention a function computes. It need not say, and need not compute GAT too."""

from typing import NamedTuple

from harness.adapters.implementation import Implementation
from harness.agreement.frame import BARE, Frame
from harness.agreement.matching import MOST_AT_ONCE, Behaviour
from harness.operators import GAT, OPERATORS, Operator


class Model(NamedTuple):
    operator: Operator
    frame: Frame = BARE


ONE_MATRIX = Frame(ties={"weight_target": "weight"})
MODELS = [
    Model(GAT),
    Model(OPERATORS["v2"]),
    Model(OPERATORS["v2"], ONE_MATRIX),
    Model(OPERATORS["global"]),
    Model(OPERATORS["dot"]),
]


def model_of(impl: Implementation, device: str) -> Model:
    """The one that gives its outputs with the fewest faults, or else the nearest."""
    seen = [(m, Behaviour.of(impl.layer, m.operator, m.frame, device)) for m in MODELS]
    as_gat = seen[0][1]
    if as_gat.explained_by(0) is not None:
        return MODELS[0]
    if as_gat.on(as_gat.mild[0]) is not None:
        # What it computes when asked for GAT decides, or a broken GAT would hide behind a variant.
        seen = [seen[0], *(each for each in seen[1:] if _ignores_the_request(each[1]))]
    for count in range(MOST_AT_ONCE):
        for model, behaviour in seen:
            if behaviour.explained_by(count) is not None:
                return model
    nearest, behaviour = min(seen, key=lambda each: each[1].distance())
    # One that answers as GAT is judged as GAT, unless a variant is far nearer.
    return nearest if behaviour.distance() < as_gat.distance() / 10 else MODELS[0]


def _ignores_the_request(behaviour: Behaviour) -> bool:
    probe = behaviour.mild[0]
    asked_for_gat = probe.changed(attention=GAT.attention)
    first, second = behaviour.on(probe), behaviour.on(asked_for_gat)
    return first is not None and second is not None and first.allclose(second, atol=1e-4)
