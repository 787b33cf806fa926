"""Reads every command line but the plain one, and prints the help. It alone loads typer."""

import inspect
import itertools
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, cast, get_args

import typer
from typer.core import TyperCommand

from acdc_score.cli.flags import Flag
from acdc_score.cli.streams import say
from acdc_score.errors import UsageError
from acdc_score.hosting.platforms import PLATFORMS
from acdc_score.options.parsing import options_taken_by, parse_options
from acdc_score.version import VERSION


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"acdc-score {VERSION}")
        raise typer.Exit


_VERSION_FLAG = typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")


def _top(version: Annotated[bool, _VERSION_FLAG] = False) -> None:
    """Score cardiac MRI segmentations and diagnoses the way the ACDC challenge does.

    Exit status: 0 done; 1 an error finding or a failed gate; 2 wrong usage or an unusable reference.
    """


def app_for(commands: Mapping[str, Mapping[Any, str]], meant: Collection[str]) -> typer.Typer:
    """The command line. Building flags takes time, so only the commands that may be `meant` are built."""
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, context_settings=settings)
    app.callback(no_args_is_help=True, epilog="Example: acdc-score submission/ reference/")(_top)
    for task, of_task in commands.items():
        for command in (command for command in of_task if command.__name__ in meant):
            kind = _Discreet if command.__name__ == "host" else _NotingRepeats
            epilog = f"Example: acdc-score {command.__name__} {of_task[command]}"
            app.command(cls=kind, epilog=epilog, rich_help_panel=task)(_with_options(command))
    return app


def _with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's first parameter with a flag for each option that the command takes.

    The command gets the checked options there. If the parameter is named `parse`, it gets a function that
    checks them, so that it can handle their errors itself.
    """
    first, *others = inspect.signature(command).parameters.values()
    declared = list(options_taken_by(command.__name__))

    def call(**typed: Any) -> None:
        keywords = {option.name: typed.pop(option.name) for option in declared}
        parse = partial(parse_options, command.__name__, **keywords)
        command(parse if first.name == "parse" else parse(), **typed)

    parameters = [_parameter(each.name, each.default, *get_args(each.annotation)) for each in others]
    for option in declared:
        declaration = option.declaration
        flag = Flag(option.panel, declaration.flags or option.flag, declaration.metavar, declaration.help)
        parameters.append(_parameter(option.name, None, option.typed_as | None, flag))
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _parameter(name: str, default: Any, kind: Any, flag: Flag) -> inspect.Parameter:
    option = partial(typer.Option, *flag.names.split(), readable="--out" not in flag.names)
    make: Any = option if flag.names else typer.Argument
    described = make(metavar=flag.metavar, help=flag.help, rich_help_panel=flag.panel, show_default=False)
    annotation = cast(Any, Annotated)[kind, described]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class _Discreet(TyperCommand):
    """Hides the usual message on a wrong argument of `host`, which could quote the reference's path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_private_log = any(PLATFORMS[word].has_private_log for word in args[:1] if word in PLATFORMS)
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:
            raise
        except Exception as error:
            cause = f"{error}\n" if has_private_log else ""
            message = "The organiser's command has a wrong argument. See acdc-score host --help."
            raise UsageError(cause + message) from None


class _NotingRepeats(TyperCommand):
    """Prints a note if an option that takes one value is given several. The last one counts."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(itertools.takewhile(lambda argument: argument != "--", args))
        rest = super().parse_args(ctx, args)
        for option in self.params:
            if option.param_type_name != "option" or option.multiple or getattr(option, "is_flag", False):
                continue
            values = list(_values_of(option.opts, typed))
            if dropped := [value for value in values if value != values[-1]]:
                rule = f"{' or '.join(option.opts)} takes one value, so the last counts"
                say(sys.stderr, f"Note: {rule}: {values[-1]}, not {', '.join(dropped)}.")
        return rest


def _values_of(flags: Collection[str], arguments: Sequence[str]) -> Iterator[str]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if argument in flags:
            yield following
        elif argument.startswith("--") and argument.partition("=")[0] in flags:
            yield argument.partition("=")[2]
        elif argument[:2] in flags:
            yield argument[2:]
