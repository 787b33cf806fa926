"""How well the order of review would have found the errors that the reference shows."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import patient_key
from acdc_score.results.outcome import ScoredRun
from acdc_score.results.rows import ReviewQualityRow
from acdc_score.stats.paired_tests import midranks
from acdc_score.summary.clinical import Measured, correlation

DICE_LOSS, EF_ERROR = "dice_loss", "lv_ef_error"
_LEAST_PATIENTS = 3


def quality_rows(run: ScoredRun, measures: Mapping[str, Measured]) -> Iterator[ReviewQualityRow]:
    risks = {patient_key(row.patient): row.risk for row in run.details.get("review", ())}
    if not risks:
        return
    errors = {DICE_LOSS: {key: 1 - dice for key, dice in run.counted.patient_means("dice").items()}}
    if ef := measures.get("lv_ef"):
        errors[EF_ERROR] = dict(zip(ef.patients, ef.errors.tolist(), strict=True))
    for name, own in errors.items():
        if (
            len(pairs := [(risks[key], error) for key, error in own.items() if key in risks])
            >= _LEAST_PATIENTS
        ):
            risk, error = np.array(pairs).T
            areas = (area_under_risk(order, error) for order in (risk, np.zeros(len(pairs)), error))
            yield ReviewQualityRow(
                run.name, name, len(pairs), correlation(midranks(risk), midranks(error)), *areas
            )


def area_under_risk(risks: Floats, errors: Floats) -> float:
    """The mean error of the patients kept, averaged over keeping the safest 1, 2, 3 and so on.

    Ties share theirs.
    """
    _, places, counts = np.unique(risks, return_inverse=True, return_counts=True)
    ordered = (np.bincount(places, errors) / counts).repeat(counts)
    return math.fsum(ordered.cumsum() / np.arange(1, len(ordered) + 1)) / len(ordered)
