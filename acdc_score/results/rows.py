"""The rows of the results' tables. Their fields are the columns, in order."""

import math
from typing import Any, NamedTuple

from acdc_score.core.keys import RunKey
from acdc_score.core.patients import Patient


class CaseStart(NamedTuple):
    """The start of a row of cases.csv and interior.csv. One number per metric follows."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    status: str


class PatientRow(NamedTuple):
    """One clinical measure of one patient, on both sides."""

    run: RunKey
    patient: Patient
    group: str
    measure: str
    unit: str
    status: str
    value: float
    reference: float


class GeometricRow(NamedTuple):
    """The mean of one metric, with its spread and its interval."""

    run: RunKey
    structure: str
    phase: str
    metric: str
    n: int
    n_failed: int
    mean: float
    std: float
    median: float
    ci_low: float
    ci_high: float
    std_patients: float
    mean_measured: float
    n_absent: int
    mean_absent_perfect: float


class DetectionRow(NamedTuple):
    """How often a structure that only some cases have is found."""

    run: RunKey
    structure: str
    n_found: int
    n_missed: int
    n_invented: int
    n_absent: int


class ClinicalRow(NamedTuple):
    """The agreement of one clinical measure over the patients."""

    run: RunKey
    measure: str
    unit: str
    n: int
    n_failed: int
    corr: float
    bias: float
    std: float
    mae: float
    loa_low: float
    loa_high: float
    within_5: float
    bias_ci_low: float
    bias_ci_high: float
    mae_ci_low: float
    mae_ci_high: float
    icc: float
    loa_low_ci_low: float
    loa_low_ci_high: float
    loa_high_ci_low: float
    loa_high_ci_high: float


class ReclassifiedRow(NamedTuple):
    """A patient whom the two sides put on either side of a threshold."""

    run: RunKey
    patient: Patient
    measure: str
    threshold: float
    reference: float
    value: float


class ClinicalBreakdownRow(NamedTuple):
    """The agreement of one clinical measure in one group of patients."""

    run: RunKey
    by: str
    level: str
    measure: str
    n: int
    bias: float
    std: float
    mae: float


class MethodRow(NamedTuple):
    """The mean and the spread of a metric over one method's runs."""

    method: RunKey
    structure: str
    metric: str
    n_runs: int
    mean: float
    std: float


class MethodPairRow(NamedTuple):
    """A test between two methods."""

    metric: str
    structure: str
    method_a: RunKey
    method_b: RunKey
    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float


class RankingRow(NamedTuple):
    """A run's rank under one rule."""

    run: RunKey
    rule: str
    rank: int


class AgreementRow(NamedTuple):
    """The mean of one metric between two readers."""

    a: RunKey
    b: RunKey
    structure: str
    phase: str
    metric: str
    n: int
    mean: float
    std: float


class ClinicalAgreementRow(NamedTuple):
    """The agreement of one clinical measure between two readers."""

    a: RunKey
    b: RunKey
    measure: str
    unit: str
    n: int
    corr: float
    bias: float
    std: float
    mae: float
    loa_low: float
    loa_high: float
    icc: float


class LeaderboardStart(NamedTuple):
    """The start of a row of leaderboard.csv. The numbers of the challenge's tables follow."""

    rank: int
    run: RunKey
    cohort: int
    signature: str
    n_cases: int
    n_failed: int
    dice: float
    hd_mm: float
    mean_rank: float
    rank_low: int | None
    rank_high: int | None


class PairRow(NamedTuple):
    """A paired test between two runs."""

    metric: str
    structure: str
    run_a: RunKey
    run_b: RunKey
    n: int
    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float
    median_difference: float
    n_a_better: int
    n_b_better: int


class SliceRow(NamedTuple):
    """One structure in one slice."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    slice: int
    position: float
    dice: float
    volume_ml: float
    reference_volume_ml: float


class CauseRow(NamedTuple):
    """Where the error of one structure in one case lies."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    stray_ml: float
    hd_without_strays_mm: float
    error_base_ml: float
    error_middle_ml: float
    error_apex_ml: float
    slices_missed: int
    slices_added: int


class FaultRow(NamedTuple):
    """An anatomical fault in one slice."""

    run: RunKey
    patient: Patient
    phase: str
    slice: int
    fault: str
    in_reference: bool


class BreakdownRow(NamedTuple):
    """The mean of one metric in one group of patients."""

    run: RunKey
    by: str
    level: str
    structure: str
    phase: str
    metric: str
    n: int
    n_failed: int
    mean: float
    ci_low: float
    ci_high: float
    std: float
    std_patients: float


class GroupTestRow(NamedTuple):
    """A test of whether a metric differs between groups."""

    run: RunKey
    by: str
    structure: str
    metric: str
    test: str
    n: int
    p: float


class LevelRow(NamedTuple):
    """Mean Dice by one way of averaging."""

    run: RunKey
    structure: str
    level: str
    n: int
    n_failed: int
    dice: float


