"""What comes out of the summaries: tables, findings, and the cohorts in which runs are ranked."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from acdc_score.core.findings import Finding, FindingRow, Note, passes
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.labels import Labels
from acdc_score.core.metrics import GeometricMean, Mark
from acdc_score.core.patients import Patients
from acdc_score.core.table import Row, Table
from acdc_score.datasets.dataset import Dataset
from acdc_score.options.steps import TableKind
from acdc_score.results.files import ResultFiles, as_saved
from acdc_score.results.gates import Change, Gate
from acdc_score.results.pictures import Pictures
from acdc_score.results.rows import ClinicalRow, GeometricRow, LeaderboardStart
from acdc_score.results.runs import Groupings, Reference, ScoredRun
from acdc_score.structs import Struct, field


class Method(NamedTuple):
    """Several runs that differ only by their training seed, and their rank together."""

    runs: Sequence[RunKey]
    rank: int
    rank_shares: Sequence[float] = ()  # of the resamples that give rank 1, 2 and so on


class Display(Struct, frozen=True):
    """What the tables for people were asked to show."""

    layout: TableKind = TableKind.CHALLENGE
    percent: bool = False
    all_published: bool = False
    also: Sequence[str] = ()
    groupings: Sequence[str] = ()
    analysis: bool = False
    review: bool = False
    is_compact: bool = False  # so that the console's tables take about a screen


class Cohort(Struct, frozen=True):
    """Runs that were scored on the same cases. Only they are ranked and tested against each other."""

    number: int
    signature: str
    runs: Sequence[RunKey]  # in order of rank
    n_patients: int
    n_cases: int
    shows_published: bool
    marks: Mapping[GeometricMean | str, Mapping[RunKey, Mark]] = {}
    rank_shares: Sequence[Sequence[float]] = ()
    least_adjusted_p: float | None = None  # when it is too high for any test to show a difference
    standings: Mapping[RunKey, LeaderboardStart] = {}  # by run
    structures: Sequence[str] = ()  # those that count
    unlabelled: Sequence[str] = ()  # parts of every heart that no case of the reference has
    n_people: int = 0
    n_cases_without_spacing: int = 0
    phases: Sequence[str] = ()
    n_flat_cases: int = 0
    n_lost_cases: Mapping[RunKey, int] = {}  # by run: missing, invalid or blank
    methods: Mapping[RunKey, Method] = {}  # in order of rank, if any run has one
    view: str = ""  # if the results have several
    is_further: bool = False  # an earlier cohort has the same view
    n_biplane: int = 0  # the patients whose volumes come from two long-axis views
    n_single_plane: int = 0

    @property
    def has_maps(self) -> bool:
        """Whether both sides were label maps. Beside a table of volumes there are only clinical measures."""
        return bool(self.standings)

    @property
    def entrants(self) -> dict[RunKey, Sequence[RunKey]]:
        """What the tables show a row for, each with its runs: the methods, or else the runs."""
        of_methods = {name: method.runs for name, method in self.methods.items()}
        return of_methods or {run: [run] for run in self.runs}


_NO_REFERENCE = Reference(Dataset("", Labels.of({})), Patients(), {})  # as in `diagnosis`


class Outcome(Struct, frozen=True, dict=True):
    """All that a command has found. Its tables hold runs and patients as values, and `files` as text."""

    manifest: Mapping[str, Any]
    tables: Mapping[str, Table[Any]]
    findings: Sequence[Finding]
    notes: Sequence[Note] = ()  # on how the input was taken; unlike findings, they fail nothing
    reference: Reference = _NO_REFERENCE
    runs: Mapping[RunKey, ScoredRun] = {}
    cohorts: Sequence[Cohort] = ()
    tabled: Sequence[Cohort] = ()  # those without label maps on both sides, which are not ranked
    ranked_metrics: Sequence[str] = ()  # the geometric ones; Dice stands in if only measures are ranked
    ranked_by: Sequence[str] = ()  # just what the ranks rest on, be it metrics or clinical measures
    display: Display = field(default_factory=Display)
    gates: Sequence[Gate] = ()
    changes: Sequence[Change] = ()
    baseline: str | None = None  # the name of its run
    kept_baseline: Path | None = None  # a folder that these results may not replace
    old_findings: Collection[Finding] = ()  # that were printed when their runs were scored
    pictures: Pictures = field(default_factory=Pictures)
    report_html: str | None = None
    figures: Mapping[str, bytes] = {}  # by file name
    methods_md: str | None = None
    n_patients_offered: int = 0  # by the reference, before any was left out; 0 if that is not known

    @property
    def ok(self) -> bool:
        return passes(self.findings, self.settings["strict"])

    @property
    def settings(self) -> Any:
        return self.manifest["settings"]

    @property
    def dataset(self) -> Dataset:
        return self.reference.dataset

    @property
    def patients(self) -> Patients:
        return self.reference.patients

    @cached_property
    def files(self) -> ResultFiles:
        """The results as they are saved."""
        runs, has_views = self.runs.values(), self.reference.has_views
        biplane = {name: run.biplane for run in runs if run.biplane for name in run.readers or [run.name]}
        tables = {name: as_saved(table, has_views, biplane) for name, table in self.tables.items()}
        tables["findings"] = Table.of(FindingRow, (finding.row() for finding in self.findings))
        return ResultFiles(
            self.manifest, tables, self.report_html, self.figures, self.kept_baseline, self.methods_md
        )

    @cached_property
    def means(self) -> dict[Row, GeometricRow]:
        """The rows of geometric.csv, by run, metric, structure and phase."""
        return self.tables["geometric"].keyed("run", "metric", "structure", "phase")

    @cached_property
    def agreement(self) -> dict[Row, ClinicalRow]:
        """The rows of clinical.csv, by run and measure."""
        return self.tables["clinical"].keyed("run", "measure")

    def rows(self, table: str, runs: Collection[RunKey] | None = None) -> list[Any]:
        """The rows of a table, or only those of these runs. Empty if the results lack the table."""
        rows = self.tables[table].rows if table in self.tables else ()
        return [row for row in rows if runs is None or row.run in runs]

    def mean(self, run: RunKey, metric: str, structure: str = ALL, phase: str = ALL) -> float:
        row = self.means.get((run, metric, structure, phase))
        return row.mean if row else math.nan

    def kept_largest(self, run: RunKey) -> str:
        """The run's --keep-largest."""
        return str(self.runs[run].reading.get("keep_largest") or "")

    def levels_of(self, run: RunKey) -> Groupings:
        return self.runs[run].levels(self.patients)

    def cohort_of(self, run: RunKey) -> Cohort:
        return next(cohort for cohort in (*self.cohorts, *self.tabled) if run in cohort.runs)

    @property
    def ranked_runs(self) -> list[RunKey]:
        return [run for cohort in self.cohorts for run in cohort.runs]
