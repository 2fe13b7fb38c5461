"""Which name a command may use. A name stands for one study, in results/ and in reports/."""

from collections.abc import Sequence
from dataclasses import replace

from harness.data.names import built_in_name
from harness.errors import InputError
from harness.frontend.inputs import LoadedData
from harness.reporting.folder import Author, ReportFolder
from harness.study.digests import short_hash
from harness.study.names import default_name
from harness.study.records import Study
from harness.study.spec import Identity
from harness.study.store import Store


def study_name(chosen: str | None, data: Sequence[LoadedData], parts: Sequence[str]) -> str:
    """The name to ask for: the chosen one, or else one made of the data and `parts`."""
    if chosen is None:
        return default_name(*(word for loaded in data for word in _data_words(loaded)), *parts)
    if any(loaded.notice for loaded in data) and (stored := Store(chosen).study()):
        public = {facts["name"] for facts in stored.datasets if facts["split"] == "public"}
        if any(loaded.notice and loaded.dataset.name in public for loaded in data):
            return f"{chosen}-random"  # or it would replace the study of the public split
    return chosen


def _data_words(loaded: LoadedData) -> list[str]:
    dataset = loaded.dataset
    words = [dataset.name]
    if built_in_name(dataset.name) and not dataset.is_built_in:
        words.insert(0, "own")
    if loaded.directed:
        words.append("directed")
    return [*words, dataset.split_name]


def author_of(study: Study | Identity) -> Author:
    return Author(study.kind, study.command, study.subject)


def claim(identity: Identity) -> ReportFolder:
    """The folder for a command's report, if writing there will replace nothing of another's.

    A name that the user did not choose gains a digest where it is taken.
    """
    author, chosen = author_of(identity), identity.name_is_chosen
    name = identity.name if chosen else _default(identity.name, author)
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
        return plain if study.subject == author.subject else marked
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
