"""The one way from paths to tables. Every command is this line, with stages left out.

    discover -> examine (load, align, check, measure) -> resolve -> assemble -> summarise

Saving and rendering are the caller's. `compare` enters at `summarise`, and the `Scorer` examines arrays.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acdc_score.checks.catalogue import CHECKS, MEASURE_CHECKS, OWN_GRID_CHECKS
from acdc_score.checks.content import HAS_PROBABILITIES
from acdc_score.checks.records import Check
from acdc_score.checks.spacing import run_size_check
from acdc_score.core.keys import REFERENCE
from acdc_score.core.measures import WALL
from acdc_score.formats.sources import Source
from acdc_score.measures.cases import CaseScorer, dice_between_runs
from acdc_score.options.parsing import Options
from acdc_score.options.steps import MetricOptions
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.choosing import about_chosen
from acdc_score.pairing.planning import Plan, StudyTask, plan_tasks, roster_of_runs
from acdc_score.pairing.reference import open_reference, suggesting_a_dataset
from acdc_score.pipeline.accounting import missing_cases, notes_on_series
from acdc_score.pipeline.examining import Examiner, Handlings
from acdc_score.pipeline.folds import folds_of, split_people
from acdc_score.pipeline.resolving import Resolution, Studies, resolve
from acdc_score.pipeline.workplace import Workplace
from acdc_score.structs import replace
from acdc_score.summary.gates.baseline import prepare_gates, require_gated_groups
from acdc_score.summary.groupings import choose_groupings
from acdc_score.version import MEASURE, SCORE

if TYPE_CHECKING:
    from acdc_score.results.outcome import Outcome


def discover(
    sources: Mapping[str, Source], reference: PathLike | None, options: Options, needs_labels: bool = False
) -> Plan:
    """Which file is which case: a task per subject. Without a reference, the runs say what to expect."""
    if reference is None:
        return plan_tasks(sources, roster_of_runs(sources.values(), options), options)
    with suggesting_a_dataset(reference, options.reading):
        return plan_tasks(sources, open_reference(reference, options, needs_labels), options)


def examine(plan: Plan, examiner: Examiner, workplace: Workplace) -> Resolution:
    """Loads, checks and measures every study, then resolves the doubts. Only what they change is read again.

    Raises `UnusableReferenceError`.
    """
    studies: Studies = {run: {} for run in (REFERENCE, *plan.sources)}
    resolution = Resolution(studies, plan.phases)

    def run_all(work: Sequence[tuple[StudyTask, Handlings]], workplace: Workplace) -> None:
        for (task, _), results in zip(work, workplace.examine(examiner, work), strict=True):
            for run, result in results.items():
                studies[run][task.subject] = result

    def reexamine(changed: Mapping[str, Handlings]) -> None:
        # What is measured between runs changes with any of them.
        tasks = (task for task in plan.tasks if task.subject in changed)
        others = studies if examiner.compare else ()
        kept = {subject: resolution.handlings_of(subject, others) for subject in changed}
        work = [(task, {**kept[task.subject], **changed[task.subject]}) for task in tasks]
        run_all(work, workplace._replace(progress=None))

    with suggesting_a_dataset(plan.roster.path, plan.reading):
        run_all([(task, {run: {} for run in (REFERENCE, *task.runs)}) for task in plan.tasks], workplace)
        resolve(resolution, examiner, reexamine)
    resolution.findings += [*plan.findings, *missing_cases(plan, resolution)]
    resolution.notes[:0] = [*plan.notes, *notes_on_series(plan, resolution)]
    return resolution


def examiner_for(plan: Plan, options: Options, checks: Sequence[Check[Any]] = CHECKS) -> Examiner:
    """What `score` and `measure` want of each study. Without a reference, that includes the review."""
    has_labels, reading = plan.roster.has_labels, plan.reading
    # Which metrics are shown or ranked must not keep a study's result from being used again.
    computed = MetricOptions(also=options.metrics.further, nsd_tolerance=options.metrics.nsd_tolerance)
    scorer = CaseScorer(computed, options.analysis.is_asked if has_labels else not plan.roster.is_table)
    if not has_labels:
        checks = [*checks, run_size_check(reading), *OWN_GRID_CHECKS]
        checks = checks if plan.roster.is_table else [*checks, *MEASURE_CHECKS]
    elif reading.seeks_probabilities:
        checks = [*checks, HAS_PROBABILITIES]
    compare = dice_between_runs if scorer.analyses and len(plan.sources) > 1 else None
    measures = plan.dataset.measures_taken(options.metrics.measures)
    cost = scorer.cost + (WALL in options.metrics.measures)
    return Examiner(reading, scorer, measures, checks, compare=compare, cost=cost)


def score(
    plan: Plan,
    options: Options,
    workplace: Workplace,
    checks: Sequence[Check[Any]] = CHECKS,
    may_be_shard: bool = False,
) -> tuple["Outcome", Resolution]:
    """All tables of the plan's runs: those of `score`, or without a reference those of `measure`."""
    kind = SCORE if plan.roster.has_reference else MEASURE
    methods = {run: each.method for run, each in plan.sources.items()}
    # Options that name what will not be there are refused before the work.
    require_gated_groups(plan.dataset, options)
    metrics = options.metrics.for_reference(False).computed
    baseline = prepare_gates(
        [*methods, *filter(None, methods.values())], plan.dataset, metrics, options, kind
    )
    scans = [scan for task in plan.tasks for scan, expected in task.expected.items() if expected.cases]
    by_case = {run: pairing.folds_of_cases(plan.roster.patients) for run, pairing in plan.pairings.items()}
    folds = {run: {"fold": folds_of(of_run)} if of_run else {} for run, of_run in by_case.items()}
    groupings = choose_groupings(
        folds, plan.roster.patients, scans, options.analysis, has_regions=kind == SCORE
    )

    examiner = examiner_for(plan, options, checks)
    with workplace.on_cluster(options.work.scheduler) as connected:
        resolution = examine(plan, examiner, connected)
    # The command has loaded these while its helpers were at work.
    from acdc_score.pipeline.assembling import assemble
    from acdc_score.pipeline.origins import origins_of
    from acdc_score.pipeline.sharding import shards_of
    from acdc_score.summary.summarise import summarise

    for run, of_run in by_case.items() if kind == SCORE else ():
        overlaps = split_people(run, of_run, plan.roster.patients)
        resolution.findings += about_chosen(overlaps, resolution.patients, plan.roster.patients, None)
    origins = origins_of(plan, with_digests=bool(options.gates.accept))
    summary = assemble(
        resolution,
        plan.dataset,
        replace(options, reading=plan.reading),
        groupings,
        baseline,
        methods,
        origins,
        shards_of(plan, examiner, options) if may_be_shard and options.cases.patients else {},
    )
    return summarise(replace(summary, kept=workplace.kept), kind), resolution
