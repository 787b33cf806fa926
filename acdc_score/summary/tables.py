"""The tables of each kind of results. Saving, opening and documenting one need only its entry here.

A table with `is_wanted=None` is saved only if it has a row.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from acdc_score.core.keys import RunKey
from acdc_score.core.measures import MeasureValue
from acdc_score.core.table import Row, TableRecord
from acdc_score.options.steps import TableKind
from acdc_score.results import rows
from acdc_score.results.table_list import TableList
from acdc_score.summary.analysis import breakdown_rows, clinical_breakdown_rows, level_rows
from acdc_score.summary.clinical import patient_rows, reclassified_rows
from acdc_score.summary.cohort import group_rows, normal_rows
from acdc_score.summary.means import case_rows, detection_rows
from acdc_score.summary.ranks.leaderboard import leaderboard_columns, leaderboard_rows
from acdc_score.summary.ranks.methods import method_pair_rows, method_ranking_rows, method_rows
from acdc_score.summary.ranks.ranking import ranking_rows
from acdc_score.summary.review_order import quality_rows, review_rows, sign_rows
from acdc_score.summary.summary import Summary
from acdc_score.version import AGREEMENT, MEASURE, SCORE

SCORE_TABLES = TableList[Summary]()
MEASURE_TABLES = TableList[Summary]()
AGREEMENT_TABLES = TableList[Summary]()
TABLES = {SCORE: SCORE_TABLES, MEASURE: MEASURE_TABLES, AGREEMENT: AGREEMENT_TABLES}

_metrics = attrgetter("metrics")
_is_analysed = attrgetter("options.analysis.is_asked")
_has_methods = attrgetter("methods")


def _add_details(tables: TableList[Summary], name: str, row_is: str, by_view: bool = True) -> None:
    """Adds one of `rows.DETAILS`. One of the analysis is saved if every analysed run has it."""

    def detail_rows(summary: Summary) -> Iterator[Row]:
        for run in summary.runs_with_rows if by_view else summary.whole_runs:
            yield from run.rows(name, summary.reference.patients)

    def all_have_it(summary: Summary) -> bool:
        return {name in run.details for run in summary.runs if run.interior} == {True}

    is_wanted = all_have_it if name in rows.ANALYSIS_TABLES else None
    tables.append(TableRecord(name, rows.DETAILS[name], row_is, detail_rows, is_wanted))


def _compares_rules(summary: Summary) -> bool:
    return summary.is_comparison or summary.options.analysis.is_asked


def _compares_rules_of_methods(summary: Summary) -> bool:
    return _compares_rules(summary) and bool(summary.methods)


def _has_thresholds(summary: Summary) -> bool:
    return any(measure.thresholds for measure in summary.reference.dataset.possible_measures.values())


def _has_interior(summary: Summary) -> bool:
    return any(run.interior for run in summary.runs)


def _challenge_columns(summary: Summary) -> Iterable[str]:
    return leaderboard_columns(summary.reference.dataset, summary.rules)


@SCORE_TABLES.table("cases", rows.CaseStart, more_columns=_metrics)
def _cases(summary: Summary) -> Iterator[Row]:
    """A row per case and structure, with a column per metric."""
    for run in summary.runs_by_view:  # also those that get no figure
        yield from case_rows(run.key, run.scores, summary.reference.patients)


@SCORE_TABLES.table("patients", rows.PatientRow)
def _patients(summary: Summary) -> Iterable[Row]:
    """A row per patient and clinical measure; `status` is `ok` or `failed`."""
    return (row for run in summary.runs for row in patient_rows(run, summary.reference))


@SCORE_TABLES.table("geometric", rows.GeometricRow)
def _geometric(summary: Summary) -> Iterable[Row]:
    """A row per mean. `structure` and `phase` may be `all`. `std` is over the rows, and `std_patients` over
    the patients' means.
    """
    return summary.figures.geometric.values()


@SCORE_TABLES.table("clinical", rows.ClinicalRow)
def _clinical(summary: Summary) -> Iterable[Row]:
    """A row per clinical measure."""
    return summary.figures.clinical.values()


@SCORE_TABLES.table("reclassified", rows.ReclassifiedRow, is_wanted=_has_thresholds)
def _reclassified(summary: Summary) -> Iterator[Row]:
    """A row per patient whom only one of prediction and reference puts under a threshold."""
    for run, measures in summary.measures.items():
        yield from reclassified_rows(run, measures, summary.reference.patients)


@SCORE_TABLES.table("normal", rows.ScoredNormalRow, is_wanted=attrgetter("normal"))
def _normal(summary: Summary) -> Iterable[Row]:
    """A row per patient and measure of `--normal`."""
    return (row for run in summary.runs for row in normal_rows(run, summary.reference, summary.normal))


@SCORE_TABLES.table("acceptance", rows.AcceptanceRow, is_wanted=None)
def _acceptance(summary: Summary) -> Iterable[Row]:
    """A row per tolerance of `--accept`."""
    return summary.acceptance


@SCORE_TABLES.table("gates", rows.GateRow, is_wanted=None)
def _gates(summary: Summary) -> Iterator[Row]:
    """A row per gate of `--min`, `--max` or `--baseline`. A margin's value is by how much the run is
    worse.
    """
    for gate in summary.gates:
        yield rows.GateRow(gate.run, gate.kind, str(gate.quantity), gate.value, gate.limit, gate.passed)


@SCORE_TABLES.table("changes", rows.ChangeRow, is_wanted=None)
def _changes(summary: Summary) -> Iterable[Row]:
    """A row per value of a case or a patient, with `--baseline`. A clinical measure has the phase `all`."""
    return (row for both in summary.beside_baseline for row in both.rows())


@SCORE_TABLES.table("mean_changes", rows.MeanChangeRow, is_wanted=None)
def _mean_changes(summary: Summary) -> Iterator[Row]:
    """A row per mean that is shown, with `--baseline`."""
    for mean in summary.changes:
        figures = mean.baseline, mean.value, mean.change, mean.ci_low, mean.ci_high
        yield rows.MeanChangeRow(mean.run, str(mean.quantity), *figures)


_add_details(SCORE_TABLES, "voxels", "case and structure, with its counts of voxels", by_view=False)
_add_details(SCORE_TABLES, "segments", "case and AHA segment, in mm, with `--measures wall`")
_add_details(SCORE_TABLES, "frames", "frame, counted from 0, and structure, with `--measures cine`")
_add_details(
    SCORE_TABLES,
    "reliability",
    "case, structure and bin of probability from 0 to 19, with a metric of calibration",
)


@SCORE_TABLES.table("review", rows.ReviewRow, is_wanted=None)
def _review(summary: Summary) -> Iterable[Row]:
    """A row per patient, the most doubtful without the reference first, with `--analyze`."""
    return (row for run in summary.runs for row in review_rows(run, summary.reference))


@SCORE_TABLES.table("review_quality", rows.ReviewQualityRow, is_wanted=None)
def _review_quality(summary: Summary) -> Iterable[Row]:
    """A row per kind of error that the order of `review.csv` should find."""
    return (row for run in summary.runs for row in quality_rows(run, summary.measures[run.key]))


@SCORE_TABLES.table("detection", rows.DetectionRow, is_wanted=None)
def _detection(summary: Summary) -> Iterable[Row]:
    """A row per structure that the reference lacks in some cases, if there is one."""
    return (row for run in summary.runs for row in detection_rows(run, summary.reference))


@SCORE_TABLES.table("leaderboard", rows.LeaderboardStart, more_columns=_challenge_columns)
def _leaderboard(summary: Summary) -> Iterator[Row]:
    """A row per run, with the challenge's columns too, such as `dice_lv_ed`, `hd_mm_lv_ed` and
    `lv_ef_corr`.
    """
    for cohort in summary.cohorts:
        yield from leaderboard_rows(cohort, summary.reference.dataset, summary.rules, summary.figures)


@SCORE_TABLES.table("pairs", rows.PairRow, is_wanted=None)
def _pairs(summary: Summary) -> Iterable[Row]:
    """A row per paired test, with two runs or more; also of a measure's absolute error, if
    `--metrics` names it or with `--against`.
    """
    return summary.pairs


@SCORE_TABLES.table("methods", rows.MethodRow, is_wanted=_has_methods)
def _methods(summary: Summary) -> Iterator[Row]:
    """A row per mean of a method, if runs have one."""
    for cohort in summary.cohorts:
        yield from method_rows(cohort, summary.metrics, summary.figures)


@SCORE_TABLES.table("method_pairs", rows.MethodPairRow, is_wanted=_has_methods)
def _method_pairs(summary: Summary) -> Iterator[Row]:
    """A row per test between methods."""
    for cohort in summary.cohorts:
        yield from method_pair_rows(cohort, summary.methods, summary.rules)


@SCORE_TABLES.table("rankings", rows.RankingRow, is_wanted=_compares_rules)
def _rankings(summary: Summary) -> Iterable[Row]:
    """A row per run and rule of ranking, with `--analyze` or in `compare`."""
    return (row for runs in summary.members for row in ranking_rows(runs, summary.rules.ranked_by))


@SCORE_TABLES.table("method_rankings", rows.MethodRankingRow, is_wanted=_compares_rules_of_methods)
def _method_rankings(summary: Summary) -> Iterator[Row]:
    """A row per method and rule of ranking, likewise."""
    for cohort in summary.cohorts:
        yield from method_ranking_rows(cohort, summary.methods, summary.rules)


@SCORE_TABLES.table("breakdown", rows.BreakdownRow, is_wanted=_is_analysed)
def _breakdown(summary: Summary) -> Iterator[Row]:
    """A row per mean in a group of patients, with `--analyze`, or in a region, with `--by region`."""
    for run in summary.runs:
        yield from breakdown_rows(run, summary.groups[run.key], summary.bootstrap)
        if summary.has_regions:
            from acdc_score.summary.regions import region_rows  # which a plain run does without

            yield from region_rows(run, summary.reference, summary.bootstrap)


@SCORE_TABLES.table("group_tests", rows.GroupTestRow, is_wanted=None)
def _group_tests(summary: Summary) -> Iterator[Row]:
    """A row per test between groups, with `--by` and `--table paper`. `run` may be a method."""
    if summary.options.tables.table == TableKind.PAPER and summary.asked_groupings:
        from acdc_score.summary.group_tests import group_test_rows  # it imports SciPy

        yield from group_test_rows(summary)


@SCORE_TABLES.table("clinical_breakdown", rows.ClinicalBreakdownRow, is_wanted=_is_analysed)
def _clinical_breakdown(summary: Summary) -> Iterator[Row]:
    """A row per clinical measure in a group of patients, with `--analyze`."""
    for groups in summary.groups.values():
        yield from clinical_breakdown_rows(groups, summary.reference)


@SCORE_TABLES.table("levels", rows.LevelRow, is_wanted=_is_analysed)
def _levels(summary: Summary) -> Iterable[Row]:
    """A row per way of averaging Dice, with `--analyze`."""
    return (row for run in summary.runs for row in level_rows(run, summary.reference))


_add_details(SCORE_TABLES, "slices", "slice and structure, with `--analyze`")
_add_details(SCORE_TABLES, "anatomy", "anatomical fault in a slice, with `--analyze`")
_add_details(SCORE_TABLES, "causes", "case and structure, with `--analyze`")


@SCORE_TABLES.table("interior", rows.CaseStart, is_wanted=_has_interior, more_columns=_metrics)
def _interior(summary: Summary) -> Iterator[Row]:
    """A row per case and structure without its first and last slice, with `--analyze` and a column per
    metric.
    """
    for run in summary.runs_with_rows:
        if run.interior:
            yield from case_rows(run.key, run.interior, summary.reference.patients)


# In `measure` nothing is pooled, so a patient's views stay together.


def _measures_taken(summary: Summary) -> list[str]:
    taken = {name for run in summary.whole_runs for name in run.measures}
    return [name for name in summary.reference.dataset.measures if name in taken]


@MEASURE_TABLES.table("patients", rows.PatientRow)
def _measured_patients(summary: Summary) -> Iterable[Row]:
    """A row per patient and clinical measure; `reference` is empty."""
    return (row for run in summary.whole_runs for row in patient_rows(run, summary.reference))


@MEASURE_TABLES.table("measures", rows.MeasuresStart, more_columns=_measures_taken)
def _measures(summary: Summary) -> Iterator[Row]:
    """A row per patient, with a column per measure."""
    names = _measures_taken(summary)
    for run in summary.whole_runs:
        for patient in map(summary.reference.patients.__getitem__, run.scans):
            values = (run.measures.get(name, {}).get(patient.scan, MeasureValue()) for name in names)
            yield run.key, patient, patient.group, *(value.number for value in values)


@MEASURE_TABLES.table("breakdown", rows.GroupMeanRow, is_wanted=None)
def _groups(summary: Summary) -> Iterator[Row]:
    """A row per clinical measure in a group of patients, with `--metadata` or `--by`."""
    for run in summary.whole_runs if summary.asked_groupings else ():
        yield from group_rows(run, summary.reference, summary.asked_groupings)


@MEASURE_TABLES.table("normal", rows.NormalRow, is_wanted=attrgetter("normal"))
def _measured_normal(summary: Summary) -> Iterable[Row]:
    """A row per patient and measure of `--normal`."""
    return (row for run in summary.whole_runs for row in normal_rows(run, summary.reference, summary.normal))


@MEASURE_TABLES.table("review", rows.ReviewRow)
def _measured_review(summary: Summary) -> Iterable[Row]:
    """A row per patient, the most doubtful first."""
    return (row for run in summary.whole_runs for row in review_rows(run, summary.reference))


@MEASURE_TABLES.table("signs", rows.SignRow)
def _signs(summary: Summary) -> Iterable[Row]:
    """A row per patient and kind of sign that adds to its risk."""
    return (row for run in summary.whole_runs for row in sign_rows(run, summary.reference))


_add_details(MEASURE_TABLES, "segments", "case and AHA segment, with `--measures wall`", by_view=False)
_add_details(MEASURE_TABLES, "frames", "frame and structure, with `--measures cine`", by_view=False)


@MEASURE_TABLES.table("drift", rows.DriftRow, is_wanted=None)
def _drift(summary: Summary) -> Iterable[Row]:
    """A row per measure or fault's rate, with `--baseline`."""
    return summary.drift


