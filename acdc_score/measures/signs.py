"""What makes one label map look wrong, with no reference.

Each sign has a risk: roughly the share of Dice that such a sign costs. docs/review.md has their figures.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import HEART, LV, MYO
from acdc_score.core.probabilities import Probabilities
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.views import LONG_AXIS
from acdc_score.geometry.contours import MARGIN, smoothed
from acdc_score.geometry.grids import Box, box_round, holding
from acdc_score.geometry.overlap import areas_of
from acdc_score.geometry.pieces import runs_of
from acdc_score.measures.slices import positions
from acdc_score.results import review
from acdc_score.results.review import CaseSigns, Sign

_WEIGHT_OF_FAULTS, _WEIGHT_OF_RAGGED, _WEIGHT_OF_GAP, _MOST_RISK = 0.2, 2, 5, 0.6
_LEAST_GAP_SHARE, _LEAST_LV_SHARE = 0.02, 0.3
# A shifted slice weighs little in one map: in ACDC it is mostly the scan's own, and costs no Dice.
_LEAST_SHIFT_MM, _MOST_SHIFT_MM, _WEIGHT_OF_SHIFT_MM, _LEAST_CENTRED_SHARE = 11, 20, 0.003, 0.15
# Each with the share of its own ellipse that it fills in 99% of ACDC's training labels, and its weight.
_OUTLINES = {"LV": ((LV,), 0.96, 4), "myocardium": ((LV, MYO), 0.98, 3), "heart": (HEART, 0.9, 8)}
_FAULTS_IN_WORDS = {
    "split": "{} in pieces",
    "hole": "a hole in the {}",
    "touches-background": "a gap in the {}'s wall",
    "touches-rv": "no septum between the {} and the RV",
    "detached": "{} apart from the myocardium",
    "myo-gap": "a gap between the {} and the myocardium",
    "concave": "a dent in the {}",
    "not-round": "{} far from round",
}
_LEAST_SLICES_OF_A_LINE = 4
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}


def spoken(structure: str) -> str:
    """A structure's name within a sentence."""
    return "myocardium" if structure == MYO else structure


class _Slices:
    """The structures that a map has, each as [slice, row, column] within one box."""

    def __init__(self, drawn: Segmentation, box: Box) -> None:
        self.box = box
        named = zip(drawn.structures, drawn.masks(self.box), drawn.counts, strict=True)
        self.masks = {name: mask.T for name, mask, count in named if count}
        self.areas = {name: areas_of(mask) for name, mask in self.masks.items()}
        self.first = self.box[2].start

    def sign(self, kind: str, amounts: dict[str, Indices], words: str, weight: float = 1) -> Iterator[Sign]:
        """`words` may name the worst structure, and the share of it that is suspect."""
        for name, sign in self.worst(kind, amounts, weight):
            yield sign._replace(
                words=words.format(name=spoken(name), share=amounts[name].sum() / self.areas[name].sum())
            )

    def worst(self, kind: str, amounts: dict[str, Indices], weight: float = 1) -> Iterator[tuple[str, Sign]]:
        """The structure with most suspect voxels, and a sign at the slice where it has most."""
        shares = {name: voxels.sum() / self.areas[name].sum() for name, voxels in amounts.items()}
        if any(shares.values()):
            worst, risk = max(shares, key=shares.__getitem__), weight * sum(shares.values()) / len(self.masks)
            yield worst, Sign(kind, risk, slice=self.first + int(amounts[worst].argmax()))


