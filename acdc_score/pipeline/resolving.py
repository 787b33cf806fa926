"""From evidence to consequences. A doubt is settled, repaired or ignored, or else its cases get no number."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

from acdc_score.checks.records import Doubt, StudyCheck
from acdc_score.core.codes import WARNING, code_of
from acdc_score.core.findings import Finding, Note, Problem, RefusedReferenceError, taken_as_it_lies
from acdc_score.core.keys import ALL, PHASES, REFERENCE, SINGLE, Key, Scan
from acdc_score.core.measures import Measure, MeasureTable, MeasureValue
from acdc_score.core.patients import Patients
from acdc_score.loading.study import Handling
from acdc_score.pipeline.examining import CaseResult, Examiner, Handlings, StudyResult
from acdc_score.structs import Struct, field, replace

Studies: TypeAlias = dict[str, dict[str, StudyResult]]  # by run, then by subject
# Replaces studies of a resolution. It is given, by subject, the handlings of the runs in which one changes.
Reexamine: TypeAlias = Callable[[Mapping[str, Handlings]], None]


class Resolution(Struct, dict=True):
    """Every study as it finally counts."""

    studies: Studies
    phases: Collection[str]  # that count
    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    ignored: dict[str, set[str]] = field(default_factory=dict)  # the doubts' codes, by run
    repaired: dict[str, set[str]] = field(default_factory=dict)

    @cached_property
    def patients(self) -> Patients:
        return Patients(item for study in self.studies[REFERENCE].values() for item in study.patients.items())

    def every_case(self, run: str) -> dict[Key, CaseResult]:
        return {key: case for study in self.studies[run].values() for key, case in study.cases.items()}

    def cases_of(self, run: str) -> dict[Key, CaseResult]:
        """Those that count, of a run or of the reference."""
        return {key: case for key, case in self.every_case(run).items() if key.frame in self.phases}

    def products_of(self, run: str) -> dict[Key, Any]:
        return {key: case.product for key, case in self.cases_of(run).items()}

    @property
    def between_runs(self) -> dict[Key, Any]:
        """What `Examiner.compare` has given for each case that counts."""
        items = (item for study in self.studies[REFERENCE].values() for item in study.between.items())
        return {key: compared for key, compared in items if key.frame in self.phases}

    def handlings_of(self, subject: str, runs: Iterable[str]) -> dict[str, dict[Key, Handling]]:
        """How these runs' cases of one subject are read."""
        studies = {run: self.studies[run][subject] for run in runs if subject in self.studies[run]}
        return {
            run: {key: case.handling for key, case in study.cases.items()} for run, study in studies.items()
        }

    def ignored_in(self, run: str) -> list[str]:
        """The doubts about the run and about its reference."""
        return sorted({*self.ignored.get(REFERENCE, ()), *self.ignored.get(run, ())})

    @property
    def on_ignored(self) -> list[Note]:
        """A note on what --ignore overruled, for the commands that have no table to put that under."""
        codes = sorted(set().union(*self.ignored.values()))
        return [taken_as_it_lies(codes)] if codes else []

    def without_withheld(
        self, run: str, table: MeasureTable, measures: Mapping[str, Measure]
    ) -> MeasureTable:
        """One side's measures, with no value where a finding withholds it."""
        kept = {name: values for name, values in table.items() if name in measures}
        findings = self.withholding(run)
        for name, values in kept.items():
            if scans := scans_without(name, measures[name], findings) & values.keys():
                kept[name] = values | dict.fromkeys(scans, MeasureValue())
        return kept

    def tables_among(self, run: str) -> list[str]:
        """Which of a run and the reference are tables of volumes."""
        return [
            side for side in (run, REFERENCE) if any(study.is_table for study in self.studies[side].values())
        ]

    def withholding(self, run: str) -> list[Finding]:
        """The findings about one side that withhold clinical measures."""
        return [
            finding
            for finding in self.findings
            if finding.run == run and finding.problem.facts.get("withheld")
        ]


def scans_without(name: str, measure: Measure, withholding: Iterable[Finding]) -> set[Scan]:
    """Those that do not get a measure because of these findings: see `Problem`."""
    scans = set()
    for finding in withholding:
        withheld = finding.problem.facts["withheld"]
        is_of_structure = measure.structure in withheld and finding.phase in ("", *measure.phases)
        if finding.patient and (is_of_structure or ALL in withheld or name in withheld):
            scans.add(finding.patient.scan)
    return scans


def doubts_about_reference(
    checks: Iterable[StudyCheck[Any]],
    cases: Mapping[Key, CaseResult],
    patients: Patients,
    ignore: Collection[str],
    phases: Collection[str] = (*PHASES, SINGLE),
) -> list[Doubt]:
    """Those that leave it usable, and that bear on one of the `phases`.

    Raises `RefusedReferenceError` for an error that `ignore` does not overrule.
    """
    doubts: list[Doubt] = []
    for check in checks:
        evidence = _evidence_for(check.name, cases)
        decided = check.decide(evidence, patients) if evidence else ()
        for doubt in (
            of_check := [each for each in decided if any(key.frame in phases for key in each.keys)]
        ):
            problem = doubt.problem
            if not problem or code_of(problem.code).severity == WARNING:
                continue
            if problem.code not in ignore or not check.can_be_overruled:
                if "patients" not in problem.facts:
                    names = patients.names_of(key for alike in of_check for key in alike.keys)
                    problem = problem.reworded("{patients:few 20}: " + problem.seen, patients=names)
                way_out = f" --ignore {problem.code} takes it as it lies." if check.can_be_overruled else ""
                message = f"The reference cannot be used ({problem.code}). {problem}{way_out}"
                raise RefusedReferenceError.of(problem, message)
        doubts += of_check
    return doubts


