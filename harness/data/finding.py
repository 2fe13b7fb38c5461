"""Finding a data set by its name in the data folder, which may lie above several."""

from collections.abc import Iterator
from pathlib import Path

from harness.errors import InputError

FOLDERS_DEEP = 3  # as far as PyG's Planetoid/Cora/raw/
MARK_A_FOLDER = ("nodes.csv", "train_graph.json")


def levels(data_dir: Path, pattern: str) -> Iterator[list[Path]]:
    """What matches the pattern in the folder itself, then in its folders, and so on."""
    if not data_dir.is_dir():
        raise InputError(f"the data folder {data_dir} does not exist")
    for depth in range(FOLDERS_DEEP + 1):
        yield sorted(data_dir.glob("*/" * depth + pattern))


def find_graph(name: str, data_dir: Path) -> Path | None:
    """The nearest NAME.npz, NAME.content, NAME/nodes.csv or NAME/train_graph.json."""
    for paths in levels(data_dir, "*"):
        found = [path for path in paths if _plain(name) in _names_of_graph(path)]
        if len(found) > 1:
            raise InputError(f"{name} could be {found[0]} or {found[1]}; give its path")
        if found:
            return found[0]
    return None


def _names_of_graph(path: Path) -> list[str]:
    if path.suffix.lower() in (".npz", ".content"):
        return [_plain(path.stem), _plain(path.name)]
    return [_plain(path.parent.name)] if path.name.lower() in MARK_A_FOLDER else []


def _plain(name: str) -> str:
    """The graph roman-empire is published as roman_empire.npz."""
    return name.lower().replace("_", "-")
