"""`acdc-score host`. All that it prints is public, unless the platform keeps its log private."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from acdc_score.cli import flags
from acdc_score.errors import AcdcScoreError, UsageError
from acdc_score.hosting.platforms import PLATFORMS
from acdc_score.options.parsing import Options


class Discreet(TyperCommand):
    """The usual message for a wrong argument quotes it, and it may be the reference's path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        has_private_log = any(PLATFORMS[word].has_private_log for word in args[:1] if word in PLATFORMS)
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:
            raise
        except Exception as error:
            cause = f"{error}\n" if has_private_log else ""
            raise UsageError(
                f"{cause}The organiser's command has a wrong argument. See acdc-score host --help."
            ) from None


def host(
    parse: Callable[[], Options],
    platform: Annotated[str, flags.paths("PLATFORM", f"{', '.join(PLATFORMS)}.")],
    submission: Annotated[
        Path | None, flags.flag("Options", "--input", "DIR", "The submission. Default: the platform's.")
    ] = None,
    reference: Annotated[
        Path | None,
        flags.flag("Options", "-r --reference", "PATH", "The hidden labels. Default: the platform's."),
    ] = None,
    out: Annotated[Path | None, flags.output("DIR", "The public folder. Default: the platform's.")] = None,
    private: Annotated[
        Path | None, flags.flag("Options", "--private", "DIR", "Where the full results go.")
    ] = None,
    public_clinical: Annotated[
        bool,
        flags.flag(
            "Options",
            "--public-clinical",
            None,
            "Publish the clinical figures too. They can reveal a patient's volumes.",
        ),
    ] = False,
) -> None:
    """Be a challenge's scoring program: score one submission, and reveal nothing of the reference."""
    from acdc_score.cli.delivery import conclude, show_findings
    from acdc_score.cli.streams import width, write, write_lines
    from acdc_score.hosting.job import (
        Folders,
        OrganiserFault,
        host_submission,
        public_exhibits_of,
        what_to_fix,
    )
    from acdc_score.report.exhibits import printable
    from acdc_score.report.findings import tally
    from acdc_score.report.render.console import exhibit_lines

    if platform not in PLATFORMS:
        raise UsageError(f"The platform is one of {', '.join(PLATFORMS)}.")
    known = PLATFORMS[platform]
    paths = [
        path for path in (submission or known.input, reference or known.reference, out or known.out) if path
    ]
    if len(paths) < 3:
        raise UsageError(f"host {platform} needs --input, --reference and -o.")
    folders = Folders(Path(paths[0]), Path(paths[1]), Path(paths[2]), private)
    try:
        judgement = host_submission(known, folders, parse, public_clinical)
    except AcdcScoreError as error:
        if known.has_private_log and isinstance(error, OrganiserFault):
            write(sys.stderr, "".join(printable(line) + "\n" for line in error.cause.splitlines()))
        # On one line, however narrow the terminal: a platform may show only the last.
        write(sys.stderr, f"Error: {error}\n")
        raise typer.Exit(2) from None
    write_lines(
        sys.stdout,
        exhibit_lines(public_exhibits_of(judgement), width()),
    )
    # On grand-challenge any text on standard error earns a warning.
    show_findings(sys.stdout if judgement.ok else sys.stderr, judgement.findings)
    if judgement.ok:
        conclude(sys.stdout, True, f"Scored, with {tally(judgement.findings, True)}.")
    write(sys.stderr, printable(what_to_fix(judgement.findings)) + "\n")
    raise typer.Exit(1)
