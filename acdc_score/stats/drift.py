"""Whether any of many means has moved, by permutation of the largest t (Westfall and Young 1993).

The intervals hold together, so a mean has moved just if its interval leaves out 0. Values are
[person, column], and NaN where a person has none.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats

_PERMUTATIONS, _BLOCK = 2000, 100
_LEAST_BEYOND = 10  # of the permutations, beyond the critical one. A small alpha takes more of them
_NOISE = 1e-9


class Changes(NamedTuple):
    """The change of each column's mean, and the half width of its interval."""

    change: Floats
    half_width: Floats  # NaN where there are too few people to tell

    @property
    def moved(self) -> Floats:
        return np.asarray(np.abs(self.change) > self.half_width)


def paired_changes(before: Floats, after: Floats, alpha: float, seed: int) -> Changes:
    """The changes where both arrays hold the same people. Each person's sign is flipped at random."""
    differences = np.where(np.abs(after - before) <= _NOISE * np.abs(before), 0, after - before)
    n, values = np.isfinite(differences).sum(axis=0), np.nan_to_num(differences)
    squares = np.square(values).sum(axis=0)

    def estimate(signs: Floats) -> tuple[Floats, Floats]:
        mean = signs @ values / n
        return mean, (squares / n - mean**2) / (n - 1)

    def draw_signs(generator: np.random.Generator) -> Floats:
        return generator.choice([-1.0, 1.0], (_BLOCK, len(values)))

    return _changes(estimate, np.ones(len(values)), draw_signs, alpha, seed)


def unpaired_changes(before: Floats, after: Floats, alpha: float, seed: int) -> Changes:
    """The changes where the arrays hold different people. They are dealt to the two sides at random."""
    both = np.r_[before, after]
    is_there = np.isfinite(both).astype(np.float64)
    n, values = is_there.sum(axis=0), np.nan_to_num(both)
    values = (values - values.sum(axis=0) / np.maximum(n, 1)) * is_there
    values[:, np.abs(values).max(axis=0) <= _NOISE * np.abs(np.nan_to_num(both)).max(axis=0)] = 0
    squares, is_after = np.square(values).sum(axis=0), np.r_[np.zeros(len(before)), np.ones(len(after))]

    def estimate(chosen: Floats) -> tuple[Floats, Floats]:
        total, n_after = chosen @ values, chosen @ is_there
        weight = 1 / n_after + 1 / (n - n_after)
        return total * weight, (squares - total**2 * weight) / (n - 2) * weight

    def draw_sides(generator: np.random.Generator) -> Floats:
        return generator.permuted(np.tile(is_after, (_BLOCK, 1)), axis=1)

    return _changes(estimate, is_after, draw_sides, alpha, seed)


def _changes(
    estimate: Callable[[Floats], tuple[Floats, Floats]],
    observed: Floats,
    draw: Callable[[np.random.Generator], Floats],
    alpha: float,
    seed: int,
) -> Changes:
    """Compares the `observed` arrangement of the people with the random ones that `draw` gives.

    An arrangement is a sign or a side for each person. `estimate` gives each column's change and its variance
    under [..., person] arrangements.
    """

    def with_error(arrangement: Floats) -> tuple[Floats, Floats]:
        change, variance = estimate(arrangement)
        return change, np.sqrt(np.maximum(variance, np.square(1e-6 * change)))

    generator = np.random.default_rng(seed)
    n_blocks = math.ceil(max(_PERMUTATIONS, _LEAST_BEYOND / alpha) / _BLOCK)
    with np.errstate(all="ignore"):
        drawn = (np.divide(*with_error(draw(generator))) for _ in range(n_blocks))
        largest = np.sort(np.concatenate([np.nan_to_num(np.abs(t)).max(axis=1) for t in drawn]))
        change, error = with_error(observed)
        critical = largest[-int(alpha * len(largest))] * (1 + 1e-6)
        return Changes(change, critical * error if critical < 1e5 else error * np.nan)
