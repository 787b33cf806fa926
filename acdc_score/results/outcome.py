"""What scoring gives: scored runs on the way in to the summaries, and tables on the way out."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from acdc_score.core.findings import Finding
from acdc_score.core.keys import ALL, Case, Patient, patient_key
from acdc_score.core.labels import Labels
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.table import Row, Table
from acdc_score.datasets.dataset import Dataset
from acdc_score.options.steps import TableKind
from acdc_score.results.gates import Change, Gate
from acdc_score.results.pictures import Pictures
from acdc_score.results.rows import CauseRow, ClinicalRow, FaultRow, GeometricRow, LeaderboardStart, SliceRow
from acdc_score.results.scores import Scores
from acdc_score.results.views import Part, with_view_columns
from acdc_score.version import DEFINITIONS, RESULTS_FORMAT, VERSION


class ReferenceCase(NamedTuple):
    """A case without volumes keeps its voxel counts, which its rows cannot give."""

    digest: str
    voxel_ml: float  # undefined for one slice, and without a voxel size
    grid_voxels: int = 0
    structure_voxels: Sequence[int] = ()
    has_spacing: bool = True
    is_stack: bool = False  # of several slices, so that its voxel counts give an ejection fraction

    @property
    def has_volumes(self) -> bool:
        return not math.isnan(self.voxel_ml)


@dataclass(frozen=True)
class ReferenceFacts:
    """All that summaries need to know of the reference. It is saved with the results."""

    dataset: Dataset
    patients: Mapping[str, Patient]
    cases: Mapping[Case, ReferenceCase]

    @property
    def has_spacing(self) -> bool:
        return all(case.has_spacing for case in self.cases.values())


@dataclass(frozen=True)
class RunAnalysis:
    slices: Mapping[Case, Sequence[SliceRow]]
    faults: Mapping[Case, Sequence[FaultRow]]
    interior: Scores
    causes: Mapping[Case, Sequence[CauseRow]] | None  # None in saved results that have no causes.csv


def of_view(name: str, view: str) -> str:
    """What one view's part of a run or a method is called."""
    return f"{name} ({view})" if view else name


@dataclass(frozen=True)
class ScoredRun:
    name: str
    scores: Scores
    reading: Mapping[str, Any]  # the options that it was read with
    groupings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # a level per patient, by name
    analysis: RunAnalysis | None = None
    unlabelled: tuple[str, ...] = ()  # structures that keep their rows, and count for nothing
    method: str | None = None  # of which it is one training run
    ignored: Sequence[str] = ()  # the codes of the doubts that --ignore overruled
    repaired: Sequence[str] = ()
    is_withheld: bool = False  # its rows were saved under a doubt, so it gets no figure
    details: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # the rows of `DETAILS`, by table
    biplane: Collection[str] = ()  # the patients whose measures come from two long-axis views
    view: str = ""  # if it is one view's part of a run that has several

    @property
    def whole(self) -> str:
        """The name of the run that it is a part of."""
        return self.name.removesuffix(of_view("", self.view))

    def narrowed(
        self, name: str, cases: Collection[Case], structures: Sequence[str], metrics: Sequence[str]
    ) -> "ScoredRun":
        patients = {case.patient for case in cases}

        def kept(by_case: Mapping[Case, Sequence[Any]]) -> dict[Case, Sequence[Any]]:
            return {
                case: [row._replace(run=name) for row in by_case[case]] for case in by_case if case in cases
            }

        def counts(row: Any) -> bool:
            key = patient_key(row.patient)
            return Case(key, row.phase) in cases if hasattr(row, "phase") else key in patients

        if analysis := self.analysis:
            interior = analysis.interior.of_cases(cases, structures, metrics)
            causes = None if analysis.causes is None else kept(analysis.causes)
            analysis = RunAnalysis(kept(analysis.slices), kept(analysis.faults), interior, causes)
        details = {
            table: [row._replace(run=name) for row in rows if counts(row)]
            for table, rows in self.details.items()
        }
        details["review"] = [row._replace(rank=at) for at, row in enumerate(details.get("review", ()), 1)]
        return replace(
            self,
            name=name,
            scores=self.scores.of_cases(cases, structures, metrics),
            analysis=analysis,
            details=details,
            biplane=patients.intersection(self.biplane),
        )

    @cached_property
    def counted(self) -> Scores:
        return self.scores.without(self.unlabelled)

    def levels(self, patients: Mapping[str, Patient]) -> dict[str, dict[str, str]]:
        """By the name of each grouping: the level of each of its patients that has one, by key."""
        scored = self.scores.patients
        groupings = {"group": {key: patients[key].group for key in scored}, **self.groupings}
        return {
            name: {key: levels[key] for key in scored if levels.get(key)}
            for name, levels in groupings.items()
        }


def parts_of(runs: Iterable[ScoredRun]) -> dict[str, Part]:
    """Of the runs and of their methods."""
    return {
        name: Part(name.removesuffix(of_view("", run.view)), run.view, run.biplane)
        for run in runs
        for name in filter(None, (run.method, run.name))
    }


class Mark(Enum):
    BEST = auto()
    CLOSE = auto()


