"""Named masks that overlap: one structure twice, a filled wall, or structures that contradict each other."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from acdc_score.arrays import Mask
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.keys import HEART, LV, MYO
from acdc_score.core.labels import Labels

_LEAST_NESTED, _LEAST_LARGE = 0.9, 0.25  # shares of the smaller mask. Less is a matter of border pixels


def _overlap_share(first: Mask, second: Mask) -> float:
    smaller = min(np.count_nonzero(first), np.count_nonzero(second))
    return float(np.count_nonzero(first & second) / smaller) if smaller else 0.0


def require_one_each(masks: Iterable[tuple[str, str, Mask]]) -> None:
    """Each mask comes with its name and its meaning.

    Pieces of a structure add up, but two drawings do not.
    """
    for (name, meaning, mask), (other_name, other_meaning, other) in itertools.combinations(masks, 2):
        if meaning == other_meaning and _overlap_share(mask, other) >= _LEAST_LARGE and (mask != other).any():
            seen = "Its {one!r} and its {other!r} are two drawings of one structure, as of ED and of ES"
            advice = "Export one file per phase and reader, with one segment per structure."
            raise Refusal("duplicate-case", seen, advice, one=name, other=other_name)


def set_apart(masks: Mapping[str, Mask], labels: Labels) -> tuple[dict[str, Mask], list[Problem | Note]]:
    """The masks by structure, with the LV and its wall apart if one holds the other, and the remarks."""
    apart, remarks, values = dict(masks), list[Problem | Note](), labels.by_structure
    for pair in itertools.combinations((name for name in HEART if name in masks), 2):
        if (
            set(values[pair[0]]) & set(values[pair[1]])
            or not (shared := apart[pair[0]] & apart[pair[1]]).any()
        ):
            continue
        per_slice = {name: np.count_nonzero(apart[name], axis=(0, 1)) for name in pair}
        overlaps = np.count_nonzero(shared, axis=(0, 1))
        inner, outer = sorted(pair, key=lambda name: per_slice[name][overlaps > 0].sum())
        is_nested = (overlaps >= _LEAST_NESTED * per_slice[inner]) & (overlaps > 0)
        is_smaller = per_slice[inner][is_nested].sum() < _LEAST_NESTED * per_slice[outer][is_nested].sum()
        if pair == (LV, MYO) and is_smaller and overlaps[is_nested].sum() >= _LEAST_NESTED * overlaps.sum():
            apart[outer] = apart[outer] & ~shared
            remarks.append(
                Note("Its {outer} holds its {inner}, so that was subtracted", outer=outer, inner=inner)
            )
        elif (share := _overlap_share(*map(apart.__getitem__, pair))) >= _LEAST_LARGE:
            seen = "{share:.0%} of its {inner} is also its {outer}"
            remarks.append(Problem("overlapping-structures", seen, share=share, inner=inner, outer=outer))
    return apart, remarks
