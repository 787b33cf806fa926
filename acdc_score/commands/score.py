"""`score` and `measure`: runs against a reference, and runs that have none."""

from typing import TYPE_CHECKING

from acdc_score import pipeline
from acdc_score.formats.tables.sheets import is_table
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, RunPaths, existing, open_submissions
from acdc_score.pairing.planning import Plan
from acdc_score.pairing.reference import require_marked_as_reference
from acdc_score.pipeline.workplace import Workplace
from acdc_score.structs import replace

if TYPE_CHECKING:
    from acdc_score.results.outcome import Outcome


def score_runs(
    submissions: RunPaths,
    reference: PathLike,
    options: Options,
    workplace: Workplace,
    reference_is_stated: bool = True,
) -> "Outcome":
    """`reference_is_stated` is false when it is merely the last path, as a shell's `runs/*` gives one."""
    sources = open_submissions(submissions)
    if not reference_is_stated and len(sources) > 1:
        require_marked_as_reference(existing(reference))
    plan = pipeline.discover(sources, reference, options, needs_labels=not is_table(existing(reference)))
    return _with_pictures(plan, options, workplace)


def measure_runs(paths: RunPaths, options: Options, workplace: Workplace) -> "Outcome":
    """The runs need not have the same patients."""
    reading, cases = replace(options.reading, seeks_probabilities=True), replace(options.cases, subset=True)
    options = replace(options, reading=reading, cases=cases)
    return _with_pictures(pipeline.discover(open_submissions(paths), None, options), options, workplace)


def _with_pictures(plan: Plan, options: Options, workplace: Workplace) -> "Outcome":
    outcome, resolution = pipeline.score(plan, options, workplace, may_be_shard=True)
    offered = {scan.subject for scan, expected in plan.roster.scans.items() if expected.cases}
    outcome = replace(outcome, n_patients_offered=len(offered))
    if not options.analysis.draws:
        return outcome
    from acdc_score.report.pictures import pictures_for_report  # which a plain run does without

    return replace(outcome, pictures=pictures_for_report(outcome, plan, resolution, options.work.jobs))
