"""`measure`: the clinical measures of runs that have no reference, and which patients to review."""

from dataclasses import replace

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS
from acdc_score.checks.evidence import Examiner
from acdc_score.checks.spacing import own_size
from acdc_score.core.findings import Finding, in_order, passes
from acdc_score.core.table import Table, tables_of
from acdc_score.errors import ResultsError
from acdc_score.measures.alone import Inspector, SizeMeasurer
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import RunPaths
from acdc_score.pairing.planning import open_submissions, own_reference, plan_tasks
from acdc_score.parallel import Progress
from acdc_score.report.tables.measured import MOST_LISTED, MeasuredOutcome
from acdc_score.results.outcome import ResultFiles, describe
from acdc_score.results.pictures import MOST_PICTURED_RUNS
from acdc_score.summary.cohort import TABLES, MeasuredRuns, measured_run
from acdc_score.summary.further import notes_on_groups
from acdc_score.summary.gates.drift import KIND, drift_findings, drift_rows, open_earlier
from acdc_score.summary.runs import how_it_was_read

_COST = 4  # of a case, in plain ones


def measure_runs(paths: RunPaths, options: Options, progress: Progress | None = None) -> MeasuredOutcome:
    """Runs need not have the same patients."""
    reading, jobs = replace(options.reading, seeks_probabilities=True), options.work.jobs
    options = replace(options, reading=reading, cases=replace(options.cases, subset=True))
    earlier = open_earlier(options.gates.baseline) if options.gates.baseline else None
    sources = open_submissions(paths)
    plan = plan_tasks(sources, own_reference(sources.values(), options), options)
    dataset, patients, groups = plan.dataset, plan.reference.patients, options.metrics.measures

    inspector = Inspector(SizeMeasurer(plan.reading, dataset.measures_taken(groups)))
    examiner = Examiner(plan.reading, inspector, (*CHECKS, own_size(plan.reading)))
    resolution = pipeline.examine(plan, examiner, jobs, progress, _COST)
    cycles = pipeline.follow_cycles(plan, resolution, options, progress)
    agreement = pipeline.compare_rivals(plan, resolution, jobs)

    runs = [measured_run(run, plan, resolution, cycles.get(run, {}), agreement) for run in sources]
    findings = [
        *resolution.findings,
        *(found for own in cycles.values() for cycle in own.values() for found in cycle.findings),
    ]
    notes = [
        *resolution.notes,
        *notes_on_groups(groups, [(run.values, run.details) for run in runs], dataset),
    ]
    drift = []
    for run in runs if earlier else ():
        assert earlier
        if (
            not (rows := drift_rows(run, earlier, dataset, patients, len(runs), options.statistics.seed))
            and run.reasons
        ):
            raise ResultsError(
                f"The baseline {earlier.folder} is not comparable: it has no measure of {run.name}'s."
            )
        drift += rows
        findings += drift_findings(run.name, rows)
    measured, found = MeasuredRuns(runs, dataset, patients, drift), in_order(findings, reading.ignore)
    settings = {
        "measures": groups,
        "strict": options.gates.strict,
        "ignore": reading.ignore,
        "seed": options.statistics.seed,
    }
    described = {
        run.name: {
            "reading": how_it_was_read(plan.reading, options.cases),
            "ignored": resolution.ignored_in(run.name),
            "repaired": sorted(resolution.repaired.get(run.name, ())),
            "has_maps": run.has_maps,
            "patients": {patients[key].name: patients[key].view for key in run.reasons},
        }
        for run in runs
    }
    ok = passes(found, options.gates.strict)
    files = ResultFiles(
        describe(KIND, settings) | {"runs": described},
        tables_of(TABLES, measured) | {"findings": Table.of(Finding, found)},
        kept_baseline=earlier.folder.absolute() if earlier and not (ok and earlier.is_whole) else None,
    )
    outcome = MeasuredOutcome(files, ok, [], dataset, patients=patients, notes=notes, measured=measured)
    if not options.analysis.draws:
        return outcome
    from acdc_score.report.pictures import pictures_of

    drawn = [run.name for run in runs if run.has_maps][:MOST_PICTURED_RUNS]
    rows_by_rank = sorted(files.tables["review"].rows, key=lambda row: row.rank)
    names = list(dict.fromkeys(row.patient for row in rows_by_rank if row.run in drawn))[:MOST_LISTED]
    return replace(outcome, pictures=pictures_of(names, drawn, plan, resolution.handlings, jobs))
