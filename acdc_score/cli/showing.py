"""`acdc-score show`."""

import sys
from pathlib import Path
from typing import Annotated

from acdc_score.cli import flags
from acdc_score.cli.streams import progress_bar
from acdc_score.core.text import first_few
from acdc_score.options.parsing import Options

_ON_CASES = "A patient, a case, a frame, or the first run's best, median or worst (default). Repeatable."
_ON_SLICES = "Only these: base, middle, apex or numbers from 0."
_ON_PLAIN = "A figure for a paper: one page, with no diagnostic mark."


def show(
    options: Options,
    paths: Annotated[
        list[str], flags.paths("SUBMISSION... REFERENCE", "Folders or zips. NAME=PATH names a run.")
    ],
    out: Annotated[Path, flags.output("FILE", "The picture to write: .png, .pdf, .svg, or .gif for a cine.")],
    cases: Annotated[list[str] | None, flags.Flag("Choose the cases", "--case", "NAME", _ON_CASES)] = None,
    slices: Annotated[
        list[str] | None, flags.Flag("Choose the cases", "--slices", "SLICE,...", _ON_SLICES)
    ] = None,
    plain: Annotated[bool, flags.Flag("Options", "--plain", None, _ON_PLAIN)] = False,
    reference: flags.ReferencePath = None,
) -> None:
    """Draw every slice of a case: the reference and each run side by side."""
    from acdc_score.cli.delivery import conclude, show_findings, show_notes
    from acdc_score.commands.show import show_cases
    from acdc_score.pairing.arguments import expanded
    from acdc_score.report.findings import tally
    from acdc_score.report.slice_choice import SliceChoice

    choice = SliceChoice.of(slices or [], plain)
    is_alone = bool(cases) and reference is None and len(paths) == 1 == len(expanded(paths[0]))
    runs, truth = (expanded(paths[0]), None) if is_alone else flags.runs_and_reference(paths, reference)
    with progress_bar() as progress:
        ok, pictures, findings, notes = show_cases(
            runs,
            truth,
            cases or [],
            out,
            options,
            choice,
            progress,
            reference_is_stated=reference is not None,
        )
    show_findings(sys.stderr, findings, names_runs=len(runs) > 1)
    show_notes(notes)
    titles = first_few(picture.title for picture in pictures)
    if out.suffix.lower() == ".gif":
        titles = f"the {len(pictures)} frames of {pictures[0].patient}"
    conclude(sys.stderr, ok, f"Drew {titles}, with {tally(findings, ok)}: {out}")
