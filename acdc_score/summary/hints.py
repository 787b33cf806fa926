"""What costs a run most, as far as its rows alone can tell."""

import numpy as np

from acdc_score.model.outcome import Hints, ReferenceFacts, ScoredRun, VolumeBias
from acdc_score.model.scores import Scores, patient_starts
from acdc_score.stats.bootstrap import percentile_of_sorted

# A missed slice at the base can put HD as far above HD95 as a near stray, so a small gap must be common.
STRAY_GAP_MM = 25
_LEAST_SHARE_BY_GAP_MM = {STRAY_GAP_MM: 0.2, 50: 0.05}
_LEAST_PATIENTS = 5
_LEAST_VOLUME_ERROR, _LEAST_AGREEING_SHARE = 0.05, 0.8
_LEAST_DICE_GAP = 0.03


def cases_with_strays(scores: Scores) -> int:
    """0 unless they are enough to matter."""
    gaps_mm = np.nan_to_num(scores.column("hd_mm") - scores.column("hd95_mm")).max(axis=1)
    is_notable = any((gaps_mm > gap_mm).mean() >= share for gap_mm, share in _LEAST_SHARE_BY_GAP_MM.items())
    return int((gaps_mm > STRAY_GAP_MM).sum()) if is_notable else 0


def volume_bias(scores: Scores) -> VolumeBias | None:
    """The largest error of volume that most patients share. Failed rows have their own findings."""
    _, starts = patient_starts(scores.cases)
    predicted, true = (
        np.add.reduceat(np.where(scores.failed, 0, np.nan_to_num(scores.column(name))), starts)
        for name in ("volume_ml", "reference_volume_ml")
    )
    biases = []
    for at, structure in enumerate(scores.structures):
        n_patients = int(np.count_nonzero(true[:, at]))
        if n_patients >= _LEAST_PATIENTS:
            excess = predicted[:, at] - true[:, at]
            share, n_agreeing = (
                float(excess.sum() / true[:, at].sum()),
                int((excess * excess.sum() > 0).sum()),
            )
            if abs(share) >= _LEAST_VOLUME_ERROR and n_agreeing >= _LEAST_AGREEING_SHARE * n_patients:
                biases.append(VolumeBias(structure, share, n_agreeing, n_patients))
    return max(biases, key=lambda bias: abs(bias.excess), default=None)


def outlying_patients(scores: Scores) -> list[tuple[str, float]]:
    """Those whose mean Dice lies below the others' by Tukey's rule, the worst first."""
    patients, starts = patient_starts(scores.cases)
    n_rows = np.add.reduceat((~scores.absent).sum(axis=1), starts)
    dice = np.add.reduceat(np.nansum(scores.column("dice"), axis=1), starts) / np.maximum(n_rows, 1)
    is_read = np.logical_and.reduceat(scores.is_read, starts) & (n_rows > 0)
    if is_read.sum() < _LEAST_PATIENTS:
        return []
    lower, upper = (float(percentile_of_sorted(np.sort(dice[is_read]), percent)) for percent in (25, 75))
    fence = lower - max(1.5 * (upper - lower), _LEAST_DICE_GAP)
    return [
        (patients[at], float(dice[at]))
        for at in np.argsort(dice, kind="stable")
        if is_read[at] and dice[at] < fence
    ]


def hints_of(run: ScoredRun, reference: ReferenceFacts) -> Hints:
    scores = run.counted
    if not scores.cases or not scores.structures:
        return Hints()
    outliers = [(reference.patients[key].name, dice) for key, dice in outlying_patients(scores)]
    return Hints(cases_with_strays(scores), volume_bias(scores), outliers)
