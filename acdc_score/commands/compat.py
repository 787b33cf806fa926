"""`compat`: the table of the organisers' metrics_acdc.py, with files paired by case and not by position."""

import posixpath
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.core.findings import Finding, Note, in_order, passes
from acdc_score.core.keys import REFERENCE
from acdc_score.core.metrics import DEFAULT_METRICS
from acdc_score.core.table import Row, Table
from acdc_score.errors import UsageError
from acdc_score.formats.sources import holds_files
from acdc_score.measures.cases import CaseScorer
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, existing, open_submissions
from acdc_score.parallel import Progress
from acdc_score.pipeline.examining import Examiner
from acdc_score.pipeline.workplace import Workplace
from acdc_score.results.scores import CaseScores
from acdc_score.store.csv_text import csv_bytes
from acdc_score.store.outputs import write_file


class Compatible(NamedTuple):
    ok: bool
    table: Table[Row]
    findings: list[Finding]
    notes: list[Note]
    written: Path | None  # for two folders


def score_compatibly(
    reference: PathLike, prediction: PathLike, options: Options, progress: Progress | None = None
) -> Compatible:
    """Scores two folders or two files as the challenge's own script did."""
    paths = existing(reference), existing(prediction)
    are_folders = set(map(holds_files, paths))
    if len(are_folders) > 1:
        raise UsageError("compat takes two folders or two files, not one of each.")
    plan = pipeline.discover(open_submissions(paths[1:]), reference, options, needs_labels=True)
    examiner = Examiner(plan.reading, CaseScorer(options.metrics))
    resolution = pipeline.examine(plan, examiner, Workplace(options.work.jobs, progress))
    types = {"Name": "text"} | {
        title: "number"
        for name in plan.dataset.structures
        for title in (f"Dice {name}", f"Volume {name}", f"Err {name}(ml)")
    }
    (run,) = plan.pairings
    references, scored = resolution.cases_of(REFERENCE), resolution.products_of(run)
    table = Table(types, [_row(references[key].path, case.scores) for key, case in scored.items()])
    # Two files need no phases, so nothing that their names leave open is worth a warning.
    idle = () if are_folders == {True} else ("phase-guessed", "frames-renumbered", "unexpected-case")
    findings = in_order(resolution.findings, (*options.reading.ignore, *idle))
    written = _write(table) if are_folders == {True} else None
    notes = resolution.notes + resolution.on_ignored
    return Compatible(passes(findings, options.gates.strict), table, findings, notes, written)


def _row(path: str, scores: CaseScores) -> Row:
    row: list[str | float] = [posixpath.basename(path).partition(".")[0]]
    for numbers in scores.values:
        value = dict(zip(DEFAULT_METRICS, numbers, strict=False))
        row += [value["dice"], value["volume_ml"], value["volume_ml"] - value["reference_volume_ml"]]
    return tuple(row)


def _write(table: Table[Row]) -> Path:
    """Two commands within one second must not overwrite each other, so the later takes the next second."""
    moment = datetime.now()
    while (path := Path(f"results_{moment:%Y%m%d_%H%M%S}.csv")).exists():
        moment += timedelta(seconds=1)
    write_file(path, csv_bytes(table))
    return path
