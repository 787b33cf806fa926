"""What the LV's volume over one heartbeat gives: its peak rates, and the cardiac output."""

import math
from collections.abc import Mapping

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.volumes import Header

RATES = ("lv_per", "lv_pfr_early", "lv_pfr_late")
_LEAST_FRAMES = 4
_EARLY_SHARE = 0.6  # of diastole. The atrium contracts in the rest
_SHORTEST_BEAT_S, _LONGEST_BEAT_S = 0.05, 3  # from a mouse's to a very slow one
_MOUSE_ML, _SHORTEST_HUMAN_BEAT_S = 0.05, 0.24
_SECONDS_BY_UNIT = {8: (1.0,), 16: (1e-3,), 24: (1e-6,)}  # by the code in xyzt_units


def time_step_s(header: Header | None, n_frames: int) -> float:
    """NaN unless it makes a heartbeat of the frames. With no unit, only seconds or milliseconds can."""
    if not (header and header.nifti_fields) or (step := header.nifti_fields["pixdim"][4]) == 1:
        return math.nan
    scales = _SECONDS_BY_UNIT.get(header.nifti_fields["xyzt_units"] & 56, (1.0, 1e-3))
    steps_s = (float(step) * scale for scale in scales)
    return next(
        (each for each in steps_s if _SHORTEST_BEAT_S <= each * n_frames <= _LONGEST_BEAT_S), math.nan
    )


def peak_rates(volumes_ml: Floats, step_s: float) -> Mapping[str, float]:
    """In ml/s and all positive, by central differences round the cycle."""
    if len(volumes_ml) < _LEAST_FRAMES or not (volumes_ml > 0).all():
        return dict.fromkeys(RATES, math.nan)
    from_es = np.roll(volumes_ml, -int(volumes_ml.argmin()))
    rates = (np.roll(from_es, -1) - np.roll(from_es, 1)) / (2 * step_s)
    ed = len(from_es) - 1 - int(from_es[::-1].argmax())
    end_of_early = int(_EARLY_SHARE * ed) + 1
    return {
        "lv_per": float(-rates.min()),
        "lv_pfr_early": float(rates[:end_of_early].max()),
        "lv_pfr_late": float(rates[end_of_early : ed + 1].max()),
    }


def cardiac_output_l_per_min(edv_ml: float, esv_ml: float, beat_s: float) -> float:
    return (edv_ml - esv_ml) * 60 / beat_s / 1000 if edv_ml > 0 and esv_ml > 0 else math.nan


def is_too_quick(beat_s: float, edv_ml: float) -> bool:
    """Whether no heart of this size beats so fast. A beat lengthens about as the cube root of the volume."""
    return beat_s < min(_SHORTEST_BEAT_S * math.pow(edv_ml / _MOUSE_ML, 0.3), _SHORTEST_HUMAN_BEAT_S)


def n_beats(volumes_ml: Floats) -> int:
    """How often a cycle goes from the top quarter of its range to the bottom one."""
    low, high = volumes_ml.min() + np.array([0.25, 0.75]) * np.ptp(volumes_ml)
    is_full = (volumes_ml > high)[(volumes_ml > high) | (volumes_ml < low)]
    return int(np.count_nonzero(np.roll(is_full, 1) & ~is_full))
