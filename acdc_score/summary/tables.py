"""The tables of each kind of results. Each is one record: saving, opening and documenting it need no more."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

from acdc_score.core.keys import RunKey
from acdc_score.core.measures import MeasureValue
from acdc_score.core.table import Row, TableRecord
from acdc_score.results import rows
from acdc_score.results.outcome import Cohort
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.summary.analysis import breakdown_rows, clinical_breakdown_rows, level_rows
from acdc_score.summary.clinical import patient_rows, reclassified_rows
from acdc_score.summary.means import case_rows, detection_rows
from acdc_score.summary.ranks.leaderboard import leaderboard_columns, leaderboard_rows
from acdc_score.summary.ranks.methods import method_pair_rows, method_ranking_rows, method_rows
from acdc_score.summary.ranks.ranking import ranking_rows
from acdc_score.summary.review_order import quality_rows, review_rows, sign_rows
from acdc_score.summary.summary import Summary
from acdc_score.version import AGREEMENT, MEASURE, SCORE

RowsOf: TypeAlias = Callable[[Summary], Iterable[Row]]


def _of_each_run(make: Callable[[ScoredRun, Reference], Iterable[Row]]) -> RowsOf:
    return lambda summary: (row for run in summary.runs for row in make(run, summary.reference))


def _of_whole_runs(make: Callable[[ScoredRun, Reference], Iterable[Row]]) -> RowsOf:
    return lambda summary: (row for run in summary.whole_runs for row in make(run, summary.reference))


def _of_details(name: str, row_is: str, runs: Callable[..., RowsOf] = _of_each_run) -> TableRecord[Summary]:
    """A table of the analysis is there if every analysed run has it, and any other if it has a row."""

    def all_have_it(summary: Summary) -> bool:
        return {name in run.details for run in summary.runs if run.interior} == {True}

    of_runs = runs(lambda run, reference: run.rows(name, reference.patients))
    return TableRecord(
        name, rows.DETAILS[name], row_is, of_runs, all_have_it if name in rows.ANALYSIS_TABLES else None
    )


def _is_analysed(summary: Summary) -> bool:
    return summary.options.analysis.is_asked


def _has_methods(summary: Summary) -> bool:
    return bool(summary.methods)


def _compares_rules(summary: Summary) -> bool:
    return summary.is_comparison or _is_analysed(summary)


def _has_thresholds(summary: Summary) -> bool:
    return any(measure.thresholds for measure in summary.reference.dataset.possible_measures.values())


def _metrics(summary: Summary) -> Iterable[str]:
    return summary.metrics


def _case_rows(summary: Summary) -> Iterator[Row]:
    """Also of the runs that get no figure."""
    return (
        row
        for run in summary.runs_by_view
        for row in case_rows(run.key, run.scores, summary.reference.patients)
    )


def _interior_rows(run: ScoredRun, reference: Reference) -> Iterable[Row]:
    return case_rows(run.key, run.interior, reference.patients) if run.interior else ()


def _reclassified_rows(summary: Summary) -> Iterator[Row]:
    for run, measures in summary.measures.items():
        yield from reclassified_rows(run, measures, summary.reference.patients)


def _gate_rows(summary: Summary) -> Iterator[Row]:
    for gate in summary.gates:
        yield rows.GateRow(gate.run, gate.kind, str(gate.quantity), gate.value, gate.limit, gate.passed)


def _mean_change_rows(summary: Summary) -> Iterator[Row]:
    for mean in summary.changes:
        figures = mean.baseline, mean.value, mean.change, mean.ci_low, mean.ci_high
        yield rows.MeanChangeRow(mean.run, str(mean.quantity), *figures)


def _of_each_cohort(make: Callable[[Cohort, Summary], Iterable[Row]]) -> RowsOf:
    return lambda summary: (row for cohort in summary.cohorts for row in make(cohort, summary))


SCORE_TABLES: list[TableRecord[Summary]] = [
    TableRecord(
        "cases",
        rows.CaseStart,
        "case and structure, with a column per metric",
        _case_rows,
        more_columns=_metrics,
    ),
    TableRecord(
        "patients",
        rows.PatientRow,
        "patient and clinical measure; `status` is `ok` or `failed`",
        _of_each_run(patient_rows),
    ),
    TableRecord(
        "geometric",
        rows.GeometricRow,
        "mean. `structure` and `phase` may be `all`. `std` is over the rows, "
        "and `std_patients` over the patients' means",
        lambda summary: summary.figures.geometric.values(),
    ),
    TableRecord(
        "clinical", rows.ClinicalRow, "clinical measure", lambda summary: summary.figures.clinical.values()
    ),
    TableRecord(
        "reclassified",
        rows.ReclassifiedRow,
        "patient whom only one of prediction and reference puts under a threshold",
        _reclassified_rows,
        _has_thresholds,
    ),
    TableRecord("acceptance", rows.AcceptanceRow, "tolerance of `--accept`", attrgetter("acceptance"), None),
    TableRecord(
        "gates",
        rows.GateRow,
        "gate of `--min`, `--max` or `--baseline`. A margin's value is by how much the run is worse",
        _gate_rows,
        None,
    ),
    TableRecord(
        "changes",
        rows.ChangeRow,
        "value of a case or a patient, with `--baseline`. A clinical measure has the phase `all`",
        lambda summary: (row for both in summary.beside_baseline for row in both.rows()),
        None,
    ),
    TableRecord(
        "mean_changes", rows.MeanChangeRow, "mean that is shown, with `--baseline`", _mean_change_rows, None
    ),
    _of_details("voxels", "case and structure, with its counts of voxels", _of_whole_runs),
    _of_details("segments", "case and AHA segment, in mm, with `--measures wall`"),
    _of_details("frames", "frame, counted from 0, and structure, with `--measures cine`"),
    _of_details(
        "reliability", "case, structure and bin of probability from 0 to 19, with a metric of calibration"
    ),
    TableRecord(
        "review",
        rows.ReviewRow,
        "patient, the most doubtful without the reference first, with `--analyze`",
        _of_each_run(review_rows),
        None,
    ),
    TableRecord(
        "review_quality",
        rows.ReviewQualityRow,
        "kind of error that the order of `review.csv` should find",
        lambda summary: (row for run in summary.runs for row in quality_rows(run, summary.measures[run.key])),
        None,
    ),
    TableRecord(
        "detection",
        rows.DetectionRow,
        "structure that the reference lacks in some cases, if there is one",
        _of_each_run(detection_rows),
        None,
    ),
    TableRecord(
        "leaderboard",
        rows.LeaderboardStart,
        "run, with the challenge's columns too, such as `dice_lv_ed`, `hd_mm_lv_ed` and `lv_ef_corr`",
        _of_each_cohort(
            lambda cohort, of: leaderboard_rows(cohort, of.reference.dataset, of.rules, of.figures)
        ),
        more_columns=lambda summary: leaderboard_columns(summary.reference.dataset, summary.rules),
    ),
    TableRecord(
        "pairs",
        rows.PairRow,
        "paired test, with two runs or more; with `--against`, also of each measure's absolute error",
        attrgetter("pairs"),
        None,
    ),
    TableRecord(
        "methods",
        rows.MethodRow,
        "mean of a method, if runs have one",
        _of_each_cohort(lambda cohort, summary: method_rows(cohort, summary.metrics, summary.figures)),
        _has_methods,
    ),
    TableRecord(
        "method_pairs",
        rows.MethodPairRow,
        "test between methods",
        _of_each_cohort(lambda cohort, summary: method_pair_rows(cohort, summary.methods, summary.rules)),
        _has_methods,
    ),
    TableRecord(
        "rankings",
        rows.RankingRow,
        "run and rule of ranking, with `--analyze` or in `compare`",
        lambda of: (row for runs in of.members for row in ranking_rows(runs, of.rules.ranked_metrics)),
        _compares_rules,
    ),
    TableRecord(
        "method_rankings",
        rows.MethodRankingRow,
        "method and rule of ranking, likewise",
        _of_each_cohort(lambda cohort, summary: method_ranking_rows(cohort, summary.methods, summary.rules)),
        lambda summary: _compares_rules(summary) and _has_methods(summary),
    ),
    TableRecord(
        "breakdown",
        rows.BreakdownRow,
        "mean in a group of patients, with `--analyze`",
        lambda of: (row for run in of.runs for row in breakdown_rows(run, of.groups[run.key], of.bootstrap)),
        _is_analysed,
    ),
    TableRecord(
        "clinical_breakdown",
        rows.ClinicalBreakdownRow,
        "clinical measure in a group of patients, with `--analyze`",
        lambda of: (
            row for groups in of.groups.values() for row in clinical_breakdown_rows(groups, of.reference)
        ),
        _is_analysed,
    ),
    TableRecord(
        "levels",
        rows.LevelRow,
        "way of averaging Dice, with `--analyze`",
        _of_each_run(level_rows),
        _is_analysed,
    ),
    _of_details("slices", "slice and structure, with `--analyze`"),
    _of_details("anatomy", "anatomical fault in a slice, with `--analyze`"),
    _of_details("causes", "case and structure, with `--analyze`"),
    TableRecord(
        "interior",
        rows.CaseStart,
        "case and structure without its first and last slice, with `--analyze` and a column per metric",
        _of_each_run(_interior_rows),
        lambda summary: any(run.interior for run in summary.runs),
        _metrics,
    ),
]


def _measures_taken(summary: Summary) -> list[str]:
    return [
        name
        for name in summary.reference.dataset.measures
        if any(name in run.measures for run in summary.whole_runs)
    ]


def _wide_rows(summary: Summary) -> Iterator[Row]:
    names = _measures_taken(summary)
    for run in summary.whole_runs:
        for patient in map(summary.reference.patients.__getitem__, run.scans):
            values = (run.measures.get(name, {}).get(patient.scan, MeasureValue()) for name in names)
            yield run.key, patient, patient.group, *(value.number for value in values)


# With no reference nothing is pooled, so a patient's views stay together.
MEASURE_TABLES: list[TableRecord[Summary]] = [
    TableRecord(
        "patients",
        rows.PatientRow,
        "patient and clinical measure; `reference` is empty",
        _of_whole_runs(patient_rows),
    ),
    TableRecord(
        "measures",
        rows.MeasuresStart,
        "patient, with a column per measure",
        _wide_rows,
        more_columns=_measures_taken,
    ),
    TableRecord("review", rows.ReviewRow, "patient, the most doubtful first", _of_whole_runs(review_rows)),
    TableRecord(
        "signs", rows.SignRow, "patient and kind of sign that adds to its risk", _of_whole_runs(sign_rows)
    ),
    _of_details("segments", "case and AHA segment, with `--measures wall`", _of_whole_runs),
    _of_details("frames", "frame and structure, with `--measures cine`", _of_whole_runs),
    TableRecord(
        "drift", rows.DriftRow, "measure or fault's rate, with `--baseline`", attrgetter("drift"), None
    ),
]


def _between_readers(row_type: Any, rows_of: RowsOf, columns: Sequence[str] = ()) -> RowsOf:
    """Each pair of readers is a run of b against the reference a. Rows without `columns` stay whole."""

    def of_pairs(summary: Summary) -> Iterator[Row]:
        readers = {run.name: run.readers for run in summary.whole_runs}
        for row in rows_of(summary):
            pair = (RunKey(reader, row[0].view) for reader in readers[row[0].name])
            yield row_type(*pair, *attrgetter(*columns)(row)) if columns else (*pair, *row[1:])

    return of_pairs


AGREEMENT_TABLES: list[TableRecord[Summary]] = [
    TableRecord(
        "agreement",
        rows.AgreementRow,
        "mean between two readers",
        _between_readers(
            rows.AgreementRow, lambda of: of.figures.geometric.values(), rows.AgreementRow._fields[2:]
        ),
    ),
    TableRecord(
        "cases",
        rows.ReaderCaseStart,
        "case and structure between two readers, with a column per metric",
        _between_readers(rows.ReaderCaseStart, _case_rows),
        more_columns=_metrics,
    ),
    TableRecord(
        "patients",
        rows.ReaderPatientRow,
        "patient and clinical measure between two readers",
        _between_readers(
            rows.ReaderPatientRow,
            _of_each_run(patient_rows),
            ("patient", "measure", "unit", "reference", "value"),
        ),
    ),
    TableRecord(
        "clinical",
        rows.ClinicalAgreementRow,
        "clinical measure between two readers",
        _between_readers(
            rows.ClinicalAgreementRow,
            lambda of: of.figures.clinical.values(),
            rows.ClinicalAgreementRow._fields[2:],
        ),
    ),
]

TABLES = {SCORE: SCORE_TABLES, MEASURE: MEASURE_TABLES, AGREEMENT: AGREEMENT_TABLES}
