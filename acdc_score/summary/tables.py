"""The tables of `score` and `compare`.

Each is one record: saving, opening and documenting it need no more code.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from acdc_score.core.keys import Case
from acdc_score.core.table import Row, TableRecord
from acdc_score.results import rows
from acdc_score.results.outcome import RunAnalysis
from acdc_score.summary.analysis import breakdown_rows, clinical_breakdown_rows, level_rows
from acdc_score.summary.clinical import patient_rows, reclassified_rows
from acdc_score.summary.means import case_rows, detection_rows
from acdc_score.summary.ranks.leaderboard import leaderboard_columns, leaderboard_rows
from acdc_score.summary.ranks.methods import method_pair_rows, method_ranking_rows, method_rows
from acdc_score.summary.ranks.ranking import ranking_rows
from acdc_score.summary.review_quality import quality_rows
from acdc_score.summary.summary import Summary


def _of_each_case(
    part: Callable[[RunAnalysis], Mapping[Case, Sequence[Any]] | None],
) -> Callable[[Summary], Iterable[Row]]:
    return lambda summary: (
        row for own in summary.analyses.values() for found in (part(own) or {}).values() for row in found
    )


def _of_each_run(make: Callable[..., Iterator[Row]]) -> Callable[[Summary], Iterable[Row]]:
    return lambda summary: (row for run in summary.runs for row in make(run, summary.reference))


def _of_measures(make: Callable[..., Iterator[Row]]) -> Callable[[Summary], Iterable[Row]]:
    return lambda summary: (
        row for run, own in summary.measures.items() for row in make(run, own, summary.reference.patients)
    )


def _of_details(name: str, row_is: str) -> TableRecord[Summary]:
    def found(summary: Summary) -> Iterator[Row]:
        return (row for run in summary.runs for row in run.details.get(name, ()))

    return TableRecord(name, rows.DETAILS[name], row_is, found, None)


def _is_analysed(summary: Summary) -> bool:
    return summary.options.analysis.is_asked


TABLES: list[TableRecord[Summary]] = [
    TableRecord(
        "cases",
        rows.CaseStart,
        "case and structure, with a column per metric",
        lambda summary: case_rows(summary.every_row, summary.reference.patients),
        more_columns=lambda summary: summary.metrics,
    ),
    TableRecord(
        "patients",
        rows.PatientRow,
        "patient and clinical measure; `status` is `ok` or `failed`",
        _of_measures(patient_rows),
    ),
    TableRecord(
        "geometric",
        rows.GeometricRow,
        "mean. `structure` and `phase` may be `all`. `std` is over the rows, and `std_patients` "
        "over the patients' means",
        lambda summary: summary.geometric.rows,
    ),
    TableRecord("clinical", rows.ClinicalRow, "clinical measure", lambda summary: summary.clinical.rows),
    TableRecord(
        "reclassified",
        rows.ReclassifiedRow,
        "patient whom only one of prediction and reference puts under a threshold, "
        "unless a case is missing or invalid",
        _of_measures(reclassified_rows),
        lambda summary: any(
            measure.thresholds for measure in summary.reference.dataset.possible_measures.values()
        ),
    ),
    TableRecord(
        "acceptance", rows.AcceptanceRow, "tolerance of `--accept`", lambda summary: summary.acceptance, None
    ),
    TableRecord(
        "gates",
        rows.GateRow,
        "gate of `--min`, `--max` or `--baseline`. A margin's value is by how much the run is worse",
        lambda summary: (
            rows.GateRow(gate.run, gate.kind, str(gate.quantity), gate.value, gate.limit, gate.passed)
            for gate, _ in summary.gates
        ),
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
        "mean_changes",
        rows.MeanChangeRow,
        "mean that is shown, with `--baseline`",
        lambda summary: (
            rows.MeanChangeRow(
                own.run, str(own.quantity), own.baseline, own.value, own.change, own.ci_low, own.ci_high
            )
            for own in summary.changes
        ),
        None,
    ),
    _of_details("segments", "case and AHA segment, in mm, with `--measures wall`"),
    _of_details("frames", "frame, counted from 0, and structure, with `--measures cine`"),
    _of_details(
        "reliability", "case, structure and bin of probability from 0 to 19, with a metric of calibration"
    ),
    _of_details("review", "patient, the most doubtful without the reference first, with `--analyze`"),
    TableRecord(
        "review_quality",
        rows.ReviewQualityRow,
        "kind of error that the order of `review.csv` should find",
        lambda summary: (
            row for run in summary.runs for row in quality_rows(run, summary.measures[run.name])
        ),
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
        lambda summary: leaderboard_rows(
            summary.cohorts, summary.reference.dataset, summary.rules, summary.figures
        ),
        more_columns=lambda summary: list(leaderboard_columns(summary.reference.dataset, summary.rules)),
    ),
    TableRecord(
        "pairs",
        rows.PairRow,
        "paired test, with two runs or more; with `--against`, also of each measure's absolute error",
        lambda summary: summary.pairs,
        None,
    ),
    TableRecord(
        "methods",
        rows.MethodRow,
        "mean of a method, if runs have one",
        lambda summary: (
            row for cohort in summary.cohorts for row in method_rows(cohort, summary.metrics, summary.figures)
        ),
        lambda summary: bool(summary.methods),
    ),
    TableRecord(
        "method_pairs",
        rows.MethodPairRow,
        "test between methods",
        lambda summary: (
            row
            for cohort in summary.cohorts
            for row in method_pair_rows(cohort, summary.methods, summary.rules)
        ),
        lambda summary: bool(summary.methods),
    ),
    TableRecord(
        "rankings",
        rows.RankingRow,
        "run and rule of ranking, with `--analyze` or in `compare`",
        lambda summary: (
            row for runs in summary.members for row in ranking_rows(runs, summary.rules.ranked_metrics)
        ),
        lambda summary: summary.compares_rules,
    ),
    TableRecord(
        "method_rankings",
        rows.MethodRankingRow,
        "method and rule of ranking, likewise",
        lambda summary: (
            row
            for cohort in summary.cohorts
            for row in method_ranking_rows(cohort, summary.methods, summary.rules)
        ),
        lambda summary: summary.compares_rules and bool(summary.methods),
    ),
    TableRecord(
        "breakdown",
        rows.BreakdownRow,
        "mean in a group of patients, with `--analyze`",
        lambda summary: (
            row
            for run in summary.runs
            for row in breakdown_rows(run, summary.groups[run.name], summary.bootstrap)
        ),
        _is_analysed,
    ),
    TableRecord(
        "clinical_breakdown",
        rows.ClinicalBreakdownRow,
        "clinical measure in a group of patients, with `--analyze`",
        lambda summary: (
            row
            for run, own in summary.groups.items()
            for row in clinical_breakdown_rows(run, own, summary.reference)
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
    TableRecord(
        "slices",
        rows.SliceRow,
        "slice and structure, with `--analyze`",
        _of_each_case(lambda analysis: analysis.slices),
        lambda summary: bool(summary.analyses),
    ),
    TableRecord(
        "anatomy",
        rows.FaultRow,
        "anatomical fault in a slice, with `--analyze`",
        _of_each_case(lambda analysis: analysis.faults),
        lambda summary: bool(summary.analyses),
    ),
    TableRecord(
        "causes",
        rows.CauseRow,
        "case and structure, with `--analyze`",
        _of_each_case(lambda analysis: analysis.causes),
        lambda summary: {analysis.causes is None for analysis in summary.analyses.values()} == {False},
    ),
    TableRecord(
        "interior",
        rows.CaseStart,
        "case and structure without its first and last slice, with `--analyze` and a column per metric",
        lambda summary: case_rows(
            {run: own.interior for run, own in summary.analyses.items()}, summary.reference.patients
        ),
        lambda summary: bool(summary.analyses),
        more_columns=lambda summary: summary.metrics,
    ),
]
