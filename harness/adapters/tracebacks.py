"""Finding the user's own line in a stack."""

import linecache
import traceback
from pathlib import Path

from harness.errors import InputError, describe

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class LoadError(InputError, ImportError):
    """A class lacks something. It is an ImportError too, for a file that has a way round that."""


def load_error(what: str, error: BaseException) -> LoadError:
    if isinstance(error, LoadError):
        return error
    if isinstance(error, ModuleNotFoundError) and error.name:
        return LoadError(f"{what} needs {error.name}, which is not installed{users_line(error)}")
    return LoadError(f"{what} cannot be loaded: {describe(error)}{users_line(error)}")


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
