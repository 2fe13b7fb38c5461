"""Which name a command may use. A name stands for one study, in results/ and in reports/."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from harness.errors import InputError
from harness.reporting.folder import Author, ReportFolder
from harness.study.digests import short_hash
from harness.study.records import Study
from harness.study.store import Store
from harness.training.recipe import Recipe, built_in

ASKED_FOR = ("main", "recipe", "against")  # the roles of the recipes that a command line names


def author(kind: str, command: str, fingerprint: str, recipes: Iterable[Recipe]) -> Author:
    """Layers, seeds and stages are not part of the subject: they vary within a study."""
    files = {
        os.path.normpath(value)
        for option, value in pairwise(shlex.split(command))
        if option in ("--recipe", "--against") and value.lower() not in built_in()
    }
    labels = {recipe.label for recipe in recipes}
    return Author(kind, command, short_hash([kind, fingerprint, sorted(labels), sorted(files)]))


def author_of(study: Study) -> Author:
    recipes = [arm.recipe for arm in study.arms if arm.role in ASKED_FOR]
    return author(study.kind, study.command, study.data["fingerprint"], recipes)


def claim(name: str, author: Author, chosen: bool) -> ReportFolder:
    """The folder for a command's report, if writing there will replace nothing of another's.

    A name that the user did not choose gains a digest where it is taken.
    """
    if not chosen:
        name = _default(name, author)
    if obstacle := _obstacle(name, author, chosen):
        raise InputError(f"{obstacle}, or choose another --name")
    return _folder(name, author, chosen)


def folder_for(store: Store, study: Study) -> ReportFolder:
    """The folder for the report of a stored study, which may lie under another directory."""
    here = Store(store.name)
    if store.folder.resolve() == here.folder.resolve():
        return ReportFolder(store.name, author_of(study), holds_name=True)
    if here.exists:
        raise InputError(
            f"reports/{store.name} belongs to {here.folder}; "
            f"run this command in {store.folder.parent.parent} instead"
        )
    source = short_hash([str(store.folder.resolve())])
    return ReportFolder(store.name, replace(author_of(study), source=source), holds_name=False)


def _default(plain: str, author: Author) -> str:
    marked = f"{plain}-{author.subject[:8]}"
    if Store(marked).exists or _folder(marked, author, chosen=False).path.exists():
        return marked
    if study := Store(plain).study():
        return plain if author_of(study).subject == author.subject else marked
    return marked if _obstacle(plain, author, chosen=False) else plain


def _folder(name: str, author: Author, chosen: bool) -> ReportFolder:
    # attention stores no results, so all that it has to show for its name is the user's choice.
    holds_name = chosen if author.kind == "attention" else Store(name).exists
    return ReportFolder(name, author, holds_name)


def _obstacle(name: str, author: Author, chosen: bool) -> str:
    store = Store(name)
    if store.is_shipped:
        return f"{name} is a shipped study; delete {store.folder} and reports/{name} to redo it"
    if file := store.foreign_file():
        return f"{file} is not a study's file, or is damaged; move it away"
    if (study := store.study()) and study.kind != author.kind:
        return f"{name} is a study made by {study.kind}; delete {store.folder} and reports/{name}"
    return _folder(name, author, chosen).obstacle()
