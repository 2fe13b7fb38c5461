"""Paths as they are stored and reported: as text, and without the folders above the working one."""

from pathlib import Path

from harness.adapters.specs import is_users, object_name, parse_spec


def shown(impl: str) -> str:
    """What records and reports call a layer."""
    return object_name(impl) or legible(relative_spec(impl))


def relative_spec(impl: str) -> str:
    if not is_users(impl):
        return impl
    where, name, arguments = parse_spec(impl)
    return f"{without_parents(where)}:{name}{arguments}"


def legible(name: str) -> str:
    """A file's name as text: bytes that are not UTF-8 are spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def without_parents(path: str) -> str:
    given = Path(path)
    if not given.is_absolute():
        return path
    return (
        given.relative_to(Path.cwd()).as_posix() if given.is_relative_to(Path.cwd()) else given.name
    )
