"""Maps that are no attempt at a heart.

With such maps for all but one patient, the means would describe that one.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from acdc_score.checks.records import Check, Doubt
from acdc_score.core.findings import Problem
from acdc_score.core.keys import HEART, Key
from acdc_score.loading.study import Case

# Times the reference's smallest and largest share of the image. Poor real models label up to twice as much.
_SMALLEST, _LARGEST = 1 / 16, 3
_MOST_SHARE, _LEAST_VOXELS = 0.9, 10
_MOST_SHARE_OF_MISSES = 0.2


class _Attempt(NamedTuple):
    n_voxels: int
    share: float  # of the image
    true_share: float
    touches_heart: bool


def _attempt(case: Case) -> _Attempt | None:
    drawn, true = case.prediction, case.reference
    if not (drawn and true):
        return None
    n_drawn, n_true = (int(np.count_nonzero(side.labels.codes)) for side in (drawn, true))
    # Where a scar alone is scored, a blank or tiny map is often right.
    if not set(true.structures) & {*HEART, "LA", "RA"}:
        return _Attempt(_LEAST_VOXELS, n_drawn / true.grid.n_voxels, 0, True)
    touches = not n_true or bool(drawn.labels.within(true.labels.box)[true.labels.codes != 0].any())
    return _Attempt(n_drawn, n_drawn / true.grid.n_voxels, n_true / true.grid.n_voxels, touches)


def _by_size(attempts: Mapping[Key, _Attempt]) -> Iterator[Doubt]:
    """Doubts on maps that are blank, or far too small or large.

    The bounds are the whole reference's, rounded to powers of two, so they tell nothing of a patient.
    """
    shares = [attempt.true_share for attempt in attempts.values() if attempt.true_share]
    least = 2 ** math.floor(math.log2(min(shares) * _SMALLEST)) if shares else 0
    most = min(2 ** math.ceil(math.log2(max(shares) * _LARGEST)) if shares else 1, _MOST_SHARE)
    for case, attempt in attempts.items():
        if not attempt.n_voxels:
            yield Doubt((case,), Problem("blank-map", "It has no label at all"))
        elif attempt.n_voxels < _LEAST_VOXELS or attempt.share < least:
            yield Doubt((case,), Problem("not-a-heart", "It labels far too few voxels for a heart"))
        elif attempt.share > most:
            yield Doubt((case,), Problem("not-a-heart", "It labels far too much of the image for a heart"))


def _by_place(attempts: Mapping[Key, _Attempt]) -> Iterator[Doubt]:
    misses = [case for case, attempt in attempts.items() if not attempt.touches_heart]
    if len(misses) > _MOST_SHARE_OF_MISSES * len(attempts):
        problem = Problem("not-a-heart", "Many of its maps lie wholly beside the heart", rests_on_labels=True)
        yield from (Doubt((case,), problem) for case in misses)


# Size comes before the checks that rest on the labels. Place comes after them: a flip explains a miss.
SIZE = Check("attempt", _attempt, _by_size)
PLACE = Check("attempt", _attempt, _by_place)
