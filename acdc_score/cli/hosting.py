"""`acdc-score host`. All that it prints is public, unless the platform keeps its log private."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from acdc_score.cli import flags
from acdc_score.cli.streams import write
from acdc_score.errors import AcdcScoreError, UsageError
from acdc_score.hosting.platforms import PLATFORMS
from acdc_score.options.parsing import Options

_INPUT = flags.Flag("Options", "--input", "DIR", "The submission. Default: the platform's.")
_REFERENCE = flags.Flag("Options", "-r --reference", "PATH", "The hidden labels. Default: the platform's.")
_PRIVATE = flags.Flag("Options", "--private", "DIR", "Where the full results go.")
_ON_CLINICAL = "Publish the clinical figures too. They can reveal a patient's volumes."


def host(
    parse: Callable[[], Options],
    platform: Annotated[str, flags.paths("PLATFORM", f"{', '.join(PLATFORMS)}.")],
    submission: Annotated[Path | None, _INPUT] = None,
    reference: Annotated[Path | None, _REFERENCE] = None,
    out: Annotated[Path | None, flags.output("DIR", "The public folder. Default: the platform's.")] = None,
    private: Annotated[Path | None, _PRIVATE] = None,
    public_clinical: Annotated[bool, flags.Flag("Options", "--public-clinical", None, _ON_CLINICAL)] = False,
) -> None:
    """Be a challenge's scoring program: score one submission, and reveal nothing of the reference."""
    from acdc_score.cli.delivery import conclude, show_exhibits, show_findings
    from acdc_score.hosting import job
    from acdc_score.report.findings import tally
    from acdc_score.report.wording import printable

    if platform not in PLATFORMS:
        raise UsageError(f"The platform is one of {', '.join(PLATFORMS)}.")
    known = PLATFORMS[platform]
    paths = submission or known.input, reference or known.reference, out or known.out
    if not (paths[0] and paths[1] and paths[2]):
        raise UsageError(f"host {platform} needs --input, --reference and -o.")
    folders = job.Folders(Path(paths[0]), Path(paths[1]), Path(paths[2]), private)
    try:
        judgement = job.host_submission(known, folders, parse, public_clinical)
    except AcdcScoreError as error:
        if known.has_private_log and isinstance(error, job.OrganiserFault):
            write(sys.stderr, "".join(printable(line) + "\n" for line in error.cause.splitlines()))
        # On one line, however narrow the terminal: a platform may show only the last.
        write(sys.stderr, f"Error: {error}\n")
        sys.exit(2)
    show_exhibits(job.public_exhibits_of(judgement))
    # On grand-challenge any text on standard error earns a warning.
    show_findings(sys.stdout if judgement.ok else sys.stderr, judgement.findings)
    if judgement.ok:
        conclude(sys.stdout, True, f"Scored, with {tally(judgement.findings, True)}.")
    write(sys.stderr, printable(job.what_to_fix(judgement.findings)) + "\n")
    sys.exit(1)
