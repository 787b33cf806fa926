"""`agreement`: every pair of readers, on the cases that both have."""

import itertools
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS, READER_CHECKS
from acdc_score.core.comparison import Comparison
from acdc_score.core.findings import Note, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import HEART, REFERENCE, Key, RunKey, Scan, in_natural_order
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.sources import list_source
from acdc_score.formats.tables.sheets import is_table
from acdc_score.measures.clinical import Features
from acdc_score.measures.scoring import ScoredCase, score_case
from acdc_score.options.parsing import Options
from acdc_score.options.steps import MetricOptions
from acdc_score.pairing.arguments import RunPaths, given_paths, named_runs, run_name_of
from acdc_score.pairing.planning import Plan
from acdc_score.pipeline.assembling import assemble
from acdc_score.pipeline.examining import CaseResult, Examiner, nothing
from acdc_score.pipeline.resolving import Resolution, Studies
from acdc_score.pipeline.workplace import Workplace
from acdc_score.results.files import describe
from acdc_score.results.outcome import Outcome
from acdc_score.results.runs import Reference, ReferenceCase, ScoredRun
from acdc_score.results.scores import CaseScores
from acdc_score.structs import Struct, field, replace
from acdc_score.summary.summarise import summarise
from acdc_score.summary.summary import Summary
from acdc_score.version import AGREEMENT

_NO_FAULT = ("missing-case", "unexpected-case", "no-cases")  # readers need not have the same cases


class _Readings(Struct):
    """What has been found of all readers so far."""

    cases: dict[str, dict[Key, CaseResult]]  # by reader: those that were read
    scores: dict[tuple[str, str], dict[Key, CaseScores]] = field(default_factory=dict)  # by pair of readers
    patients: dict[Scan, Patient] = field(default_factory=dict)
    grids: dict[Key, ReferenceCase] = field(default_factory=dict)  # of the first reader who has each case
    plans: list[Plan] = field(default_factory=list)
    resolutions: list[Resolution] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, plan: Plan, resolution: Resolution) -> None:
        self.plans.append(plan)
        self.resolutions.append(resolution)
        self.patients = resolution.patients | self.patients
        self.grids = resolution.products_of(REFERENCE) | self.grids

    def provisos_of(self, reader: str) -> dict[str, list[str]]:
        """The codes of the doubts about a reader that were ignored, and of those that were repaired."""
        ignored = {code for each in self.resolutions for code in each.ignored_in(reader)}
        repaired = {code for each in self.resolutions for code in each.repaired.get(reader, ())}
        return {"ignored": sorted(ignored), "repaired": sorted(repaired)}


def measure_agreement(paths: RunPaths, options: Options) -> Outcome:
    """Each pair is summed up as a run of b against the reference a."""
    names = {reader: name for name, reader in named_runs(paths, run_name_of).items()}
    readers = {names[reader]: reader.path for reader in given_paths(paths)}
    if len(readers) < 2:
        raise UsageError("agreement takes the label maps or the tables of two readers or more.")
    preset = replace(options.reading.dataset, names=replace(options.reading.dataset.names, is_reader=True))
    options = replace(
        options, reading=replace(options.reading, dataset=preset), cases=replace(options.cases, subset=True)
    )
    with_maps = {name: path for name, path in readers.items() if not is_table(path)}
    readings, pairs = _read(with_maps, options), list(itertools.combinations(readers, 2))
    with_a_table = [pair for pair in pairs if not with_maps.keys() >= {*pair}]
    runs = {pair: _by_volumes(*pair, readers, readings, options) for pair in with_a_table}
    reference = Reference(readings.plans[0].dataset, Patients(readings.patients), readings.grids)
    options = replace(options, metrics=options.metrics.for_reference(reference.has_spacing))
    runs |= {
        pair: _by_maps(*pair, readings, reference.dataset, options) for pair in pairs if pair not in runs
    }

    has_pairs = any(run.scans for run in runs.values())
    findings = [
        finding for each in readings.resolutions for finding in each.findings if finding.code not in _NO_FAULT
    ]
    if not has_pairs:
        findings += [
            *readings.plans[0].findings,
            Problem("no-cases", "No two readers have a case in common").at(""),
        ]
    notes = [*(note for resolution in readings.resolutions for note in resolution.notes), *readings.notes]
    scored = [replace(runs[pair], key=RunKey(str(at)), readers=pair) for at, pair in enumerate(pairs)]
    summary = Summary(scored, reference, options, findings, list(dict.fromkeys(notes)), has_intervals=False)
    outcome = summarise(summary, AGREEMENT)
    provisos = {name: readings.provisos_of(name) for name in readers}
    settings = {name: outcome.settings[name] for name in ("nsd_tolerance_mm", "strict", "ignore")}
    return replace(outcome, manifest=describe(AGREEMENT, settings) | {"runs": provisos})


