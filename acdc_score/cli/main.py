"""Which command is meant, and the exit status."""

import sys
from pathlib import Path
from typing import Any, NoReturn

from acdc_score.cli.hosting import host
from acdc_score.cli.scoring import agreement, compare, compat, diagnosis, measure, score
from acdc_score.cli.showing import show
from acdc_score.cli.streams import say
from acdc_score.cli.submitting import check, index, pack
from acdc_score.errors import AcdcScoreError
from acdc_score.options.parsing import parse_options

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
NAMES = [command.__name__ for of_task in COMMANDS.values() for command in of_task]
_OWN_FLAGS = ("-h", "--help", "--version")


def run(arguments: list[str]) -> NoReturn:
    """Runs the command line, and exits with its status."""
    if arguments and arguments[0] not in (*_OWN_FLAGS, *NAMES):
        arguments = ["score", *arguments]
    try:
        _dispatch(arguments)
    except AcdcScoreError as error:
        _stop(str(error))
    except MemoryError:
        _stop("There is not enough memory. Try again with -j 1, or with fewer runs at a time.")
    except OSError as error:
        _stop(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.")
    sys.exit(0)


def _dispatch(arguments: list[str]) -> None:
    """The plain command has nothing to parse, and loading the parser would add a twentieth to its time."""
    flags = [argument for argument in arguments if argument.startswith("-")]
    match arguments:
        case ["score", *paths] if paths and not flags:
            score(parse_options("score"), paths)
        case ["score", *paths, "-o", out] if paths and flags == ["-o"]:
            score(parse_options("score"), paths, Path(out))
        case _:
            from acdc_score.cli.parser import app_for

            meant = [name for name in arguments[:1] if name in NAMES] or NAMES
            app_for(COMMANDS, meant)(arguments, prog_name="acdc-score")


def _stop(message: str) -> NoReturn:
    say(sys.stderr, f"Error: {message}", "red")
    sys.exit(2)
