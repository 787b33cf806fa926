"""How a command declares its arguments and the flags that only the command line has."""

from pathlib import Path
from typing import Annotated

from acdc_score.core.text import Word
from acdc_score.errors import UsageError
from acdc_score.structs import Struct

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


class Flag(Struct, frozen=True):
    """The annotation of a command's parameter. One without names is an argument."""

    panel: str  # of the help
    names: str
    metavar: str | None
    help: str


def paths(metavar: str, text: str) -> Flag:
    return Flag("Arguments", "", metavar, text)


def output(metavar: str, text: str) -> Flag:
    return Flag("Options", "-o --out", metavar, text)


_ON_FORMATS = "table (default), json, flat, markdown, latex or html."
_ON_REFERENCE = "The reference, in place of the last path."
OutputFormat = Annotated[Format, Flag("Print the tables", "--format", "FORMAT", _ON_FORMATS)]
VerdictFormat = Annotated[CheckFormat, Flag("Options", "--format", "FORMAT", "table (default) or json.")]
ReferencePath = Annotated[str | None, Flag("Choose the cases", "-r --reference", "PATH", _ON_REFERENCE)]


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
