"""The rows of the results' tables. Their fields are the columns, in order."""

from typing import Any, NamedTuple


class CaseStart(NamedTuple):
    """The start of a row of cases.csv and interior.csv. One number per metric follows."""

    run: str
    patient: str
    phase: str
    structure: str
    status: str


class PatientRow(NamedTuple):
    run: str
    patient: str
    group: str
    measure: str
    unit: str
    status: str
    value: float
    reference: float


class GeometricRow(NamedTuple):
    run: str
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
    run: str
    structure: str
    n_found: int
    n_missed: int
    n_invented: int
    n_absent: int


class ClinicalRow(NamedTuple):
    run: str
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
    run: str
    patient: str
    measure: str
    threshold: float
    reference: float
    value: float


class ClinicalBreakdownRow(NamedTuple):
    run: str
    by: str
    level: str
    measure: str
    n: int
    bias: float
    std: float
    mae: float


class MethodRow(NamedTuple):
    method: str
    structure: str
    metric: str
    n_runs: int
    mean: float
    std: float


class MethodPairRow(NamedTuple):
    metric: str
    structure: str
    method_a: str
    method_b: str
    difference: float
    ci_low: float
    ci_high: float
    p: float
    p_holm: float


class RankingRow(NamedTuple):
    run: str
    rule: str
    rank: int


class AgreementRow(NamedTuple):
    a: str
    b: str
    structure: str
    phase: str
    metric: str
    n: int
    mean: float
    std: float


class ClinicalAgreementRow(NamedTuple):
    a: str
    b: str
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
    run: str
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
    metric: str
    structure: str
    run_a: str
    run_b: str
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
    run: str
    patient: str
    phase: str
    structure: str
    slice: int
    position: float
    dice: float
    volume_ml: float
    reference_volume_ml: float


class CauseRow(NamedTuple):
    run: str
    patient: str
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
    run: str
    patient: str
    phase: str
    slice: int
    fault: str
    in_reference: bool


class BreakdownRow(NamedTuple):
    run: str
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


class LevelRow(NamedTuple):
    run: str
    structure: str
    level: str
    n: int
    n_failed: int
    dice: float


class SegmentRow(NamedTuple):
    run: str
    patient: str
    phase: str
    segment: int
    value: float
    reference: float


class FrameRow(NamedTuple):
    run: str
    patient: str
    frame: int
    structure: str
    dice: float
    hd_mm: float
    volume_ml: float
    reference_volume_ml: float


class AcceptanceRow(NamedTuple):
    run: str
    measure: str
    statistic: str
    limit: float
    value: float
    ci_low: float
    ci_high: float
    verdict: str
    n_needed: int | None


class ReaderCaseStart(NamedTuple):
    """The start of a row of agreement's cases.csv. One number per metric follows."""

    a: str
    b: str
    patient: str
    phase: str
    structure: str
    status: str


class ReaderPatientRow(NamedTuple):
    a: str
    b: str
    patient: str
    measure: str
    unit: str
    value_a: float
    value_b: float


class GateRow(NamedTuple):
    run: str
    gate: str
    name: str
    value: float
    limit: float
    passed: bool


class MeanChangeRow(NamedTuple):
    run: str
    name: str
    baseline: float
    value: float
    change: float
    ci_low: float
    ci_high: float


class ChangeRow(NamedTuple):
    run: str
    patient: str
    phase: str
    structure: str
    metric: str
    baseline: float
    value: float
    change: float


class MethodRankingRow(NamedTuple):
    method: str
    rule: str
    rank: int


class ReviewRow(NamedTuple):
    run: str
    rank: int
    patient: str
    risk: float
    reasons: str


class ReviewQualityRow(NamedTuple):
    run: str
    error: str
    n: int
    spearman: float
    aurc: float
    aurc_chance: float
    aurc_best: float


class ReliabilityRow(NamedTuple):
    run: str
    patient: str
    phase: str
    structure: str
    bin: int
    n_voxels: int
    probability: float
    share_true: float


class MeasuresStart(NamedTuple):
    """The start of a row of measures.csv. One number per measure follows."""

    run: str
    patient: str
    group: str


class SignRow(NamedTuple):
    run: str
    patient: str
    sign: str
    risk: float


class DriftRow(NamedTuple):
    run: str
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


# The tables whose rows are measured with the voxels, each of one run and one patient.
DETAILS: dict[str, type[tuple[Any, ...]]] = {
    "segments": SegmentRow,
    "frames": FrameRow,
    "review": ReviewRow,
    "reliability": ReliabilityRow,
}