def _by_readers(summary: Summary, run_rows: Iterable[Any], row_type: Any, *columns: str) -> Iterator[Row]:
    """Rows of runs as rows of readers. Each pair of readers is scored as a run of b against the reference a.

    `columns` are the fields to take from a run's row, where they are not named as those of `row_type`.
    """
    readers = {run.name: run.readers for run in summary.whole_runs}
    cells_of = attrgetter(*(columns or row_type._fields[2:]))
    for row in run_rows:
        yield row_type(*(RunKey(reader, row.run.view) for reader in readers[row.run.name]), *cells_of(row))


@AGREEMENT_TABLES.table("agreement", rows.AgreementRow)
def _reader_means(summary: Summary) -> Iterable[Row]:
    """A row per mean between two readers."""
    return _by_readers(summary, _geometric(summary), rows.AgreementRow)


@AGREEMENT_TABLES.table("cases", rows.ReaderCaseStart, more_columns=_metrics)
def _reader_cases(summary: Summary) -> Iterator[Row]:
    """A row per case and structure between two readers, with a column per metric."""
    for run in summary.runs_by_view:
        readers = [RunKey(reader, run.key.view) for reader in run.readers]
        yield from (
            (*readers, *row[1:]) for row in case_rows(run.key, run.scores, summary.reference.patients)
        )


@AGREEMENT_TABLES.table("patients", rows.ReaderPatientRow)
def _reader_patients(summary: Summary) -> Iterable[Row]:
    """A row per patient and clinical measure between two readers."""
    columns = "patient", "measure", "unit", "reference", "value"
    return _by_readers(summary, _patients(summary), rows.ReaderPatientRow, *columns)


@AGREEMENT_TABLES.table("clinical", rows.ClinicalAgreementRow)
def _reader_measures(summary: Summary) -> Iterable[Row]:
    """A row per clinical measure between two readers."""
    return _by_readers(summary, _clinical(summary), rows.ClinicalAgreementRow)
