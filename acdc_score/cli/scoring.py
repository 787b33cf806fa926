"""The commands that give tables: score, measure, compare, diagnosis, compat and agreement."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from acdc_score.cli import flags
from acdc_score.cli.streams import progress_bar, say, write
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options
from acdc_score.parallel import needed_afterwards
from acdc_score.version import AGREEMENT, DIAGNOSIS, MEASURE, SCORE

if TYPE_CHECKING:
    from acdc_score.pipeline.workplace import Workplace

_DEFAULT_DIAGNOSIS, _DEFAULT_AGREEMENT = Path("acdc-diagnosis"), Path("acdc-agreement")
_DEFAULT_MEASURES = Path("acdc-measures")
_RUNS = "Folders, archives or files. NAME=PATH names a run, and NAME='GLOB' a method."
_PREDICTIONS = "Text or CSV files, or submissions that hold one; then an ACDC folder or a CSV of labels."
_SAVED = "Results folders. FOLDER/RUN picks one run, and NAME=PATH names one."
_OURS = "cli.delivery", "pipeline.assembling", "pipeline.origins", "summary.summarise"
_FOR_ANY = "filelock", *(f"acdc_score.{name}" for name in _OURS)
_FOR_RESULTS = {
    SCORE: ("numpy.random", *_FOR_ANY),
    MEASURE: ("acdc_score.report.tables.measured", "acdc_score.summary.review", *_FOR_ANY),
}
_FOR_REPORT = (
    "acdc_score.report.page.page",
    "acdc_score.report.page.chapters",
    "matplotlib.backends.backend_svg",
)


def _results_folder(default: Path = flags.DEFAULT_RESULTS) -> flags.Flag:
    return flags.output("DIR", f"Results folder. Default: {default}.")


@contextmanager
def _workplace(options: Options, out: Path, kind: str) -> Iterator["Workplace"]:
    """With a progress bar, and with the work that the results folder keeps."""
    from acdc_score.pipeline.workplace import Workplace
    from acdc_score.store.kept_work import KeptWork
    from acdc_score.store.results import require_writable

    require_writable(out, kind)
    needed_afterwards.extend(_FOR_RESULTS[kind] + _FOR_REPORT * options.analysis.draws)
    with progress_bar() as progress:
        yield Workplace(
            options.work.jobs, progress, kept=KeptWork(out), tell=lambda text: say(sys.stderr, text)
        )


def score(
    options: Options,
    paths: Annotated[list[str], flags.paths("SUBMISSION... REFERENCE", _RUNS)],
    out: Annotated[Path, _results_folder()] = flags.DEFAULT_RESULTS,
    output_format: flags.OutputFormat = flags.Format.TABLE,
    reference: flags.ReferencePath = None,
) -> None:
    """Score one run or many against a reference. This is the default command."""
    from acdc_score.commands.score import score_runs

    runs, truth = flags.runs_and_reference(paths, reference)
    with _workplace(options, out, SCORE) as workplace:
        outcome = score_runs(runs, truth, options, workplace, reference_is_stated=reference is not None)

    from acdc_score.cli.delivery import deliver

    deliver(outcome, options, out, output_format, workplace.kept)


def measure(
    options: Options,
    paths: Annotated[
        list[str], flags.paths("RUN...", "Folders, archives, files or tables. NAME=PATH names a run.")
    ],
    out: Annotated[Path, _results_folder(_DEFAULT_MEASURES)] = _DEFAULT_MEASURES,
    output_format: flags.OutputFormat = flags.Format.TABLE,
) -> None:
    """Measure runs that have no reference, and list the patients to review."""
    from acdc_score.commands.score import measure_runs
    from acdc_score.pairing.arguments import expanded

    with _workplace(options, out, MEASURE) as workplace:
        outcome = measure_runs([path for typed in paths for path in expanded(typed)], options, workplace)

    from acdc_score.cli.delivery import deliver

    deliver(outcome, options, out, output_format, workplace.kept)


def compare(
    options: Options,
    paths: Annotated[list[str], flags.paths("RESULTS...", _SAVED)],
    out: Annotated[Path | None, _results_folder()] = None,
    output_format: flags.OutputFormat = flags.Format.TABLE,
) -> None:
    """Rank saved scores, follow results of measure over time, or join shards."""
    from acdc_score.cli.delivery import deliver
    from acdc_score.commands.compare import are_measures, compare_results, is_among
    from acdc_score.store.results import require_writable

    folder: Path | None = out or flags.DEFAULT_RESULTS
    if folder and not out and is_among(folder, paths):
        if options.analysis.draws:
            raise UsageError(f"{folder} is one of the results to compare, so say where to save with -o.")
        folder = None
    if folder and not are_measures(paths):
        require_writable(folder, SCORE)
    outcome = compare_results(paths, options, folder)
    deliver(outcome, options, folder, output_format)


def diagnosis(
    options: Options,
    paths: Annotated[list[str], flags.paths("PREDICTIONS... REFERENCE", _PREDICTIONS)],
    out: Annotated[Path, _results_folder(_DEFAULT_DIAGNOSIS)] = _DEFAULT_DIAGNOSIS,
    output_format: flags.OutputFormat = flags.Format.TABLE,
    reference: flags.ReferencePath = None,
) -> None:
    """Score predicted diagnoses, per patient and per unit."""
    from acdc_score.cli.delivery import deliver
    from acdc_score.diagnosis.job import diagnose
    from acdc_score.store.results import require_writable

    runs, truth = flags.runs_and_reference(paths, reference)
    require_writable(out, DIAGNOSIS)
    deliver(diagnose(runs, truth, options), options, out, output_format)


def compat(
    options: Options,
    truth: Annotated[str, flags.paths("GT", "The reference: a folder or a file.")],
    prediction: Annotated[str, flags.paths("PRED", "The prediction: a folder or a file, as GT is.")],
) -> None:
    """Stand in for the organisers' metrics_acdc.py. Its Err is prediction minus reference."""
    from acdc_score.cli.delivery import conclude, show_findings, show_notes
    from acdc_score.commands.compat import score_compatibly
    from acdc_score.report.findings import tally
    from acdc_score.report.render.machine import compat_lines

    with progress_bar() as progress:
        ok, table, findings, notes, written = score_compatibly(truth, prediction, options, progress)
    if written is None:
        write(sys.stdout, compat_lines(table) + "\n")
    show_findings(sys.stderr, findings)
    show_notes(notes)
    if written or findings:
        where = f" Results are in {written}" if written else ""
        conclude(sys.stderr, ok, f"{'Done' if ok else 'Failed'}, with {tally(findings, ok)}.{where}")


def agreement(
    options: Options,
    paths: Annotated[
        list[str], flags.paths("A B [C...]", "Each reader's label maps. The first gives the voxel size.")
    ],
    out: Annotated[Path, _results_folder(_DEFAULT_AGREEMENT)] = _DEFAULT_AGREEMENT,
    output_format: flags.OutputFormat = flags.Format.TABLE,
) -> None:
    """Score every pair of readers on the cases that both have labelled."""
    from acdc_score.cli.delivery import deliver
    from acdc_score.commands.agreement import measure_agreement
    from acdc_score.store.results import require_writable

    if output_format == flags.Format.FLAT:
        raise UsageError("--format flat is per run, and agreement has pairs of readers. Use --format json.")
    require_writable(out, AGREEMENT)
    if options.cases.rescan:
        from acdc_score.commands.rescan import measure_repeatability

        deliver(measure_repeatability(paths, options), options, out, output_format)
    deliver(measure_agreement(paths, options), options, out, output_format)
