"""`agreement`: every pair of readers, on the cases that both have."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from acdc_score import pipeline
from acdc_score.checks.evidence import Examiner
from acdc_score.checks.resolving import Resolution
from acdc_score.core.comparison import Comparison
from acdc_score.core.findings import Finding, Problem, in_order, passes
from acdc_score.core.keys import HEART, Case, case_order
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.table import Row, Table, TableRecord, tables_of
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.sources import list_source
from acdc_score.formats.tables.sheets import is_table
from acdc_score.loading.studies import LoadedCase
from acdc_score.measures.scoring import score_case
from acdc_score.options.parsing import Options
from acdc_score.options.steps import MetricOptions
from acdc_score.pairing.arguments import RunPaths, given_paths, named_runs
from acdc_score.pairing.planning import Plan, run_name_of
from acdc_score.parallel import process_count, run_tasks
from acdc_score.results.outcome import Display, Outcome, ReferenceFacts, ResultFiles, ScoredRun, describe
from acdc_score.results.rows import AgreementRow, ClinicalAgreementRow, ReaderCaseStart, ReaderPatientRow
from acdc_score.results.scores import CaseScores, Scores
from acdc_score.stats.bootstrap import NoBootstrap
from acdc_score.summary.clinical import patient_rows
from acdc_score.summary.means import case_rows
from acdc_score.summary.summary import Summary

KIND = "agreement"
# Readers need not have the same cases.
_NO_FAULT = ("missing-case", "unexpected-case", "no-cases")

_Maps = tuple[Segmentation, Segmentation | None]  # the reader's that gives the grid, and another's


@dataclass
class _Readers:
    maps: dict[str, dict[Case, Segmentation]]  # by reader
    plans: list[Plan] = field(default_factory=list)
    resolutions: list[Resolution[_Maps]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _of_pairs(table: Table[Any], row_type: Any, pairs: Mapping[str, tuple[str, str]]) -> Iterator[Row]:
    """Each pair was summarised as a run of b against the reference a."""
    return ((*pairs[run], *values) for run, *values in table.select("run", *row_type._fields[2:]).rows)


TABLES: list[TableRecord[tuple[Summary, Mapping[str, tuple[str, str]]]]] = [
    TableRecord(
        "agreement",
        AgreementRow,
        "mean between two readers",
        lambda both: map(AgreementRow._make, _of_pairs(both[0].geometric, AgreementRow, both[1])),
    ),
    TableRecord(
        "cases",
        ReaderCaseStart,
        "case and structure between two readers, with a column per metric",
        lambda both: (
            (*both[1][run], *rest) for run, *rest in case_rows(both[0].every_row, both[0].reference.patients)
        ),
        more_columns=lambda both: both[0].metrics,
    ),
    TableRecord(
        "patients",
        ReaderPatientRow,
        "patient and clinical measure between two readers",
        lambda both: (
            ReaderPatientRow(*both[1][run], row.patient, row.measure, row.unit, row.reference, row.value)
            for run, own in both[0].measures.items()
            for row in patient_rows(run, own, both[0].reference.patients)
        ),
    ),
    TableRecord(
        "clinical",
        ClinicalAgreementRow,
        "clinical measure between two readers",
        lambda both: map(
            ClinicalAgreementRow._make, _of_pairs(both[0].clinical, ClinicalAgreementRow, both[1])
        ),
    ),
]


def measure_agreement(paths: RunPaths, options: Options) -> Outcome:
    names = {reader: name for name, reader in named_runs(paths, run_name_of).items()}
    given = {names[reader]: reader.path for reader in given_paths(paths)}
    if len(given) < 2:
        raise UsageError("agreement takes the label maps or the tables of two readers or more.")
    dataset = replace(options.reading.dataset, names=options.reading.dataset.names._replace(is_reader=True))
    options = replace(
        options, reading=replace(options.reading, dataset=dataset), cases=replace(options.cases, subset=True)
    )
    readers = _read([(name, path) for name, path in given.items() if not is_table(path)], options)
    by_volumes = {
        (a, b): _by_volumes(b, given[b], given[a], readers, options)
        for a, b in itertools.combinations(given, 2)
        if is_table(given[a]) or is_table(given[b])
    }
    first, notes = readers.plans[0], readers.notes
    patients = {
        key: replace(patient, view="")  # there is only one
        for plan in reversed(readers.plans)
        for key, patient in plan.reference.patients.items()
    }
    cases = {
        case: facts for part in reversed(readers.resolutions) for case, facts in part.reference_cases.items()
    }
    facts = ReferenceFacts(first.dataset, patients, cases)
    metrics = options.metrics.for_reference(facts.has_spacing)
    pairs, runs = {}, list[ScoredRun]()
    for a, b in itertools.combinations(given, 2):
        scores = by_volumes.get((a, b)) or _scores_of(a, b, readers, metrics, options.work.jobs)
        if scores and scores.patients:
            pairs[str(len(runs))] = a, b
            runs.append(ScoredRun(str(len(runs)), scores, {}))

    findings = [found for found in first.findings if found.code not in _NO_FAULT or not pairs]
    findings += [
        found for plan in readers.plans[1:] for found in plan.findings if found.code == "duplicate-case"
    ]
    findings += [
        found for part in readers.resolutions for found in part.findings if found.code not in _NO_FAULT
    ]
    if not pairs:
        findings.append(Problem("no-cases", "No two readers have a case in common").at(""))
        runs = [ScoredRun("", Scores.of({}, facts.dataset.structures, metrics.computed), {})]
    found, summary = in_order(findings, options.reading.ignore), Summary(runs, facts, options, NoBootstrap())
    settings = {
        "nsd_tolerance_mm": metrics.nsd_tolerance,
        "strict": options.gates.strict,
        "ignore": options.reading.ignore,
    }
    provisos = {
        name: {
            "ignored": sorted({code for part in readers.resolutions for code in part.ignored_in(name)}),
            "repaired": sorted(
                {code for part in readers.resolutions for code in part.repaired.get(name, ())}
            ),
        }
        for name in given
    }
    tables = tables_of(TABLES, (summary, pairs)) | {"findings": Table.of(Finding, found)}
    return Outcome(
        ResultFiles(describe(KIND, settings) | {"runs": provisos}, tables),
        passes(found, options.gates.strict),
        [],
        facts.dataset,
        list(dict.fromkeys((*summary.rules.ranked_metrics, *options.metrics.also))),
        display=Display(percent=options.tables.percent),
        notes=list(
            dict.fromkeys(
                [*first.notes, *(note for part in readers.resolutions for note in part.notes), *notes]
            )
        ),
    )


def _by_volumes(name: str, path: Path, reference: Path, readers: _Readers, options: Options) -> Scores:
    """Of two readers of whom one has only a table."""
    plan = pipeline.discover(
        {name: list_source(path)}, reference, options, not is_table(reference), needs_one_view=True
    )
    outcome, resolution = pipeline.score(plan, options)
    readers.plans.append(plan)
    readers.resolutions.append(resolution)  # type: ignore[arg-type]  # its products are not used
    return outcome.runs[name].scores


def _read(given: Sequence[tuple[str, Path]], options: Options) -> _Readers:
    """Each reader in turn gives the grids of the cases that no earlier one has."""
    readers = _Readers({name: {} for name, _ in given})
    for at, (first, path) in enumerate(given[:-1]):
        try:
            plan = pipeline.discover(
                {name: list_source(other) for name, other in given[at + 1 :]},
                path,
                options,
                needs_one_view=True,
            )
            new = _without(plan, {case for earlier in readers.resolutions for case in earlier.truths})
            resolution = pipeline.examine(new, Examiner(plan.reading, _maps_of), options.work.jobs)
        except UnusableReferenceError as error:
            if not at:
                raise
            readers.notes.append(f"Cases that only {first} and later readers have are left out. {error}")
            continue
        readers.plans.append(plan)
        readers.resolutions.append(resolution)
        for other in plan.pairings:
            for case, (own, others) in resolution.products_of(other).items():
                readers.maps[first][case] = own
                readers.maps[other] |= {case: others} if others else {}
        options = replace(options, reading=replace(plan.reading, labels=plan.reading.run_labels))
    return readers


def _without(plan: Plan, done: Collection[Case]) -> Plan:
    """Also without what the plan has found, of which only some counts."""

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
    return replace(plan, tasks=[task for task in tasks if task.references], findings=[], notes=[])


def _maps_of(loaded: LoadedCase) -> _Maps:
    """Copies, without what has been derived from them."""
    return replace(loaded.pair.reference), replace(loaded.pair.prediction) if loaded.prediction else None


def _scores_of(a: str, b: str, readers: _Readers, metrics: MetricOptions, jobs: int | None) -> Scores | None:
    maps, structures = (readers.maps[a], readers.maps[b]), readers.plans[0].dataset.structures
    if not (cases := sorted(maps[0].keys() & maps[1].keys(), key=case_order)):
        readers.notes.append(f"{a} and {b} have no case in common.")
        return None
    rows = run_tasks(
        partial(_scored, metrics),
        [(maps[0][case], maps[1][case]) for case in cases],
        process_count(jobs, len(cases)),
    )
    unlabelled = [
        name
        for name in HEART
        if name in structures and not all(any(each.count_of(name) for each in own.values()) for own in maps)
    ]
    if unlabelled:
        readers.notes.append(f"One of {a} and {b} labels no {' or '.join(unlabelled)}, so that is left out.")
    return Scores.of(dict(zip(cases, rows, strict=True)), structures, metrics.computed).without(unlabelled)


def _scored(metrics: MetricOptions, maps: tuple[Segmentation, Segmentation]) -> CaseScores:
    return score_case(Comparison(replace(maps[1]), replace(maps[0])), metrics)
