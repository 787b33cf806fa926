"""The one way from paths to tables. Every command is this line, with stages left out.

    discover -> examine (load, align, check, measure) -> resolve -> follow cycles -> summarise

Saving and rendering are the caller's. `compare` enters at `summarise`, and the `Scorer` examines arrays.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from acdc_score.checks.catalogue import CHECKS, REFERENCE_CHECKS
from acdc_score.checks.content import PROBABILITIES
from acdc_score.checks.evidence import Examination, ExaminedCase, Examiner, Product
from acdc_score.checks.records import Check
from acdc_score.checks.reference import keeping_sizes
from acdc_score.checks.resolving import Resolution, resolve
from acdc_score.checks.spacing import own_size
from acdc_score.core.keys import PHASES, patient_key
from acdc_score.core.measures import ATRIA, CINE
from acdc_score.formats.sources import Source
from acdc_score.loading.studies import Handling, RunCase
from acdc_score.measures.alone import SizeMeasurer
from acdc_score.measures.rows import CaseRows, Measurer
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.planning import PatientTask, Plan, plan_tasks, reference_at
from acdc_score.pairing.reference import suggesting_a_dataset
from acdc_score.parallel import Progress, process_count, run_tasks
from acdc_score.results.outcome import Outcome
from acdc_score.summary.further import notes_on_groups
from acdc_score.summary.gates.baseline import prepare_gates, require_gated_groups, require_gated_metrics
from acdc_score.summary.groupings import choose_groupings
from acdc_score.summary.runs import reference_facts, scored_runs
from acdc_score.summary.summarise import summarise

if TYPE_CHECKING:
    from acdc_score.measures.cycles import Cycle
    from acdc_score.measures.rivals import Agreement

_COST_OF_A_SERIES, _COST_OF_A_CYCLE = 9, 25  # in plain cases


def discover(
    sources: Mapping[str, Source],
    reference_path: PathLike,
    options: Options,
    needs_labels: bool = True,
    needs_one_view: bool = False,
) -> Plan:
    """Which file is which case: a task per patient."""
    with suggesting_a_dataset(reference_path, options.reading):
        return plan_tasks(
            sources, reference_at(reference_path, options, needs_labels), options, needs_one_view
        )


def examine(
    plan: Plan,
    examiner: Examiner[Product],
    jobs: int | None,
    progress: Progress | None = None,
    cost: float = 1,
) -> Resolution[Product]:
    """Loads, checks and measures every case, then resolves the doubts. Only what they change is read again.

    `cost` is that of one case, in plain ones. Raises `UnusableReferenceError`.
    """

    def run(
        tasks: Sequence[PatientTask], handlings: Mapping[RunCase, Handling], progress: Progress | None
    ) -> Examination[Product]:
        n_plain = sum(len(task.keys) for task in tasks) * (
            cost + _COST_OF_A_SERIES * bool(plan.reference.series)
        )
        whole = Examination[Product]()
        for part in run_tasks(
            examiner, _with_handlings(tasks, handlings), process_count(jobs, int(n_plain)), progress
        ):
            whole.truths |= part.truths
            whole.cases |= part.cases
        return whole

    def reexamine(
        keys: Collection[RunCase], handlings: Mapping[RunCase, Handling]
    ) -> Mapping[RunCase, ExaminedCase[Product]]:
        narrowed = (
            task.only({name for name, case in task.keys if (name, case) in keys}) for task in plan.tasks
        )
        return run([task for task in narrowed if task.predictions], handlings, None).cases

    with suggesting_a_dataset(plan.reference.path, plan.reading):
        resolution = resolve(run(plan.tasks, {}, progress), plan.reference.patients, examiner, reexamine)
    return resolution.of_phases(plan.phases, plan.findings, plan.notes)


def _with_handlings(
    tasks: Sequence[PatientTask], handlings: Mapping[RunCase, Handling]
) -> list[tuple[PatientTask, Mapping[RunCase, Handling]]]:
    return [(task, {key: handlings[key] for key in task.keys if key in handlings}) for task in tasks]


def follow_cycles(
    plan: Plan, resolution: Resolution[Any], options: Options, progress: Progress | None = None
) -> dict[str, dict[str, "Cycle"]]:
    """By run and patient: what needs every frame or several views, read as the doubts were resolved."""
    groups, cycles = options.metrics.measures, dict[str, dict[str, "Cycle"]]()
    if {CINE, ATRIA} & set(groups) and plan.phases == PHASES:
        from acdc_score.measures.cycles import CycleMeasurer  # which a plain run does without

        work = _with_handlings(plan.tasks, resolution.handlings)
        processes = process_count(options.work.jobs, _COST_OF_A_CYCLE * plan.n_predictions)
        found = run_tasks(CycleMeasurer(plan.reading, groups), work, processes, progress)
        for task, by_run in zip(plan.tasks, found, strict=True):
            for run, cycle in by_run.items():
                cycles.setdefault(run, {})[patient_key(task.patient.name)] = cycle
    return cycles


def compare_rivals(plan: Plan, resolution: Resolution[Any], jobs: int | None) -> "Agreement":
    """The Dice between runs, if there are several."""
    from acdc_score.measures.rivals import RivalMeasurer  # which a plain run does without

    work = _with_handlings([task for task in plan.tasks if len(task.predictions) > 1], resolution.handlings)
    found = (
        run_tasks(RivalMeasurer(plan.reading), work, process_count(jobs, plan.n_predictions)) if work else []
    )
    return {key: dice for part in found for key, dice in part.items()}


def score(
    plan: Plan, options: Options, progress: Progress | None = None, checks: Sequence[Check[Any]] = CHECKS
) -> tuple[Outcome, Resolution[CaseRows]]:
    """All tables of the plan's runs. Options that name what will not be there are refused before the work."""
    methods = {run: source.method for run, source in plan.sources.items()}
    names = [*methods, *filter(None, methods.values())]
    require_gated_groups(plan.dataset, options)
    baseline = prepare_gates(names, plan.dataset, options.metrics.for_reference(False).computed, options)
    patients = {case.patient: task.patient for task in plan.tasks for case in task.references}
    folds = {run: {"fold": pairing.folds} if pairing.folds else {} for run, pairing in plan.pairings.items()}
    groupings, findings, notes = choose_groupings(
        folds, plan.reference.patients, list(patients), options.analysis
    )

    examiner, cost = _examiner(plan, options, checks)
    resolution = examine(plan, examiner, options.work.jobs, progress, cost)

    cycles = follow_cycles(plan, resolution, options, progress)
    is_reviewed = options.analysis.is_asked and plan.reference.has_labels
    agreement = compare_rivals(plan, resolution, options.work.jobs) if is_reviewed else {}

    facts = reference_facts(plan, resolution, patients)
    options = replace(options, reading=plan.reading, metrics=options.metrics.for_reference(facts.has_spacing))
    require_gated_metrics(options.metrics.computed, options.gates)
    runs, on_values = scored_runs(plan, resolution, cycles, agreement, facts, groupings, options)
    findings += on_values
    notes += notes_on_groups(
        options.metrics.measures, [(run.scores.given, run.details) for run in runs], plan.dataset
    )
    outcome = summarise(
        runs, facts, findings + resolution.findings, resolution.notes + notes, options, baseline
    )
    return outcome, resolution


def _examiner(plan: Plan, options: Options, checks: Sequence[Check[Any]]) -> tuple[Examiner[Any], float]:
    """With its cost. Beside a table of volumes, label maps are measured alone."""
    reading, measures = plan.reading, plan.dataset.measures_taken(options.metrics.measures)
    if not plan.reference.has_labels:
        return Examiner(reading, SizeMeasurer(reading, measures), (*checks, own_size(reading))), 1
    measurer = Measurer(options.metrics, options.analysis.is_asked, measures)
    checks = [*checks, PROBABILITIES] if reading.seeks_probabilities else checks
    has_tables = any(pairing.values is not None for pairing in plan.pairings.values())
    of_reference = [*REFERENCE_CHECKS, *([keeping_sizes(measures)] if has_tables else [])]
    return Examiner(reading, measurer, checks, of_reference), measurer.cost
