"""What the paper did on a study's data, beyond the figure that the study stores."""

from functools import cache

from harness.study.records import Study
from harness.training.figures import Figure
from harness.training.recipe import Recipe, load_recipe
from harness.training.settings import Settings, per_layer


def has_other_skips(study: Study, settings: Settings) -> bool:
    """Whether other layers have skip connections than in the paper's model. Any kind will do."""
    if not study.paper:
        return False
    return _skipped_layers(settings) != _skipped_layers(_recipe("paper", _data(study)).settings)


def uniform_figure(study: Study) -> Figure | None:
    """Of its control with constant attention."""
    return _recipe("uniform", _data(study)).published if study.paper else None


def _data(study: Study) -> str:
    return study.data.get("known_as") or study.data["name"]


@cache
def _recipe(name: str, data: str) -> Recipe:
    return load_recipe(name, data)


def _skipped_layers(settings: Settings) -> list[int]:
    return [n for n in range(settings.layers) if per_layer(settings.residual, n) != "none"]
