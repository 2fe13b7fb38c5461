"""What a report calls an arm: only what tells it from the others."""

from harness.study.enums import Role
from harness.study.records import Arm, Study


def label(study: Study, arm: Arm) -> str:
    if arm.method and study.more_data:
        return f"{arm.method} on {study.datasets[arm.dataset]['name']}"
    if arm.method:
        return arm.method
    recipes = {other.recipe.label for other in study.arms if other.role is Role.main}
    if arm.role is Role.main and len(recipes) == 1:
        return arm.impl
    return f"{recipe_label(study, arm)} on {arm.impl}"


def recipe_label(study: Study, arm: Arm) -> str:
    return arm.recipe.name if common_changes(study) else arm.recipe.label


def common_changes(study: Study) -> list[str]:
    """Those of --set, where several recipes have them. The title gives them, and no row does."""
    first, *others = (arm.recipe for arm in study.arms)
    is_common = all(recipe.changes == first.changes for recipe in others)
    has_several = any(recipe.name != first.name for recipe in others)
    return first.changes if study.kind == "run" and is_common and has_several else []