def signs_of(
    drawn: Segmentation,
    kept: Segmentation,
    faults: Sequence[tuple[int, str]],
    view: str,
    probabilities: Probabilities | None,
) -> CaseSigns:
    """`kept` is the map without its strays, and `faults` its anatomical ones."""
    is_stack = not drawn.grid.flat_axes
    if not any(drawn.counts):
        return CaseSigns(drawn.counts, 0, (), is_stack)
    slices = _Slices(drawn, box_round(drawn.labels, drawn.labels, (MARGIN, MARGIN, 0)))
    signs = [*_ragged(slices), *_unsure(drawn, probabilities)]
    main = slices if kept is drawn else _Slices(kept, slices.box)
    if main is not slices and LV in slices.areas:
        apart = {name: per_slice - main.areas.get(name, 0) for name, per_slice in slices.areas.items()}
        signs += slices.sign(review.STRAYS, apart, "{share:.0%} of the {name} apart from the heart")
    signs += [*_pieces(slices), *_lost_slices(slices)]
    if view not in (*LONG_AXIS, "PLAX") and drawn.grid.flat_axes in ((), (2,)):
        signs += [*_faulty(slices, faults), *_leaks(main), *shifted_slices(kept)]
    with_lv, basal_lv = np.flatnonzero(slices.areas.get(LV, 0)), None
    if is_stack and len(with_lv) > 1:
        position = positions(kept.labels)
        at = int(with_lv[-1 if position[0] > position[-1] else 0])
        basal_lv = slices.first + at, int(slices.areas[LV][at])
    return CaseSigns(drawn.counts, len(with_lv), signs, is_stack, basal_lv)


def _ragged(slices: _Slices) -> Iterator[Sign]:
    """What smoothing would change."""
    changed = {
        name: areas_of((smoothed(mask.reshape(-1, mask.shape[2])) > 0.5).reshape(mask.shape) != mask)
        for name, mask in slices.masks.items()
    }
    return slices.sign(review.RAGGED, changed, "a ragged or very thin {name}", _WEIGHT_OF_RAGGED)


def _pieces(slices: _Slices) -> Iterator[Sign]:
    """In each slice, all but a structure's largest piece."""
    rest, counts = {}, {}
    for name in (name for name in HEART if name in slices.masks):
        mask = slices.masks[name]
        runs = runs_of(mask.ravel(), [mask.shape[2]], touch_diagonally=True)
        firsts = np.flatnonzero(runs.is_first)
        places, largest = runs.starts[firsts] // mask[0].size, np.zeros(len(mask), np.intp)
        np.maximum.at(largest, places, runs.sizes[firsts])
        rest[name], counts[name] = slices.areas[name] - largest, np.bincount(places)
    for name, sign in slices.worst(review.PIECES, rest):
        count = int(counts[name][rest[name].argmax()])
        words = f"{spoken(name)} in {_NUMBERS.get(count, count)} pieces"
        yield sign._replace(words=words, about=name if count == 2 else "")


def _lost_slices(slices: _Slices) -> Iterator[Sign]:
    """Where a structure is smaller than both above and below."""
    areas = {name: per_slice for name, per_slice in slices.areas.items() if name in HEART}
    largest_so_far = np.maximum.accumulate
    dips = {
        name: np.minimum(largest_so_far(sizes), largest_so_far(sizes[::-1])[::-1]) - sizes
        for name, sizes in areas.items()
    }
    gaps = {name: dip * (areas[name] == 0) for name, dip in dips.items()}
    if lacking := [name for name, gap in gaps.items() if gap.max() > _LEAST_GAP_SHARE * areas[name].sum()]:
        said = "a slice is blank" if len(lacking) == len(areas) else f"a slice lacks the {spoken(lacking[0])}"
        risk = min(_WEIGHT_OF_GAP * max(gaps[name].sum() / areas[name].sum() for name in lacking), _MOST_RISK)
        yield Sign(review.LOST_SLICE, float(risk), said, slices.first + int(gaps[lacking[0]].argmax()))
    else:
        yield from slices.sign(review.RAGGED, dips, "the {name} is narrower than above and below")


def _faulty(slices: _Slices, faults: Sequence[tuple[int, str]]) -> Iterator[Sign]:
    """By how much of the heart lies in slices that have a fault."""
    if faults:
        shares = np.mean([per_slice / per_slice.sum() for per_slice in slices.areas.values()], axis=0)
        shares = (shares + (shares > 0) / np.count_nonzero(shares)) / 2
        number, fault = max(faults, key=lambda placed: shares[placed[0] - slices.first])
        structure, _, kind = fault.partition("-")
        risk = _WEIGHT_OF_FAULTS * shares[[at - slices.first for at in dict(faults)]].sum()
        words = _FAULTS_IN_WORDS[kind].format(spoken(structure.upper()))
        yield Sign(
            review.FAULTS, float(risk), words, number, about=structure.upper() if kind == "split" else ""
        )