class Method(NamedTuple):
    runs: Sequence[str]
    rank: int
    rank_shares: Sequence[float] = ()  # of the resamples that give rank 1, 2 and so on


class Display(NamedTuple):
    """What the tables for people were asked to show."""

    layout: TableKind = TableKind.CHALLENGE
    percent: bool = False
    all_published: bool = False
    also: Sequence[str] = ()
    groupings: Sequence[str] = ()
    analysis: bool = False
    review: bool = False
    is_compact: bool = False  # so that the console's tables take about a screen


@dataclass(frozen=True)
class Cohort:
    """Runs that were scored on the same cases. Only they are ranked and tested against each other."""

    number: int
    signature: str
    runs: Sequence[str]  # in order of rank
    n_patients: int
    n_cases: int
    shows_published: bool
    marks: Mapping[GeometricMean | str, Mapping[str, Mark]] = field(
        default_factory=dict
    )  # by mean or measure
    rank_shares: Sequence[Sequence[float]] = ()
    least_adjusted_p: float | None = None  # when it is too high for any test to show a difference
    standings: Mapping[str, LeaderboardStart] = field(default_factory=dict)  # by run
    structures: Sequence[str] = ()  # those that count
    unlabelled: Sequence[str] = ()  # parts of every heart that no case of the reference has
    n_people: int = 0
    n_cases_without_spacing: int = 0
    phases: Sequence[str] = ()
    n_flat_cases: int = 0
    n_lost_cases: Mapping[str, int] = field(default_factory=dict)  # by run: missing, invalid or blank
    methods: Mapping[str, Method] = field(default_factory=dict)  # in order of rank, if any run has one
    view: str = ""  # if the results have several
    is_further: bool = False  # an earlier cohort has the same view
    n_biplane: int = 0  # the patients whose volumes come from two long-axis views
    n_single_plane: int = 0

    @property
    def has_maps(self) -> bool:
        """If not, one side was a table of volumes, and there are only clinical measures."""
        return bool(self.standings)

    @property
    def entrants(self) -> dict[str, Sequence[str]]:
        """What the tables show a row for, each with its runs: the methods, or else the runs."""
        return {name: method.runs for name, method in self.methods.items()} or {
            run: [run] for run in self.runs
        }


@dataclass(frozen=True)
class ResultFiles:
    """What a results folder holds. Tables are named after their files, without `.csv`."""

    manifest: Mapping[str, Any]
    tables: Mapping[str, Table[Any]]
    report_html: str | None = None
    figures: Mapping[str, bytes] = field(default_factory=dict)  # by file name
    kept_baseline: Path | None = None  # a folder that these results may not replace


def describe(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What every manifest starts with. None holds a time or a path: the same input gives the same bytes."""
    return {
        "format": RESULTS_FORMAT,
        "kind": kind,
        "version": VERSION,
        "definitions": DEFINITIONS,
        "settings": settings,
    }


@dataclass(frozen=True)
class Outcome:
    results: ResultFiles
    ok: bool
    cohorts: Sequence[Cohort]
    dataset: Dataset = field(default_factory=lambda: Dataset("", Labels.of({})))
    ranked_metrics: Sequence[str] = ()
    runs: Mapping[str, ScoredRun] = field(default_factory=dict)
    patients: Mapping[str, Patient] = field(default_factory=dict)
    display: Display = field(default_factory=Display)
    pictures: Pictures = field(default_factory=Pictures)
    tabled: Sequence[Cohort] = ()  # those without label maps on both sides, which are not ranked
    notes: Sequence[str] = ()  # on how the input was taken; unlike findings, they fail nothing
    gates: Sequence[Gate] = ()
    changes: Sequence[Change] = ()
    baseline: str | None = None  # the name of its run
    old_findings: Collection[Finding] = ()  # that were printed when their runs were scored

    @cached_property
    def means(self) -> dict[Row, GeometricRow]:
        """By run, metric, structure and phase."""
        return self.results.tables["geometric"].keyed("run", "metric", "structure", "phase")

    @cached_property
    def agreement(self) -> dict[Row, ClinicalRow]:
        """By run and measure."""
        return self.results.tables["clinical"].keyed("run", "measure")

    @cached_property
    def files(self) -> ResultFiles:
        """The results as they are saved, where a view is a column and no part of a name."""
        return replace(self.results, tables=with_view_columns(self.results.tables, self.parts, self.patients))

    @property
    def parts(self) -> dict[str, Part]:
        return parts_of(self.runs.values())

    def mean(self, run: str, metric: str, structure: str = ALL, phase: str = ALL) -> float:
        row = self.means.get((run, metric, structure, phase))
        return row.mean if row else math.nan

    def kept_largest(self, run: str) -> str | None:
        """The run's --keep-largest."""
        piece: str | None = self.runs[run].reading.get("keep_largest")
        return piece

    def levels_of(self, run: str) -> dict[str, dict[str, str]]:
        return self.runs[run].levels(self.patients)

    def cohort_of(self, run: str) -> Cohort:
        return next(cohort for cohort in (*self.cohorts, *self.tabled) if run in cohort.runs)

    @property
    def ranked_runs(self) -> list[str]:
        return [run for cohort in self.cohorts for run in cohort.runs]
