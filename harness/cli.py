"""What the commands share: their options and their exit status. It imports nothing heavy."""

import os
import signal
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand, TyperOption

from harness.errors import HarnessError, InputError


class SplitName(StrEnum):
    public = "public"
    random = "random"


def positive(value: float) -> float:
    if not 0 < value <= 1e6:
        raise typer.BadParameter("it must be above 0 and at most 1,000,000")
    return value


def _device(value: str) -> str:
    kind, colon, number = value.lower().partition(":")
    if value.lower() != "cpu" and not (kind == "cuda" and (number.isdigit() or not colon)):
        raise typer.BadParameter("use cpu, cuda or cuda:N")
    return value.lower()


Seeds = Annotated[int, Option(min=1, max=100_000, metavar="N", help="Train seeds 0 to N - 1.")]
Data = Annotated[
    str, Option(metavar="NAME|PATH", help="cora, citeseer, pubmed, or your own graph.")
]
Split = Annotated[
    SplitName | None,
    Option(
        case_sensitive=False,
        help="By default the data's own split, or random ones if there is none.",
    ),
]
Directed = Annotated[
    bool, Option("--directed", help="Keep the direction of your own graph's edges.")
]
DataDir = Annotated[
    Path | None,
    Option(
        envvar="GAT_BENCH_DATA",
        metavar="DIR",
        help="The Planetoid files: a flat folder or a PyG root.",
    ),
]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a recipe key. Repeatable.")
]
Name = Annotated[
    str | None,
    Option("--name", metavar="NAME", help="The study's folder in results/ and reports/."),
]
Jobs = Annotated[
    int | None,
    Option(
        min=1,
        max=1024,
        metavar="N",
        help="Worker processes. By default, as many as cores and memory allow.",
    ),
]
Device = Annotated[
    str, Option("--device", metavar="DEVICE", callback=_device, help="cpu, cuda or cuda:N.")
]
Timeout = Annotated[
    float, Option(metavar="SECONDS", callback=positive, help="Give up on a run after this long.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work to this Dask scheduler.")
]
Retime = Annotated[
    bool, Option("--retime", help="Measure timing again, and keep the stored training runs.")
]
TIMEOUT = 4 * 3600


class _Command(TyperCommand):
    """Refuses two values for an option that takes one, where typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        valued = [p for p in self.params if isinstance(p, TyperOption) and not p.is_flag]
        options = {name: option for option in valued for name in option.opts}
        words = iter(args.copy())
        rest = super().parse_args(ctx, args)
        first: dict[str, str] = {}
        for word in words:
            name, equals, value = word.partition("=")
            if name not in options:
                continue
            value = value if equals else next(words, "")
            if not options[name].multiple and first.setdefault(name, value) != value:
                ctx.fail(f"{name} takes one value, but is given {first[name]!r} and {value!r}")
        return rest


def main(command: Callable[..., int | None]) -> None:
    """Exit with 0 if all is well, 1 if a check or run failed, and 2 if it could not be done."""

    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            sys.exit(command(**options))
        except (InputError, HarnessError) as error:
            _leave(2, f"Error: {error}")
        except MemoryError:
            _leave(2, "Error: there is not enough memory. What was stored before is intact.")
        except KeyboardInterrupt:
            _leave(130, "Stopped. Finished runs are stored; the same command goes on from there.")
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # whoever was reading has had enough
            sys.exit(1)
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            unreadable = isinstance(
                error, PermissionError | NotADirectoryError | IsADirectoryError | FileExistsError
            )
            _leave(
                2 if unreadable else 1,
                f"Error: {error.strerror or error}{place}. What was stored before is intact.",
            )

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(cls=_Command, context_settings={"help_option_names": ["-h", "--help"]})(guarded)
    app()


def _leave(status: int, message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