def _evidence_for(name: str, cases: Mapping[Key, CaseResult]) -> dict[Key, Any]:
    return {key: case.evidence[name] for key, case in cases.items() if name in case.evidence}


def resolve(resolution: Resolution, examiner: Examiner, reexamine: Reexamine) -> None:
    """Each check decides on each run, and sees the cases as the earlier checks left them."""
    studies, options = resolution.studies, examiner.reading
    of_reference = doubts_about_reference(
        examiner.reference_checks,
        resolution.every_case(REFERENCE),
        resolution.patients,
        options.ignore,
        resolution.phases,
    )
    _conclude([(REFERENCE, doubt) for doubt in of_reference], set(), resolution, options.ignore)
    runs = [run for run in studies if run != REFERENCE]
    rejected: dict[tuple[str, Key], Mapping[str, Any]] = {}
    cases = {run: resolution.every_case(run) for run in runs}
    for check in examiner.checks:
        doubts = []
        for run in runs:
            evidence = _evidence_for(check.name, cases[run])
            if evidence := {key: evidence[key] for key in evidence if (run, key) not in rejected}:
                doubts += [(run, doubt) for doubt in check.decide(evidence)]
        repairs = {
            (run, key): doubt.repair
            for run, doubt in doubts
            if doubt.problem is None or (options.repair and doubt.problem.code not in options.ignore)
            for key in doubt.keys
            if doubt.repair
        }
        repaired = _apply(repairs, resolution, reexamine)
        cases |= {run: resolution.every_case(run) for run in runs if repairs}
        rejected |= {
            case: {"is_rejected": True} for case in _conclude(doubts, repaired, resolution, options.ignore)
        }
    _apply(rejected, resolution, reexamine)
    for run, of_run in studies.items():
        for study in of_run.values():
            resolution.findings += [replace(finding, run=run) for finding in study.findings]
            for key, case in study.cases.items():
                resolution.findings += [
                    each.at(run, study.patients[key.scan], key.phase, case.path) for each in case.problems
                ]
    resolution.findings = [
        finding for finding in resolution.findings if finding.phase in ("", *resolution.phases)
    ]


def _conclude(
    doubts: Iterable[tuple[str, Doubt]],
    repaired: set[tuple[str, Key]],
    resolution: Resolution,
    ignore: Collection[str],
) -> list[tuple[str, Key]]:
    """Adds the findings and notes of one check's doubts. Returns the cases that get no number."""
    rejected, n_settled = [], Counter[tuple[str, Note | None]]()
    for run, (keys, problem, repair, change) in doubts:
        cases = [(run, key) for key in keys]
        path = resolution.studies[run][keys[0].subject].cases[keys[0]].path
        place = run, resolution.patients[keys[0].scan], "" if keys[1:] else keys[0].phase, path
        if problem is None:
            n_settled[run, change] += len(repaired.intersection(cases) if repair else cases)
        elif repaired.issuperset(cases):
            resolution.repaired.setdefault(run, set()).add(problem.code)
            seen = "It was taken with {change}, as a repair of {code}"
            resolution.findings.append(Problem("repaired", seen, change=change, code=problem.code).at(*place))
        elif problem.code in ignore and code_of(problem.code).is_doubt:
            resolution.ignored.setdefault(run, set()).add(problem.code)
        elif code_of(problem.code).severity == WARNING:
            resolution.findings.append(problem.at(*place))
        else:
            resolution.findings.append(problem.reworded(change=change).at(*place))
            rejected += [] if "withheld" in problem.facts else cases
    template = "{run}, {n:count case}: {change}."
    resolution.notes += [
        Note(template, run=run or "The reference", n=n, change=change)
        for (run, change), n in n_settled.items()
        if change and n
    ]
    return rejected


def _apply(
    changes: Mapping[tuple[str, Key], Mapping[str, Any]], resolution: Resolution, reexamine: Reexamine
) -> set[tuple[str, Key]]:
    """Sets these fields of each case's handling. Returns the cases that got them: a `Scorer`'s may not."""

    def handling_of(run: str, key: Key) -> Handling:
        return resolution.studies[run][key.subject].cases[key].handling

    wanted = {case: replace(handling_of(*case), **fields) for case, fields in changes.items()}
    by_subject: dict[str, dict[str, dict[Key, Handling]]] = {}
    for (run, key), handling in wanted.items():
        if handling != handling_of(run, key):
            by_run = by_subject.setdefault(key.subject, {})
            by_run.setdefault(run, resolution.handlings_of(key.subject, [run])[run])[key] = handling
    if by_subject:
        reexamine(by_subject)
    return {case for case, handling in wanted.items() if handling_of(*case) == handling}
