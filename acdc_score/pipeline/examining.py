"""From one study to a small result that holds no voxel. The same files and settings give the same result."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

from acdc_score.checks.catalogue import CHECKS, REFERENCE_CHECKS
from acdc_score.checks.records import Check, StudyCheck
from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import REFERENCE, Key, Scan, Status
from acdc_score.core.measures import CINE, Measure, MeasureTable
from acdc_score.core.patients import Patient
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.table import Row
from acdc_score.loading.maps import SPACING_DOUBT
from acdc_score.loading.studies import StudyLoader
from acdc_score.loading.study import Case, Handling, LoadedMap, Study
from acdc_score.measures.clinical import Features, features_of, measures_of_cases, measures_of_rows
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import StudyTask
from acdc_score.results.review import Sign
from acdc_score.results.runs import ReferenceCase
from acdc_score.structs import Struct, field, replace

Handlings: TypeAlias = Mapping[str, Mapping[Key, Handling]]  # by run


class CaseResult(Struct, frozen=True):
    """What is kept of one label map."""

    path: str
    frame: int | None  # if it is one of a series
    handling: Handling
    problems: Sequence[Problem]  # of reading it
    evidence: Mapping[str, Any]  # by the check's name
    features: Features | Status  # or why it has none
    product: Any  # see `Examiner`


class StudyResult(Struct, frozen=True):
    """What is kept of one subject, of one run or of the reference."""

    cases: Mapping[Key, CaseResult]
    measures: MeasureTable
    patients: Mapping[Scan, Patient]  # with the frames of ED and ES that the reference's voxels have shown
    is_table: bool = False
    findings: Sequence[Finding] = ()  # they name no run
    frames: Mapping[Key, Sequence[Row]] = {}  # of frames.csv
    between: Mapping[Key, Any] = {}  # of the reference alone: see `Examiner.compare`
    depends_on_all_runs: bool = False
    cine_signs: Mapping[Scan, Sequence[Sign]] = {}  # if its cases have signs


def nothing(_case: Case) -> None:
    """The product of a command that measures nothing."""


def reference_case(loaded: LoadedMap) -> ReferenceCase | None:
    """What summaries need of a map of the reference. None if it has no labels."""
    if (labels := loaded.segmentation) is None:
        return None
    grid, digest = labels.grid, (loaded.as_saved or labels).derived(Segmentation.digest)
    return ReferenceCase(
        digest, grid.voxel_ml, grid.n_voxels, labels.counts, grid.has_spacing, not grid.flat_axes
    )


class Examiner(Struct, frozen=True):
    """Loads, checks and measures studies. It can be sent to another process."""

    reading: ReadingOptions
    produce: Callable[[Case], Any]  # what the command wants of each case of a run
    measures: Mapping[str, Measure] = {}
    checks: Sequence[Check[Any]] = field(default_factory=lambda: tuple(CHECKS))
    reference_checks: Sequence[StudyCheck[Any]] = field(default_factory=lambda: tuple(REFERENCE_CHECKS))
    describe: Callable[[LoadedMap], Any] = reference_case  # the product of each case of the reference
    # What it wants of one case's maps in all runs and in the reference, by run.
    compare: Callable[[Mapping[str, Segmentation | None]], Any] | None = None
    cost: float = 1  # of one case, in plain ones

    @property
    def settings(self) -> tuple[object, ...]:
        """All that decides a run's result beside its task, as values. Doubts are resolved only later."""
        ignore = tuple({SPACING_DOUBT}.intersection(self.reading.ignore))
        dataset = replace(self.reading.dataset, measures={}, published=None, note=None)
        reading = replace(self.reading, dataset=dataset, repair=False, ignore=ignore)
        checks = [check.name for check in self.checks], [check.name for check in self.reference_checks]
        return reading, self.produce, list(self.measures), checks

    def __call__(
        self, work: tuple[StudyTask, Handlings], done: Collection[str] = ()
    ) -> dict[str, StudyResult]:
        """By run: the result of each that `Handlings` names, unless it is `done`.

        The reference is read once for them all.
        """
        task, handlings = work
        loader, wanted = StudyLoader(task, self.reading), set(handlings).difference(done)
        reference, results = loader.reference, dict[str, StudyResult]()
        compares = self.compare is not None and REFERENCE in wanted
        maps = {key: {REFERENCE: reference.maps[key].segmentation} for key in reference.cases if compares}
        for run in (run for run in task.runs if run in (handlings if compares else wanted)):
            study = loader.load_run(run, handlings[run])
            if run in wanted:
                results[run] = self.examine_run(study, reference, task.groups)
            for key in maps:
                drawn = study.maps[key].segmentation if key in study.maps else None
                maps[key][run] = drawn and replace(drawn)  # without what was derived from it
        if REFERENCE in wanted:
            between = {key: self.compare(by_run) for key, by_run in maps.items() if self.compare}
            result = self.examine_reference(reference, task.groups)
            results[REFERENCE] = replace(result, between=between, depends_on_all_runs=compares)
        if any(each.may_be_cropped for each in reference.maps.values()):  # its grid then holds every run's
            return {run: replace(result, depends_on_all_runs=True) for run, result in results.items()}
        return results

    def examine_run(self, study: Study, reference: Study, groups: Collection[str] = ()) -> StudyResult:
        """One study of one run. `groups` holds those of --measures that need every frame."""
        cases = {key: self.examine_case(Case(key, study, reference)) for key in study.cases}
        result = self._result_of(study, reference, cases, groups)
        is_reviewed = any(getattr(case.product, "signs", None) for case in cases.values())
        if is_reviewed and (study.cycles or any(case.frame is not None for case in cases.values())):
            from acdc_score.measures.cine_signs import cine_signs  # which a plain run does without

            result = replace(result, cine_signs=cine_signs(study))
        if not (study.cycles and CINE in groups):
            return result
        from acdc_score.measures.cycles import frame_rows  # which a plain run does without

        return replace(result, frames=frame_rows(study, reference))

    def examine_case(self, case: Case) -> CaseResult:
        gatherers = {check.name: check.gather for check in self.checks}
        evidence = {name: gather(case) for name, gather in gatherers.items()}
        return self._case_result(case.key, case.run_map, case.judged, evidence, self.produce(case))

    def examine_reference(self, study: Study, groups: Collection[str] = ()) -> StudyResult:
        cases = {}
        for key in study.cases:
            loaded, row = study.maps[key], study.table_rows.get(key.scan)
            evidence = {check.name: check.gather(loaded) for check in self.reference_checks}
            n_structures = len(self.reading.reference_labels.structures)
            product = self.describe(loaded) if row is None else ReferenceCase.of_row(row, n_structures)
            cases[key] = self._case_result(key, loaded, loaded.segmentation, evidence, product)
        result = self._result_of(study, study, cases, groups)
        is_there = result.is_table or any(loaded.segmentation for loaded in study.maps.values())
        return result if is_there else replace(result, measures={})

    def _case_result(
        self,
        key: Key,
        loaded: LoadedMap,
        measured: Segmentation | None,
        evidence: Mapping[str, Any],
        product: Any,
    ) -> CaseResult:
        features = features_of(measured, key, self.measures) if measured else loaded.unread or Status.MISSING
        evidence = {name: gathered for name, gathered in evidence.items() if gathered is not None}
        path, frame = (loaded.file.path, loaded.file.frame) if loaded.file else ("", None)
        return CaseResult(path, frame, loaded.handling, loaded.problems, evidence, features, product)

    def _result_of(
        self, study: Study, reference: Study, cases: Mapping[Key, CaseResult], groups: Collection[str]
    ) -> StudyResult:
        if study.table_rows:
            patients = {scan: study.patients[scan] for scan in study.table_rows}
            return StudyResult(cases, measures_of_rows(study.table_rows), patients, is_table=True)
        result = self.result_of_cases(cases, study.patients)
        if not study.cycles:
            return replace(result, findings=study.findings)
        from acdc_score.measures.cycles import measures_of_cycles, odd_frames

        of_cycles = measures_of_cycles(study, reference, groups, self.reading.dataset.names.ed_frame)
        findings = [*study.findings, *odd_frames(study, reference)]
        return replace(result, measures=result.measures | of_cycles, findings=findings)

    def result_of_cases(
        self, cases: Mapping[Key, CaseResult], patients: Mapping[Scan, Patient]
    ) -> StudyResult:
        """For one subject's cases, however they came."""
        measures = measures_of_cases({key: case.features for key, case in cases.items()}, self.measures)
        return StudyResult(cases, measures, {key.scan: patients[key.scan] for key in cases})
