"""`acdc-score show`."""

import sys
from pathlib import Path
from typing import Annotated

from acdc_score.cli import flags
from acdc_score.core.text import first_few
from acdc_score.options.parsing import Options

_ON_CASES = "A patient, a case or a frame. Repeatable. Default: the first run's worst."


def show(
    options: Options,
    paths: Annotated[
        list[str], flags.paths("SUBMISSION... REFERENCE", "Folders or zips. NAME=PATH names a run.")
    ],
    out: Annotated[Path, flags.output("FILE", "The picture to write: .png, .pdf, .svg, or .gif for a cine.")],
    cases: Annotated[list[str] | None, flags.flag("Choose the cases", "--case", "NAME", _ON_CASES)] = None,
    reference: flags.ReferencePath = None,
) -> None:
    """Draw every slice of a case: the reference and each run side by side."""
    from acdc_score.cli.delivery import conclude, show_findings, show_notes
    from acdc_score.cli.streams import progress_bar
    from acdc_score.commands.show import show_cases
    from acdc_score.pairing.arguments import expanded
    from acdc_score.report.findings import tally

    is_alone = bool(cases) and reference is None and len(paths) == 1 == len(expanded(paths[0]))
    runs, truth = (expanded(paths[0]), None) if is_alone else flags.runs_and_reference(paths, reference)
    with progress_bar() as progress:
        ok, pictures, findings, notes = show_cases(
            runs, truth, cases or [], out, options, progress, reference_is_stated=reference is not None
        )
    show_findings(sys.stderr, findings, names_runs=len(runs) > 1)
    show_notes(notes)
    titles = first_few(picture.title for picture in pictures)
    if out.suffix.lower() == ".gif":
        titles = f"the {len(pictures)} frames of {pictures[0].patient}"
    conclude(sys.stderr, ok, f"Drew {titles}, with {tally(findings, ok)}: {out}")
