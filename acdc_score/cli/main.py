"""Which command is meant, and the exit status."""

import sys
from typing import Annotated, Any, NoReturn

import typer

from acdc_score.cli.flags import NotingRepeats, with_options
from acdc_score.cli.hosting import Discreet, host
from acdc_score.cli.scoring import agreement, compare, compat, diagnosis, measure, score
from acdc_score.cli.showing import show
from acdc_score.cli.submitting import check, index, pack
from acdc_score.errors import AcdcScoreError
from acdc_score.version import VERSION

# By task, each with its example.
COMMANDS: dict[str, dict[Any, str]] = {
    "Score and look": {
        score: "submission/ reference/ --min dice=0.9",
        measure: "submission/ --report",
        show: "submission/ reference/ --case patient120 -o patient120.png",
        diagnosis: "predictions.csv reference/",
    },
    "Compare": {
        compare: "results/monday results/friday -o both",
        agreement: "reader1/ reader2/ model/",
    },
    "Enter a challenge": {
        check: "submission/ reference.json --strict",
        pack: "submission/ reference/ -o submission.zip",
        compat: "reference/ submission/",
    },
    "Host a challenge": {
        index: "reference/ -o reference.json",
        host: "folder --input team/ --reference hidden/ -o public/ --private results/team",
    },
}
_NAMES = [command.__name__ for of_task in COMMANDS.values() for command in of_task]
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


def app_for(first_argument: str, has_flags: bool = True) -> typer.Typer:
    """The command line. Building flags takes time, so only those that may be meant are built."""
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(no_args_is_help=True, epilog="Example: acdc-score submission/ reference/")(_top)
    for task, of_task in COMMANDS.items():
        for command, example in of_task.items():
            if first_argument == command.__name__ or first_argument not in _NAMES:
                kind = Discreet if command is host else NotingRepeats
                epilog = f"Example: acdc-score {command.__name__} {example}"
                app.command(cls=kind, epilog=epilog, rich_help_panel=task)(with_options(command, has_flags))
    return app


def run(arguments: list[str]) -> NoReturn:
    """Runs the command line, and exits with its status."""
    if arguments and arguments[0] not in (*_OWN_FLAGS, *_NAMES):
        arguments = ["score", *arguments]
    has_flags = any(argument.startswith("-") and argument != "-o" for argument in arguments)
    try:
        app_for(arguments[0] if arguments else "", has_flags)(arguments, prog_name="acdc-score")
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
