"""The user's cache of published data."""

from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from harness.errors import InputError


class UnavailableError(InputError):
    """The files are nowhere to be had."""


def cache_folder(name: str) -> Path:
    return user_cache_path("gat-bench") / name


def fill(
    folder: Path, url: str, checks: dict[str, Callable[[bytes], bool]], patience: float
) -> None:
    """Download each file that `checks` names, and keep it if its check passes."""
    from harness.data.built_in import download  # slow to import, and seldom needed

    try:
        download.fetch(url, checks, folder, patience)
    except download.DownloadError as error:
        raise UnavailableError(str(error)) from None
