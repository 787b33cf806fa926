"""Which label is which, from anatomy alone: the myocardium encloses the LV."""

import itertools
from typing import NamedTuple

from acdc_score.core.findings import Note
from acdc_score.core.keys import HEART
from acdc_score.core.labels import Labels
from acdc_score.core.segmentation import Segmentation
from acdc_score.geometry.axes import shortest_axis
from acdc_score.geometry.overlap import contacts
from acdc_score.loading.label_values import coding_of
from acdc_score.structs import replace

# Of a structure's outline in its slices. Myocardium touches all of the LV's, and about a third of the RV's.
_ENCLOSED, _OPEN = 0.75, 0.6
_LEAST_SHARE_OF_RING = 0.1  # a speck inside a blob is no ventricle
_LV, _RV, _MYO = range(1, len(HEART) + 1)


class Enclosure(NamedTuple):
    """What `enclosed_codes` gives for a map, and the labels that the map was read with."""

    codes: tuple[int, ...]
    labels: Labels
    has_remnant: bool = False  # what is read as its LV is small, or lies apart from the wall


def has_wall_round_lv(segmentation: Segmentation) -> bool:
    """Whether the myocardium touches half of the LV's outline, which leaves room for a cut."""
    is_heart = segmentation.structures[:3] == HEART and segmentation.is_plain
    return is_heart and _share_touching(segmentation, _LV, _MYO) >= 0.5


def enclosed_codes(segmentation: Segmentation) -> tuple[int, ...] | None:
    """The codes that the LV, the RV and the myocardium seem to have. None if the map does not tell."""
    if segmentation.structures[:3] != HEART or not segmentation.is_plain:
        return None
    if _share_touching(segmentation, _LV, _MYO) > _OPEN:
        return _LV, _RV, _MYO
    counts = segmentation.counts
    for inner, other, ring in itertools.permutations((_LV, _RV, _MYO)):
        is_large = counts[inner - 1] >= _LEAST_SHARE_OF_RING * counts[ring - 1]
        if is_large and _share_touching(segmentation, inner, ring) >= _ENCLOSED:
            return inner, other, ring
    return None


def is_as_named(codes: tuple[int, ...]) -> bool:
    return codes == tuple(sorted(codes))


def _share_touching(segmentation: Segmentation, inner: int, ring: int) -> float:
    """Of an outline within the slices. The heart has fewer slices than pixels, whichever axis holds them."""
    codes = segmentation.labels.codes
    in_slice = {0, 1, 2} - {shortest_axis(codes.shape)}
    n_within = sum(contacts(codes, axis, inner, inner) for axis in in_slice)
    n_touching = sum(contacts(codes, axis, inner, ring) for axis in in_slice)
    outline = 4 * segmentation.counts[inner - 1] - 2 * n_within  # a pixel has four sides
    return n_touching / outline if outline else 0.0


def relabelled(labels: Labels, codes: tuple[int, ...]) -> Labels:
    """The labels of a file that has `codes` in place of 1, 2 and so on."""
    code_of, members = coding_of(labels)
    in_file = dict(enumerate(codes, 1))
    wanted = ({in_file.get(code, code) for code in of_structure} for of_structure in members)
    values = (tuple(sorted(value for value in code_of if code_of[value] in each)) for each in wanted)
    return replace(labels, values=tuple(values))


def enclosure_in_words(labels: Labels, codes: tuple[int, ...]) -> Note:
    values = ["+".join(map(str, labels.values[code - 1])) for code in codes]
    template = (
        "label {ring} (read as {ring_as}) encloses label {inner} (read as {inner_as}), "
        "as the myocardium does the LV"
    )
    return Note(
        template, inner=values[0], inner_as=HEART[codes[0] - 1], ring=values[2], ring_as=HEART[codes[2] - 1]
    )


def has_remnant(segmentation: Segmentation) -> bool:
    """Whether its LV could be what is left of one, beside a single ventricle. A misread RV hugs the wall."""
    lv, rv, _ = segmentation.counts[:3]
    return lv < rv / 4 or not _share_touching(segmentation, _LV, _MYO)
