"""Turns the declared options into a command's flags, and holds those that only the command line has."""

import inspect
import itertools
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand

from acdc_score.core.text import Word
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Declared, options_taken_by, parse_options

DEFAULT_RESULTS = Path("acdc-results")


class Format(Word):
    TABLE = "table"
    JSON = "json"
    FLAT = "flat"
    MARKDOWN = "markdown"
    LATEX = "latex"
    HTML = "html"


class CheckFormat(Word):
    TABLE = "table"
    JSON = "json"


def flag(panel: str, names: str, metavar: str | None, text: str) -> Any:
    return typer.Option(*names.split(), metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def paths(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, show_default=False)


def output(metavar: str, text: str) -> Any:
    return flag("Options", "-o --out", metavar, text)


OutputFormat = Annotated[
    Format,
    flag("Print the tables", "--format", "FORMAT", "table (default), json, flat, markdown, latex or html."),
]
VerdictFormat = Annotated[CheckFormat, flag("Options", "--format", "FORMAT", "table (default) or json.")]
ReferencePath = Annotated[
    str | None,
    flag("Choose the cases", "-r --reference", "PATH", "The reference, in place of the last path."),
]


def with_options(command: Callable[..., None], has_flags: bool = True) -> Callable[..., None]:
    """Replaces a command's first parameter with a flag for each option that the command takes.

    The command gets the checked options there. If the parameter is named `parse`, it gets a function that
    checks them, so that it can handle their errors itself. Without `has_flags`, it gets the defaults.
    """
    first, *others = inspect.signature(command).parameters.values()
    declared = list(options_taken_by(command.__name__)) if has_flags else []

    def call(**typed: Any) -> None:
        keywords = {option.name: typed.pop(option.name) for option in declared}
        parse = partial(parse_options, command.__name__, **keywords)
        command(parse if first.name == "parse" else parse(), **typed)

    parameters = [*others, *map(_parameter, declared)]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _parameter(option: Declared) -> inspect.Parameter:
    declared = option.declaration
    described = flag(option.panel, declared.flags or option.flag, declared.metavar, declared.help)
    annotation = cast(Any, Annotated)[option.typed_as | None, described]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def runs_and_reference(arguments: list[str], reference: str | None) -> tuple[list[str], str]:
    """Splits the paths into the runs and the reference, which is the last unless -r names it."""
    from acdc_score.pairing.arguments import expanded

    arguments = [path for argument in arguments for path in expanded(argument)]
    if reference is not None:
        return arguments, reference
    if len(arguments) < 2:
        raise UsageError(
            f"Two paths are needed, a run and then the reference; got only {arguments[0]!r}. "
            "See acdc-score --help."
        )
    return arguments[:-1], arguments[-1]


class NotingRepeats(TyperCommand):
    """Prints a note if an option that takes one value is given several. The last one counts."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(itertools.takewhile(lambda argument: argument != "--", args))
        rest = super().parse_args(ctx, args)
        for option in self.params:
            if option.param_type_name != "option" or option.multiple or getattr(option, "is_flag", False):
                continue
            values = list(_values_of(option.opts, typed))
            if dropped := [value for value in values if value != values[-1]]:
                from acdc_score.cli.streams import say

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
