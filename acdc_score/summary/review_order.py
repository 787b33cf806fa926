"""The order of review, and how well it would have found the errors that the reference shows."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import in_natural_order
from acdc_score.results.rows import ReviewQualityRow, ReviewRow, SignRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.stats.paired_tests import midranks
from acdc_score.summary.clinical import Measured, correlation

DICE_LOSS, EF_ERROR = "dice_loss", "lv_ef_error"
_LEAST_PATIENTS = 3


def quality_rows(run: ScoredRun, measures: Mapping[str, Measured]) -> Iterator[ReviewQualityRow]:
    risks = {scan: review.risk for scan, review in run.review.items()}
    if not risks:
        return
    errors = {DICE_LOSS: {key: 1 - dice for key, dice in run.counted.patient_means("dice").items()}}
    if ef := measures.get("lv_ef"):
        errors[EF_ERROR] = dict(zip(ef.scans, ef.errors.tolist(), strict=True))
    for name, by_scan in errors.items():
        pairs = [(risks[scan], error) for scan, error in by_scan.items() if scan in risks]
        if len(pairs) >= _LEAST_PATIENTS:
            risk, error = np.array(pairs).T
            areas = (area_under_risk(order, error) for order in (risk, np.zeros(len(pairs)), error))
            spearman = correlation(midranks(risk), midranks(error))
            yield ReviewQualityRow(run.key, name, len(pairs), spearman, *areas)


def area_under_risk(risks: Floats, errors: Floats) -> float:
    """The mean error of the patients kept, averaged over keeping the safest 1, 2, 3 and so on.

    Ties share theirs.
    """
    _, places, counts = np.unique(risks, return_inverse=True, return_counts=True)
    ordered = (np.bincount(places, errors) / counts).repeat(counts)
    return math.fsum(ordered.cumsum() / np.arange(1, len(ordered) + 1)) / len(ordered)


def review_rows(run: ScoredRun, reference: Reference) -> Iterator[ReviewRow]:
    """The most doubtful patient first."""
    ordered = sorted(run.review, key=lambda scan: (-run.review[scan].risk, in_natural_order(scan)))
    for rank, scan in enumerate(ordered, 1):
        risk, reasons, _ = run.review[scan]
        yield ReviewRow(run.key, rank, reference.patients[scan], risk, reasons)


def sign_rows(run: ScoredRun, reference: Reference) -> Iterator[SignRow]:
    for scan, review in run.review.items():
        risks: dict[str, float] = {}
        for sign in review.signs:
            risks[sign.kind] = risks.get(sign.kind, 0) + sign.risk
        yield from (SignRow(run.key, reference.patients[scan], kind, risk) for kind, risk in risks.items())
