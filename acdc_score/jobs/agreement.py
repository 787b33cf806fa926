"""`agreement`: every pair of readers, on the cases that both have."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from acdc_score import pipeline
from acdc_score.checks.evidence import Examiner, nothing
from acdc_score.checks.resolving import Resolution
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.sources import list_source
from acdc_score.measuring.comparison import Comparison, score_case
from acdc_score.measuring.loading import Handling, RunCase, load_run, load_truths
from acdc_score.model.cases import HEART, Case, case_order
from acdc_score.model.findings import Finding, Problem, in_order, passes
from acdc_score.model.outcome import Display, Outcome, ReferenceFacts, Results, describe
from acdc_score.model.rows import AgreementRow, ClinicalAgreementRow
from acdc_score.model.scores import CaseScores, Scores
from acdc_score.model.table import Table
from acdc_score.options.parsing import Options
from acdc_score.options.steps import MetricOptions, ReadingOptions
from acdc_score.pairing.arguments import RunPaths, given_paths, named_runs
from acdc_score.pairing.planning import PatientTask, Plan, run_name_of
from acdc_score.parallel import process_count, run_tasks
from acdc_score.stats.bootstrap import NoBootstrap
from acdc_score.summary.clinical import agreement_rows, clinical_measures
from acdc_score.summary.leaderboard import Rules
from acdc_score.summary.means import geometric_rows
from acdc_score.summary.people import people_of

KIND = "agreement"
# Readers need not have the same cases.
_NO_FAULT = ("missing-case", "unexpected-case", "no-cases")


class _OfPatient(NamedTuple):
    scores: dict[tuple[str, str], dict[Case, CaseScores]]  # by pair
    structures_drawn: set[tuple[str, str]]  # reader and structure


def measure_agreement(paths: RunPaths, options: Options) -> Outcome:
    given = given_paths(paths)
    by_path = {reader: name for name, reader in named_runs(paths, run_name_of).items()}
    readers = {by_path[reader]: reader.path for reader in given}
    if len(readers) < 2:
        raise UsageError("agreement takes the label maps of two readers or more.")
    dataset = replace(options.reading.dataset, names=options.reading.dataset.names._replace(is_reader=True))
    options = replace(
        options, reading=replace(options.reading, dataset=dataset), cases=replace(options.cases, subset=True)
    )
    metrics = options.metrics.adding("hd95_voxels")
    measured: list[_OfPatient] = []
    plans: list[Plan] = []
    resolutions: list[Resolution[None]] = []
    notes = []
    # Each reader in turn gives the grids of the cases that no earlier one has.
    for at, first in enumerate(list(readers)[:-1]):
        try:
            others = {name: list_source(path) for name, path in list(readers.items())[at + 1 :]}
            plan = pipeline.discover(others, readers[first], options, pools_patients=True)
            plan = _without(plan, {case for earlier in resolutions for case in earlier.truths})
            resolution = pipeline.examine(
                replace(plan, findings=[], notes=[]), Examiner(plan.reading, nothing), options.work.jobs
            )
        except UnusableReferenceError as error:
            if not plans:
                raise
            notes.append(f"Cases that only {first} and later readers have are left out. {error}")
            continue
        plans.append(plan)
        resolutions.append(resolution)
        work = partial(_measure_pairs, first, plan.reading, metrics, resolution.handlings, plan.phases)
        measured += run_tasks(work, plan.tasks, process_count(options.work.jobs, plan.n_predictions))
        options = replace(options, reading=replace(plan.reading, labels=plan.reading.run_labels))
    return _summarised(list(readers), plans, resolutions, measured, notes, options)


def _without(plan: Plan, done: Collection[Case]) -> Plan:
    def rest(by_case: Mapping[Case, Any]) -> dict[Case, Any]:
        return {case: file for case, file in by_case.items() if case not in done}

    tasks = (
        replace(
            task,
            references=rest(task.references),
            predictions={run: rest(files) for run, files in task.predictions.items()},
        )
        for task in plan.tasks
    )
    return replace(plan, tasks=[task for task in tasks if task.references])


def _measure_pairs(
    first: str,
    reading: ReadingOptions,
    metrics: MetricOptions,
    handlings: Mapping[RunCase, Handling],
    phases: Collection[str],
    task: PatientTask,
) -> _OfPatient:
    truths = load_truths(task, reading)
    maps = {first: {case: truth.segmentation for case, truth in truths.items() if truth.segmentation}}
    for reader in task.predictions:
        loaded = load_run(reader, task, truths, reading, handlings)
        maps[reader] = {
            case: found.pair.prediction
            for case, found in loaded.items()
            if found.prediction and case.phase in phases
        }
    return _OfPatient(
        {
            (a, b): {
                case: score_case(Comparison(maps[b][case], true), metrics)
                for case, true in maps[a].items()
                if case in maps[b]
            }
            for a, b in itertools.combinations(maps, 2)
        },
        {
            (reader, name)
            for reader in maps
            for drawn in maps[reader].values()
            for name in drawn.structures
            if drawn.count_of(name)
        },
    )


def _summarised(
    readers: Sequence[str],
    plans: Sequence[Plan],
    resolutions: Sequence[Resolution[None]],
    measured: Sequence[_OfPatient],
    notes: list[str],
    options: Options,
) -> Outcome:
    patients = {key: patient for plan in reversed(plans) for key, patient in plan.reference.patients.items()}
    facts = ReferenceFacts(
        plans[0].dataset,
        patients,
        {case: known for part in resolutions for case, known in part.reference_cases.items()},
    )
    computed = options.metrics.adding("hd95_voxels").computed
    kept = options.metrics.computed if facts.has_spacing else computed
    drawn = {found for part in measured for found in part.structures_drawn}
    pairs = {}
    for a, b in itertools.combinations(readers, 2):
        by_case = {case: rows for part in measured for case, rows in part.scores.get((a, b), {}).items()}
        unlabelled = [
            name for name in facts.dataset.structures if name in HEART and not {(a, name), (b, name)} <= drawn
        ]
        if not by_case:
            notes.append(f"{a} and {b} have no case in common.")
            continue
        scores = Scores.of(
            {case: by_case[case] for case in sorted(by_case, key=case_order)},
            facts.dataset.structures,
            computed,
        )
        pairs[a, b] = replace(scores, people=people_of(patients)).only(metrics=kept).without(unlabelled)
        notes += (
            [f"One of {a} and {b} labels no {' or '.join(unlabelled)}, so that is left out."]
            if unlabelled
            else []
        )
    findings = [found for found in plans[0].findings if found.code not in _NO_FAULT or not pairs]
    findings += [found for plan in plans[1:] for found in plan.findings if found.code == "duplicate-case"]
    findings += [found for part in resolutions for found in part.findings]
    if not pairs:
        findings.append(Problem("no-cases", "No two readers have a case in common").at(""))
    found = in_order(findings, options.reading.ignore)
    tables: dict[str, Table[Any]] = {
        "agreement": Table.of(AgreementRow, _geometric_rows(pairs)),
        "clinical": Table.of(ClinicalAgreementRow, _clinical_rows(pairs, facts)),
        "findings": Table.of(Finding, found),
    }
    settings = {
        "nsd_tolerance_mm": options.metrics.nsd_tolerance,
        "strict": options.gates.strict,
        "ignore": options.reading.ignore,
    }
    return Outcome(
        Results(
            describe(KIND, settings)
            | {
                "runs": {
                    name: {
                        "ignored": sorted({code for part in resolutions for code in part.ignored_in(name)}),
                        "repaired": sorted(
                            {code for part in resolutions for code in part.repaired.get(name, ())}
                        ),
                    }
                    for name in readers
                }
            },
            tables,
        ),
        passes(found, options.gates.strict),
        [],
        facts.dataset,
        list(dict.fromkeys((*Rules.of(facts, options).ranked_metrics, *options.metrics.also))),
        display=Display(percent=options.tables.percent),
        notes=[*plans[0].notes, *(note for part in resolutions for note in part.notes), *notes],
    )


def _geometric_rows(pairs: Mapping[tuple[str, str], Scores]) -> Iterator[AgreementRow]:
    for (a, b), scores in pairs.items():
        for row in geometric_rows("", scores, NoBootstrap()):
            yield AgreementRow(a, b, row.structure, row.phase, row.metric, row.n, row.mean, row.std)


def _clinical_rows(
    pairs: Mapping[tuple[str, str], Scores], facts: ReferenceFacts
) -> Iterator[ClinicalAgreementRow]:
    for (a, b), scores in pairs.items():
        for row in agreement_rows("", clinical_measures(scores, facts), NoBootstrap()):
            yield ClinicalAgreementRow(
                a, b, *(getattr(row, name) for name in ClinicalAgreementRow._fields[2:])
            )
