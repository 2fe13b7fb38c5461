"""The slopes and divisors that a right module may have in place of the usual ones."""

from dataclasses import replace

from scipy.optimize import minimize_scalar

from harness.agreement.classes.reading import Reading
from harness.agreement.classes.specimen import SLOPE
from harness.agreement.matching import Behaviour, outputs
from harness.agreement.steps import RIGHT

TORCHS_SLOPE = 0.01


def other_constants(reading: Reading, behaviour: Behaviour) -> list[Reading]:
    """The same reading with another slope or, for a dot product, another usual divisor."""
    inputs, heads, features = reading.size
    if reading.operator.has_leaky_relu:
        return [reading.framed(slope=slope) for slope in _other_slopes(reading, behaviour)]
    widths = sorted({1, inputs, heads * features} - {features})
    return [reading.framed(query_scale=(features / each) ** 0.5) for each in widths]


def _other_slopes(reading: Reading, behaviour: Behaviour) -> list[float]:
    """The numbers that the module holds, and the slope that fits it best."""
    probe, actual = behaviour.mild[0], behaviour.on(behaviour.mild[0])
    if actual is None:
        return []

    def error(slope: float) -> float:
        expected = outputs(RIGHT, probe, replace(reading.frame, slope=float(slope)))
        return float((actual - expected).square().sum().nan_to_num(1e30))

    best = minimize_scalar(error, bounds=(0, 1), method="bounded")
    slopes = [
        value
        for part in reading.specimen.module.modules()
        for name, value in vars(part).items()
        if isinstance(value, float) and name != "p" and "drop" not in name
    ]
    if best.fun < 1e-6:
        slopes.append(round(float(best.x), 3))
    # Torch's default is a mistake unless it was asked for, and 0 and 1 make no LeakyReLU.
    slopes = [slope for slope in slopes if TORCHS_SLOPE < slope < 0.99]
    if TORCHS_SLOPE in reading.specimen.module_class.constructor.literals:
        slopes.append(TORCHS_SLOPE)
    return sorted(set(slopes) - {SLOPE})
