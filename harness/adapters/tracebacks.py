"""Errors in a user's code: finding their own line in a stack, and saying what is missing."""

import linecache
import traceback
from pathlib import Path

from harness.errors import InputError, describe, is_external

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class LoadError(InputError, ImportError):
    """A class lacks something. It is an ImportError too, for a file that has a way round that."""


def load_error(what: str, error: BaseException) -> LoadError:
    if isinstance(error, LoadError):
        return error
    if isinstance(error, ModuleNotFoundError) and error.name:
        return LoadError(f"{what} needs {error.name}, which is not installed{users_line(error)}")
    return LoadError(f"{what} cannot be loaded: {describe(error)}{users_line(error)}")


def is_not_the_layers(error: BaseException) -> bool:
    """Whether it is a refusal of ours or trouble of the machine, which no trying may swallow."""
    return isinstance(error, InputError) or is_external(error)


def users_line(error: BaseException) -> str:
    """Where the user's own code last was when `error` arose, as words to append."""
    frames = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return place_in_users_code(frames[::-1])


def place_in_users_code(frames: list[tuple[str, int]]) -> str:
    """As words to append."""
    line = first_users_line(frames)
    return f" ({line})" if line else ""


def first_users_line(frames: list[tuple[str, int]]) -> str:
    """The first of these (file, line) pairs outside libraries, Python and the harness, quoted."""
    harness = Path(__file__).parents[1]
    foreign = Path(traceback.__file__).parent, harness, harness.with_name("impls") / "kernels"
    for file, line in frames:
        path = Path(file)
        generated = path.name.startswith(("torch_geometric.", "impls."))  # PyG's templates
        installed = generated or LIBRARY_FOLDERS & set(path.parts)
        if installed or any(map(path.is_relative_to, foreign)):
            continue
        if text := linecache.getline(file, line).strip():  # it has notebooks' cells too
            return f"{path.name}, line {line}: {text}"
    return ""
