"""The places at which a curve leaves its course."""

import numpy as np

from acdc_score.arrays import Floats

_LEAST_FOR_A_TREND = 10
_JUMP_SHARE = 0.15  # of the largest value


def running_median(values: Floats, is_cyclic: bool) -> Floats:
    """Of each five."""
    padded = np.pad(values, 2, "wrap") if is_cyclic else np.pad(values, 2, "reflect", reflect_type="odd")
    return np.asarray(np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1))


def jumps(
    sizes: Floats, true_sizes: Floats | None = None, is_cyclic: bool = True, least_share: float = _JUMP_SHARE
) -> list[int]:
    """The course is that of `true_sizes`, or else a running median. A cyclic curve ends where it began.

    Of the two places of a step, it is the one that lies further off.
    """
    if true_sizes is None:
        if len(sizes) < _LEAST_FOR_A_TREND:
            return []
        true_sizes = running_median(sizes, is_cyclic)
    errors = sizes - true_sizes
    off = np.abs(errors - np.median(errors))
    changes = np.diff(errors, append=errors[0] if is_cyclic else errors[-1])
    steps = np.flatnonzero(np.abs(changes) > least_share * true_sizes.max()).tolist()
    return sorted({max(at, (at + 1) % len(sizes), key=lambda place: off[place]) for at in steps})