def _leaks(slices: _Slices) -> Iterator[Sign]:
    """Away from base and apex, each outline is nearly an ellipse. It tells of the worst one in any slice."""
    if LV not in slices.areas:
        return
    inner = np.flatnonzero(slices.areas[LV] > _LEAST_LV_SHARE * slices.areas[LV].max())[1:-1]
    signs = []
    for said, (names, least, weight) in _OUTLINES.items():
        if inner.size and all(name in slices.masks for name in names):
            mask = np.logical_or.reduce([slices.masks[name][inner] for name in names])
            areas = areas_of(mask)
            fills = areas / np.maximum(_ellipse_areas(mask, areas), 1)
            risk = min(weight * float(least - fills.min()), _MOST_RISK)
            worst_slice = slices.first + int(inner[fills.argmin()])
            signs.append(Sign(review.LEAK, risk, f"the {said} leaks or is misshapen", worst_slice))
    if signs and (worst := max(signs, key=lambda sign: sign.risk)).risk > 0:
        yield worst


def shifted_slices(drawn: Segmentation) -> Iterator[Sign]:
    """The slice whose LV lies furthest off the line through those beside it, if that is far."""
    if drawn.grid.flat_axes or not (drawn.grid.has_spacing and drawn.count_of(LV)):
        return
    cavity = holding(drawn.labels.codes, drawn.codes_of(LV))
    by_column, by_row = cavity.sum(axis=1), cavity.sum(axis=0)
    areas = by_column.sum(axis=0)
    if len(large := np.flatnonzero(areas > _LEAST_CENTRED_SHARE * areas.max())) < _LEAST_SLICES_OF_A_LINE:
        return
    centres = np.array([np.arange(len(sums)) @ sums[:, large] for sums in (by_column, by_row)]) / areas[large]
    steps_mm = np.diff(centres.T * drawn.grid.spacing_mm[:2], axis=0) / np.diff(large)[:, None]
    lengths_mm = np.linalg.norm(steps_mm - np.median(steps_mm, axis=0), axis=1)  # beyond the heart's tilt
    # An inner slice is far from both neighbours. At either end, its one neighbour must be in line.
    ends_mm = lengths_mm[[0, -1]] * (lengths_mm[[1, -2]] < _LEAST_SHIFT_MM)
    shifts_mm = np.r_[ends_mm[0], np.minimum(lengths_mm[:-1], lengths_mm[1:]), ends_mm[1]]
    if (shift_mm := float(shifts_mm.max())) > _LEAST_SHIFT_MM:
        number, words = (
            drawn.labels.corner[2] + int(large[shifts_mm.argmax()]),
            f"a slice shifted by {shift_mm:.0f} mm",
        )
        yield Sign(review.SHIFT, _WEIGHT_OF_SHIFT_MM * min(shift_mm, _MOST_SHIFT_MM), words, number)


def _ellipse_areas(mask: Mask, areas: Indices) -> Floats:
    """Per slice, of the ellipse with the same second moments."""
    # [slice, the row's power, the column's power]
    moments = _powers(mask.shape[1]).T @ (mask.astype(np.float32) @ _powers(mask.shape[2])).astype(float)
    means = moments / np.maximum(areas, 1)[:, None, None]
    y, x = means[:, 1, 0], means[:, 0, 1]
    determinant = (means[:, 2, 0] - y * y) * (means[:, 0, 2] - x * x) - (means[:, 1, 1] - x * y) ** 2
    return np.asarray(4 * math.pi * np.sqrt(determinant.clip(0)))


@lru_cache(maxsize=256)
def _powers(size: int) -> NDArray[np.float32]:
    """[place, power from 0 to 2]"""
    places = np.arange(size, dtype=np.float32)
    return np.stack([places**0, places, places**2], -1)


def _unsure(drawn: Segmentation, probabilities: Probabilities | None) -> Iterator[Sign]:
    if probabilities:
        masks = drawn.masks(tuple(slice(0, size) for size in drawn.grid.shape))
        dice = {
            name: probabilities.expected_dice(at, next(masks)) for at, name in enumerate(drawn.structures)
        }
        worst = min(dice, key=dice.__getitem__)
        said = f"the model itself expects Dice {dice[worst]:.2f} for the {spoken(worst)}"
        yield Sign(review.UNSURE, 1 - sum(dice.values()) / len(dice), said)
