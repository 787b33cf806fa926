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


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first parameter becomes a flag for each option that it takes.

    If that parameter is `parse`, the command gets a function that gives the options, and meets their errors.
    """
    first, *others = inspect.signature(command).parameters.values()
    declared = list(options_taken_by(command.__name__))

    def call(**given: Any) -> None:
        keywords = {option.name: given.pop(option.name) for option in declared}
        parse = partial(parse_options, command.__name__, **keywords)
        command(parse if first.name == "parse" else parse(), **given)

    parameters = [*others, *map(_parameter, declared)]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _parameter(option: Declared) -> inspect.Parameter:
    declared = option.declaration
    described = flag(option.panel, declared.flags or option.flag, declared.metavar, declared.help)
    annotation = cast(Any, Annotated)[declared.typed_as | None, described]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def runs_and_reference(given: list[str], reference: str | None) -> tuple[list[str], str]:
    from acdc_score.pairing.arguments import expanded

    given = [path for argument in given for path in expanded(argument)]
    if reference is not None:
        return given, reference
    if len(given) < 2:
        raise UsageError(
            f"Two paths are needed, a run and then the reference; got only {given[0]!r}. "
            "See acdc-score --help."
        )
    return given[:-1], given[-1]


class NotingRepeats(TyperCommand):
    """An option that takes one value and is given several keeps the last, but not in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(itertools.takewhile(lambda argument: argument != "--", args))
        rest = super().parse_args(ctx, args)
        for option in self.params:
            if (
                option.param_type_name == "option"
                and not option.multiple
                and not getattr(option, "is_flag", False)
            ):
                values = list(_values_of(option.opts, typed))
                if dropped := [value for value in values if value != values[-1]]:
                    from acdc_score.cli.streams import say

                    say(
                        sys.stderr,
                        f"Note: {' or '.join(option.opts)} takes one value, so the last counts: "
                        f"{values[-1]}, not {', '.join(dropped)}.",
                    )
        return rest


def _values_of(flags: Collection[str], arguments: Sequence[str]) -> Iterator[str]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if argument in flags:
            yield following
        elif argument.startswith("--") and argument.partition("=")[0] in flags:
            yield argument.partition("=")[2]
        elif argument[:2] in flags:
            yield argument[2:]
