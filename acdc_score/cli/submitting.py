"""The commands that get a run ready to send: check, index and pack."""

import sys
from pathlib import Path
from typing import Annotated

from acdc_score.cli import flags
from acdc_score.cli.streams import progress_bar, write
from acdc_score.core.text import count_of
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options


def check(
    options: Options,
    submission: Annotated[str, flags.paths("SUBMISSION", "A folder or zip.")],
    truth: Annotated[
        str | None, flags.paths("REFERENCE", "Optional: label maps, MRI frames with Info.cfg, or an index.")
    ] = None,
    output_format: flags.VerdictFormat = flags.CheckFormat.TABLE,
    reference: flags.ReferencePath = None,
) -> None:
    """Tell whether a run is fit to submit. It needs no reference labels."""
    from acdc_score.cli.delivery import conclude, show_findings, show_notes
    from acdc_score.commands.check import check_submission
    from acdc_score.report.findings import tally
    from acdc_score.report.render.machine import verdict_json

    if truth is not None and reference is not None:
        raise UsageError(
            "check takes one submission and one reference: give it as the second path or with -r."
        )
    with progress_bar() as progress:
        truth = reference if truth is None else truth
        ok, n_cases, findings, notes = check_submission(submission, truth, options, progress)
    show_notes(notes)
    if output_format == flags.CheckFormat.JSON:
        write(sys.stdout, verdict_json(ok, findings) + "\n")
        sys.exit(0 if ok else 1)
    show_findings(sys.stdout, findings, where_all_are=", which --format json lists")
    verdict = "Fit" if ok else "Not fit"
    conclude(sys.stdout, ok, f"{verdict} to submit: {count_of(n_cases, 'case')}, {tally(findings, ok)}.")


def index(
    options: Options,
    reference: Annotated[str, flags.paths("REFERENCE", "Label maps, or MRI frames with Info.cfg.")],
    out: Annotated[Path, flags.output("FILE.json", "The index to write.")],
) -> None:
    """Save a reference's cases and grids, for check and pack without the data."""
    from acdc_score.cli.delivery import conclude
    from acdc_score.commands.index import write_index

    by_scan = write_index(reference, out, options).headers
    headers = [header for cases in by_scan.values() for header in cases.values()]
    n_without = headers.count(None)
    without = f", {n_without} of them without an image to give their grid" if n_without else ""
    conclude(sys.stderr, True, f"Indexed {count_of(len(headers), 'case')}{without}: {out}")


def pack(
    options: Options,
    paths: Annotated[list[str], flags.paths("SUBMISSION REFERENCE", "The reference may be an index.")],
    out: Annotated[Path, flags.output("OUT", "A new folder, or a new .zip.")],
    reference: flags.ReferencePath = None,
) -> None:
    """Rewrite a run in the challenge's own form."""
    from acdc_score.cli.delivery import conclude, show_findings, show_notes
    from acdc_score.commands.pack import pack_submission
    from acdc_score.report.findings import tally

    runs, truth = flags.runs_and_reference(paths, reference)
    if len(runs) > 1:
        raise UsageError("pack takes one submission and one reference.")
    with progress_bar() as progress:
        ok, n_cases, findings, notes = pack_submission(runs[0], truth, out, options, progress)
    show_findings(sys.stderr, findings)
    show_notes(notes)
    done = f"Packed {count_of(n_cases, 'case')} into {out}" if ok else "Nothing was written"
    conclude(sys.stderr, ok, f"The input has {tally(findings, ok)}. {done}")
