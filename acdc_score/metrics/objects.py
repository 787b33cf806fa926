"""Connected objects of two masks, matched one to one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from acdc_score.arrays import Mask


class Objects(NamedTuple):
    """The connected objects of a mask."""

    numbers: NDArray[np.int32]  # per voxel, from 1
    total: int

    @classmethod
    def of(cls, mask: Mask, connectivity: int) -> "Objects":
        return cls(*ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, connectivity)))


def matches(choosing: Objects, chosen: Objects) -> dict[int, int]:
    """Matches objects one to one, and gives each choosing object's match by number.

    Each takes an object that it overlaps and that is still free. Those with the least choice go first.
    """
    shared = (choosing.numbers > 0) & (chosen.numbers > 0)
    overlaps = np.unique(np.stack([choosing.numbers[shared], chosen.numbers[shared]], axis=1), axis=0)
    choices: dict[int, set[int]] = {}
    for one, other in overlaps.tolist():
        choices.setdefault(one, set()).add(other)
    taken_by: dict[int, int] = {}
    for one in [one for one in choices if len(choices[one]) == 1]:
        taken_by.setdefault(choices.pop(one).pop(), one)
    waiting = list(choices)
    while waiting:
        taken = set(taken_by)
        choices = {one: choices[one] - taken for one in waiting}
        waiting = sorted((one for one in waiting if choices[one]), key=lambda one: len(choices[one]))
        if waiting:
            taken_by[choices[waiting[0]].pop()] = waiting[0]
            del waiting[0]
    return {one: other for other, one in taken_by.items()}


def matched_masks(result: Mask, reference: Mask, connectivity: int) -> Iterator[tuple[Mask, Mask]]:
    """Each of the result's objects with its match, in the box round both."""
    drawn, true = Objects.of(result, connectivity), Objects.of(reference, connectivity)
    drawn_boxes, true_boxes = ndimage.find_objects(drawn.numbers), ndimage.find_objects(true.numbers)
    for one, other in matches(drawn, true).items():
        sides = zip(drawn_boxes[one - 1], true_boxes[other - 1], strict=True)
        box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
        yield drawn.numbers[box] == one, true.numbers[box] == other
