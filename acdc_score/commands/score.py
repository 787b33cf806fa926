"""`score`: runs against a reference with labels."""

from dataclasses import replace

from acdc_score import pipeline
from acdc_score.formats.tables.sheets import is_table
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, RunPaths, existing
from acdc_score.pairing.planning import open_submissions
from acdc_score.pairing.reference import require_marked_as_truth
from acdc_score.parallel import Progress
from acdc_score.results.outcome import Outcome


def score_runs(
    submissions: RunPaths,
    reference_path: PathLike,
    options: Options,
    progress: Progress | None = None,
    reference_is_stated: bool = True,
) -> Outcome:
    """`reference_is_stated` is false when it is merely the last path, as a shell's `runs/*` gives one."""
    sources = open_submissions(submissions)
    if not reference_is_stated and len(sources) > 1:
        require_marked_as_truth(existing(reference_path))
    needs_labels = not is_table(existing(reference_path))
    plan = pipeline.discover(sources, reference_path, options, needs_labels)
    outcome, resolution = pipeline.score(plan, options, progress)
    if not options.analysis.draws:
        return outcome
    from acdc_score.report.pictures import pictures_for_report

    return replace(
        outcome, pictures=pictures_for_report(outcome, plan, resolution.handlings, options.work.jobs)
    )
