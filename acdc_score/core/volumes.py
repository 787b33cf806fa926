"""A file's voxels and its header, before they are taken for labels."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Codes, Mask
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.labels import MOST_CODES, Labels
from acdc_score.geometry.grids import Grid
from acdc_score.structs import Struct

# The kinds of channels.
PROBABILITIES, ONE_HOT, LOGITS = "probabilities", "one-hot maps", "logits"
FRACTIONS, BESIDE = "fractional segments", "probabilities beside labels"


class Header(Struct, frozen=True, dict=True):
    """A grid, and the NIfTI fields that give another file the same one."""

    grid: Grid
    nifti_fields: Mapping[str, Any]  # none if it stands in for the header that an array lacks

    @classmethod
    def of_array(cls, shape: tuple[int, ...], spacing_mm: tuple[float, ...] | None = None) -> "Header":
        return cls(Grid(shape, spacing_mm or (math.nan,) * 3, ((math.nan,) * 4,) * 3), {})

    @cached_property
    def is_placeholder(self) -> bool:
        """Whether it is what libraries write when given no geometry: 1 x 1 mm pixels, upright at origin 0."""
        grid, fields = self.grid, self.nifti_fields
        if not fields or grid.measured.spacing_mm[:3].count(1.0) < min(2, len(grid.measured.shape)):
            return False
        is_upright = int(np.count_nonzero(np.array(grid.affine_mm)[:, :3])) <= 3
        return not (fields["sform_code"] or fields["qform_code"]) or (is_upright and not grid.origin_mm.any())


class Segment(NamedTuple):
    """A structure that its file names."""

    name: str
    mask: Callable[[], Mask]  # made only if it is scored
    meaning: str = ""  # of its code, in DICOM
    shares: Callable[[], NDArray[np.float32]] | None = None  # from 0 to 1, if it is fractional


class Volume(NamedTuple):
    """A file's voxels as numbers, before they are taken for labels."""

    header: Header | None  # a bare array has none
    voxels: NDArray[Any]
    plain_for_itk: bool = True  # False when only SimpleITK itself can say whether it reads the file
    axes_are_known: bool = False  # of an array without a header: if so, they are x, y, z
    spacing_mm: tuple[float, ...] | None = None  # what is known of it without a header
    is_picture: bool = False  # if so, 255 may stand for "inside"
    palette: tuple[
        int, ...
    ] = ()  # of a picture whose pixels are numbers: the colour of each, as a label value
    may_be_cropped: bool = False
    is_contours: bool = False
    is_placed: bool = False  # its position in the patient is all that counts, as in DICOM
    segments: tuple[Segment, ...] = ()  # if there are any, the voxels only give the shape
    labels: Labels | None = None  # of a volume that was put together from named structures
    unmatched_names: tuple[str, ...] = ()  # of segments
    remarks: tuple[Problem | Note, ...] = ()  # doubts about how it was read, and notes on that
    rival_arrays: tuple[str, ...] = ()  # others in its file that could be the prediction
    wall: "Wall | None" = None  # if the myocardium lies between two contours
    channels: "Channels | None" = None  # that the voxels were made from


class Wall(NamedTuple):
    """What only the contours say of a myocardium."""

    undrawn: tuple[int, ...] = ()  # the slices in which nobody drew the epicardium
    n_outside: tuple[int, ...] = ()  # per slice: the LV's voxels outside its epicardium


class Channels(NamedTuple):
    """A network's output before the argmax."""

    kind: str  # one of those above
    values: Sequence[NDArray[Any]]  # per channel, lying as the voxels do
    labels: tuple[tuple[int, ...], ...]  # the label values that each channel stands for

    def each(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Channels":
        return self._replace(values=list(map(change, self.values)))


class Series(NamedTuple):
    """A file's frames, one at a time. A 3D file has one."""

    shape: tuple[int, ...]
    frames: Iterator[Volume]


def combined(masks: Iterable[Mask], n_masks: int) -> tuple[Codes, tuple[tuple[int, ...], ...]]:
    """One array of codes for masks that may overlap, and the codes that make up each mask."""
    members = [[number] for number in range(1, n_masks + 1)]
    codes: Codes = np.zeros(0, np.uint8)
    n_codes = n_masks
    for at, mask in enumerate(masks):
        codes = codes if at else np.zeros(mask.shape, np.uint8, order="F")
        recoded = np.full(256, at + 1, np.uint8)
        held = codes.T[mask.T]  # in the order of memory
        for earlier in np.flatnonzero(np.bincount(held)[1:]) + 1:
            if (n_codes := n_codes + 1) > MOST_CODES:
                raise Refusal(
                    "too-large", "Its structures overlap in more than {limit} ways", limit=MOST_CODES
                )
            recoded[earlier] = n_codes
            for member in (members[at], *(member for member in members if earlier in member)):
                member.append(n_codes)
        codes.T[mask.T] = recoded[held]
    return codes, tuple(map(tuple, members))


def in_colours(volume: Volume) -> Volume:
    """A picture's pixels as the values of their colours. Any other volume stays as it is."""
    if not volume.palette:
        return volume
    return volume._replace(
        voxels=np.take(volume.palette, volume.voxels, mode="clip").astype(np.int32), palette=()
    )
