"""Finding the user's own line in a stack."""

import linecache
import traceback
from pathlib import Path

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def users_line(error: BaseException) -> str:
    """Where the user's own code last was when `error` arose, as words to append."""
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return place_in_users_code(frames[::-1])


def place_in_users_code(frames: list[tuple[str, int]]) -> str:
    """The first of these (file, line) pairs outside libraries, Python and the harness."""
    harness = Path(__file__).parents[1]
    foreign = Path(traceback.__file__).parent, harness, harness.with_name("impls") / "kernels"
    for file, line in frames:
        path = Path(file)
        generated = path.name.startswith(("torch_geometric.", "impls."))  # PyG's templates
        installed = generated or LIBRARY_FOLDERS & set(path.parts)
        if installed or any(map(path.is_relative_to, foreign)):
            continue
        if text := linecache.getline(file, line).strip():  # it has notebooks' cells too
            return f" ({path.name}, line {line}: {text})"
    return ""