def _read(readers: Mapping[str, Path], options: Options) -> _Readings:
    """Each reader in turn gives the grids of the cases that no earlier one has."""
    readings, names = _Readings({name: {} for name in readers}), list(readers)
    for at, first in enumerate(names[:-1]):
        try:
            sources = {name: list_source(readers[name]) for name in names[at + 1 :]}
            plan = _without(
                pipeline.discover(sources, readers[first], options, needs_labels=True), readings.grids
            )
            plan = replace(plan, notes=[]) if at else plan
            compare = partial(_scores_between, first, options.metrics)
            measures, checks = plan.dataset.measures_taken(()), [*CHECKS, *READER_CHECKS]
            examiner = Examiner(plan.reading, nothing, measures, checks, compare=compare)
            resolution = pipeline.examine(plan, examiner, Workplace(options.work.jobs))
        except UnusableReferenceError as error:
            if not at:
                raise
            template = "Cases that only {reader} and later readers have are left out. {why}"
            readings.notes.append(Note(template, reader=first, why=error))
            continue
        readings.add(plan, resolution)
        for run in resolution.studies:
            readings.cases[run or first] |= resolution.cases_of(run)
        for key, by_pair in resolution.between_runs.items():
            for pair, scores in by_pair.items():
                readings.scores.setdefault(pair, {})[key] = scores
        options = replace(options, reading=replace(plan.reading, labels=plan.reading.run_labels))
    return readings


def _without(plan: Plan, done: Collection[Key]) -> Plan:
    """A scan that an earlier reader has in part keeps its other phase."""
    tasks = []
    for task in plan.tasks:
        expected = {
            scan: replace(each, cases=cases, order_is_open=each.order_is_open and cases == each.cases)
            for scan, each in task.expected.items()
            if (cases := {phase: file for phase, file in each.cases.items() if scan.at(phase) not in done})
        }
        runs = {
            run: {scan: scans[scan] for scan in scans if scan in expected} for run, scans in task.runs.items()
        }
        tasks += [replace(task, expected=expected, runs=runs)] if expected else []
    return replace(plan, tasks=tasks)


def _scores_between(
    first: str, metrics: MetricOptions, maps: Mapping[str, Segmentation | None]
) -> dict[tuple[str, str], CaseScores]:
    """Of one case, for each two readers who have it."""
    reference = maps[REFERENCE]
    assert reference
    drawn = {
        reader or first: each.as_judged_by(reference) if reader else each
        for reader, each in maps.items()
        if each
    }
    metrics = metrics.for_reference(reference.grid.has_spacing)
    return {
        (a, b): score_case(Comparison(drawn[b], drawn[a]), metrics)
        for a, b in itertools.combinations(drawn, 2)
    }


def _by_maps(a: str, b: str, readings: _Readings, dataset: Dataset, options: Options) -> ScoredRun:
    """Of two readers of label maps, assembled as if b had been scored against a on the cases of both."""
    scores = readings.scores.get((a, b), {})
    keys = sorted(scores, key=in_natural_order)

    def is_labelled(name: str, reader: str) -> bool:
        features = (readings.cases[reader][key].features for key in keys)
        return any(isinstance(each, Features) and each.counts[name] for each in features)

    scored = [name for name in HEART if keys and name in dataset.structures]
    unlabelled = [name for name in scored if not (is_labelled(name, a) and is_labelled(name, b))]
    if unlabelled:
        template = "One of {a} and {b} labels no {structures}, so that is left out."
        readings.notes.append(Note(template, a=a, b=b, structures=" or ".join(unlabelled)))
    elif not keys:
        readings.notes.append(Note("{a} and {b} have no case in common.", a=a, b=b))
    taken = {
        name: each for name, each in dataset.measures_taken(()).items() if each.structure not in unlabelled
    }
    examiner, studies = Examiner(options.reading, nothing, taken), Studies({REFERENCE: {}, b: {}})
    for subject, cases in group_by(keys, lambda key: key.subject).items():
        of_a = {key: replace(readings.cases[a][key], product=readings.grids[key]) for key in cases}
        of_b = {key: replace(readings.cases[b][key], product=ScoredCase(scores[key], {})) for key in cases}
        studies[REFERENCE][subject] = examiner.result_of_cases(of_a, readings.patients)
        studies[b][subject] = examiner.result_of_cases(of_b, readings.patients)
    # A doubt about either reader, or about the one who gave the grid, takes the scan out of the pair.
    doubts = [
        replace(finding, run=REFERENCE)
        for resolution, side in itertools.product(readings.resolutions, (REFERENCE, a, b))
        for finding in resolution.withholding(side)
    ]
    run = assemble(Resolution(studies, dataset.phases, doubts), dataset, options).whole_runs[0]
    return replace(run, scores=run.scores.without(unlabelled))


def _by_volumes(
    a: str, b: str, readers: Mapping[str, Path], readings: _Readings, options: Options
) -> ScoredRun:
    """Of two readers of whom one has only a table."""
    plan = pipeline.discover(
        {b: list_source(readers[b])}, readers[a], options, needs_labels=not is_table(readers[a])
    )
    resolution = pipeline.examine(plan, pipeline.examiner_for(plan, options), Workplace(options.work.jobs))
    readings.add(plan, resolution)
    return assemble(resolution, plan.dataset, options).whole_runs[0]
