"""Which command is meant, and the exit status."""

import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

from acdc_score.cli.flags import NotingRepeats, with_options
from acdc_score.cli.hosting import Discreet, host
from acdc_score.cli.scoring import agreement, compare, compat, diagnosis, score
from acdc_score.cli.showing import show
from acdc_score.cli.submitting import check, index, pack
from acdc_score.errors import AcdcScoreError
from acdc_score.version import VERSION

_EXAMPLES: dict[Callable[..., None], str] = {
    score: "acdc-score submission/ reference/ --min dice=0.9",
    show: "acdc-score show submission/ reference/ --case patient120 -o patient120.png",
    check: "acdc-score check submission/ reference.json --strict",
    index: "acdc-score index reference/ -o reference.json",
    pack: "acdc-score pack submission/ reference/ -o submission.zip",
    compare: "acdc-score compare results/monday results/friday -o both",
    diagnosis: "acdc-score diagnosis predictions.csv reference/",
    agreement: "acdc-score agreement reader1/ reader2/ model/",
    host: "acdc-score host folder --input team/ --reference hidden/ -o public/ --private results/team",
    compat: "acdc-score compat reference/ submission/",
}
_OWN_FLAGS = ("-h", "--help", "--version")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"acdc-score {VERSION}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Score cardiac MRI segmentations and diagnoses the way the ACDC challenge does.

    Exit status: 0 done; 1 an error finding or a failed gate; 2 wrong usage or an unusable reference.
    """


def _app(first_argument: str) -> typer.Typer:
    """Building a command's flags takes time, so only the one that is meant is built."""
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(no_args_is_help=True, epilog="Example: acdc-score submission/ reference/")(_top)
    for command in [command for command in _EXAMPLES if command.__name__ == first_argument] or _EXAMPLES:
        app.command(
            cls=Discreet if command is host else NotingRepeats, epilog=f"Example: {_EXAMPLES[command]}"
        )(with_options(command))
    return app


def run(arguments: list[str]) -> NoReturn:
    if arguments and arguments[0] not in (*_OWN_FLAGS, *(command.__name__ for command in _EXAMPLES)):
        arguments = ["score", *arguments]
    try:
        _app(arguments[0] if arguments else "")(arguments, prog_name="acdc-score")
    except AcdcScoreError as error:
        _stop(str(error))
    except MemoryError:
        _stop("There is not enough memory. Try again with -j 1, or with fewer runs at a time.")
    except OSError as error:
        _stop(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.")
    sys.exit(0)


def _stop(message: str) -> NoReturn:
    from acdc_score.cli.streams import say

    say(sys.stderr, f"Error: {message}", "red")
    sys.exit(2)
