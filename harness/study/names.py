"""What a study may be called."""

import re

from harness.errors import InputError

SHIPPED = "reference-"


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w.+= -]{0,118}[\w+=-])?", name) or name.lower() == "readme.md":
        rule = (
            "use up to 120 letters, digits, spaces and . _ + = -, and start with a letter or digit"
        )
        raise InputError(f"{name!r} cannot name a study: {rule}")
    return name


def is_reference(name: str) -> bool:
    return name.lower().startswith(SHIPPED)


def default_name(*parts: str) -> str:
    name = re.sub(r"[^\w.+=]+", "-", "-".join(parts))[:100]
    name = name.encode()[:200].decode(errors="ignore").strip("-.+=")  # file systems count bytes
    return f"own-{name}" if is_reference(name) else name
