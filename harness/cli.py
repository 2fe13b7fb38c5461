"""The command line: options from a model, and exit statuses. It imports nothing heavy."""

import inspect
import os
import signal
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any, NoReturn, TypeVar

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand, TyperOption
from typer.models import OptionInfo

from harness.errors import HarnessError, InputError
from harness.frontend import options

T = TypeVar("T")
Command = Callable[..., int | None]  # typer reads its signature; it returns the exit status
HELP = {"help_option_names": ["-h", "--help"]}


def _callback(rule: Callable[[T], T]) -> Callable[[T], T]:
    """One of the options' rules, for a command that is a plain function."""

    def apply(value: T) -> T:
        try:
            return rule(value)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return apply


positive = _callback(options.positive)
Device = Annotated[
    str,
    typer.Option(
        "--device",
        metavar="DEVICE",
        callback=_callback(options.device_name),
        help="cpu, cuda or cuda:N.",
    ),
]


def command(model: type[options.Options]) -> Command:
    """The command whose options are the fields of `model`, and whose help is its docstring."""

    def from_options(**given: Any) -> int:
        return model.parse(given).execute()

    parameters = [_parameter(name, field) for name, field in model.fields().items()]
    from_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    from_options.__doc__ = model.__doc__
    return from_options


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    (option,) = (mark for mark in field.metadata if isinstance(mark, OptionInfo))
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else field.default,
        annotation=Annotated[field.annotation, option],
    )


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


def main(command: Command) -> None:
    app = _app()
    app.command(cls=_Command, context_settings=HELP)(_guarded(command))
    app()


def main_of_verbs(commands: Mapping[str, Command], about: str) -> None:
    app = _app()
    app.callback(help=about, no_args_is_help=True, context_settings=HELP)(lambda: None)
    for verb, command in commands.items():
        app.command(verb, cls=_Command, short_help=inspect.getdoc(command))(_guarded(command))
    app()


def _app() -> typer.Typer:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _guarded(command: Command) -> Command:
    """It exits with 0 if all is well, 1 if a check or run failed, and 2 if it could not be done."""

    @wraps(command)
    def guarded(**given: Any) -> None:
        try:
            sys.exit(command(**given))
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

    return guarded


def _leave(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