class SegmentRow(NamedTuple):
    """The wall's thickness in one AHA segment, in mm."""

    run: RunKey
    patient: Patient
    phase: str
    segment: int
    value: float
    reference: float


class FrameRow(NamedTuple):
    """One structure in one frame of a cine."""

    run: RunKey
    patient: Patient
    frame: int
    structure: str
    dice: float
    hd_mm: float
    volume_ml: float
    reference_volume_ml: float


class AcceptanceRow(NamedTuple):
    """The verdict on one tolerance."""

    run: RunKey
    measure: str
    statistic: str
    limit: float
    value: float
    ci_low: float
    ci_high: float
    verdict: str
    n_needed: int | None
    n: int = 0
    n_within: int = 0
    within_ci_low: float = math.nan
    within_ci_high: float = math.nan


class ReaderCaseStart(NamedTuple):
    """The start of a row of agreement's cases.csv. One number per metric follows."""

    a: RunKey
    b: RunKey
    patient: Patient
    phase: str
    structure: str
    status: str


class ReaderPatientRow(NamedTuple):
    """One clinical measure of one patient, by two readers."""

    a: RunKey
    b: RunKey
    patient: Patient
    measure: str
    unit: str
    value_a: float
    value_b: float


class GateRow(NamedTuple):
    """One gate, and whether it is passed."""

    run: RunKey
    gate: str
    name: str
    value: float
    limit: float
    passed: bool


class MeanChangeRow(NamedTuple):
    """The change in one mean since the baseline."""

    run: RunKey
    name: str
    baseline: float
    value: float
    change: float
    ci_low: float
    ci_high: float


class ChangeRow(NamedTuple):
    """The change in one value since the baseline."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    metric: str
    baseline: float
    value: float
    change: float


class MethodRankingRow(NamedTuple):
    """A method's rank under one rule."""

    method: RunKey
    rule: str
    rank: int


class ReviewRow(NamedTuple):
    """A patient's place in the order of review."""

    run: RunKey
    rank: int
    patient: Patient
    risk: float
    reasons: str


class ReviewQualityRow(NamedTuple):
    """How well the order of review finds one kind of error."""

    run: RunKey
    error: str
    n: int
    spearman: float
    aurc: float
    aurc_chance: float
    aurc_best: float


class ReliabilityRow(NamedTuple):
    """One bin of probability, for one structure in one case."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    bin: int
    n_voxels: int
    probability: float
    share_true: float


class MeasuresStart(NamedTuple):
    """The start of a row of measures.csv. One number per measure follows."""

    run: RunKey
    patient: Patient
    group: str


class SignRow(NamedTuple):
    """What one kind of sign adds to a patient's risk."""

    run: RunKey
    patient: Patient
    sign: str
    risk: float


class DriftRow(NamedTuple):
    """The change in a cohort's mean since an earlier one."""

    run: RunKey
    measure: str
    unit: str
    paired: bool
    n_baseline: int
    n: int
    baseline: float
    value: float
    change: float
    ci_low: float
    ci_high: float
    moved: bool


class GroupMeanRow(NamedTuple):
    """The mean of one clinical measure in one group of patients."""

    run: RunKey
    by: str
    level: str
    measure: str
    unit: str
    n: int
    mean: float
    std: float
    ci_low: float
    ci_high: float


class NormalRow(NamedTuple):
    """One value beside its normal range. Without a range that fits, the verdict is empty."""

    run: RunKey
    patient: Patient
    measure: str
    value: float
    low: float
    high: float
    verdict: str


class ScoredNormalRow(NamedTuple):
    """The same, with the verdict on the reference's value."""

    run: RunKey
    patient: Patient
    measure: str
    value: float
    low: float
    high: float
    verdict: str
    reference_verdict: str


class RepeatabilityRow(NamedTuple):
    """How much one measure differs between scans of one person."""

    measure: str
    unit: str
    n: int
    within_sd: float
    cov_percent: float
    rc: float
    rc_ci_low: float
    rc_ci_high: float


class TrendRow(NamedTuple):
    """The mean of a measure or a fault's rate in one of a series of results."""

    run: RunKey
    measure: str
    n: int
    mean: float
    ci_low: float
    ci_high: float
    moved: bool


class VoxelRow(NamedTuple):
    """The voxels of one structure in one case."""

    run: RunKey
    patient: Patient
    phase: str
    structure: str
    n_predicted: int
    n_reference: int
    n_shared: int


# The tables whose rows are measured with the voxels. Each starts with a run, a patient and a frame.
DETAILS: dict[str, Any] = {
    "voxels": VoxelRow,
    "segments": SegmentRow,
    "frames": FrameRow,
    "reliability": ReliabilityRow,
    "slices": SliceRow,
    "anatomy": FaultRow,
    "causes": CauseRow,
}
ANALYSIS_TABLES = ("slices", "anatomy", "causes")
