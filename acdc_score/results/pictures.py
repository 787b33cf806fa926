"""Cases as they are drawn, for `show` and the report. Voxels are held compressed, so that many cases fit."""

import zlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Codes
from acdc_score.core.keys import Key, Scan, Status, frame_name
from acdc_score.core.patients import Patient
from acdc_score.structs import Struct

MOST_PICTURED_RUNS = 4  # the leading ones, which the report shows in detail
MOST_LISTED = 200  # of the patients to review, in a page or a document
MOST_VIEWER_MB = 8  # of the page


class Crop(NamedTuple):
    """A part of a slice, in pixels. x runs to the right and y down."""

    left: int
    top: int
    width: int
    height: int

    def within(self, other: "Crop") -> "Crop":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right = min(self.left + self.width, other.left + other.width)
        bottom = min(self.top + self.height, other.top + other.height)
        return Crop(left, top, right - left, bottom - top)


class Farthest(NamedTuple):
    """The voxel at which a structure's Hausdorff distance is reached."""

    structure: str
    x: int
    y: int
    slice: int
    distance: float  # in mm, or in voxels where the case has no voxel size


class Layer(NamedTuple):
    """A label map: the box round its labelled voxels, x fastest."""

    corner: tuple[int, ...]
    shape: tuple[int, ...]
    deflated: bytes
    codes: tuple[tuple[int, ...], ...]  # per structure

    def voxels(self) -> Codes:
        return np.frombuffer(zlib.decompress(self.deflated), np.uint8).reshape(self.shape, order="F")


class RunPicture(NamedTuple):
    """What one run draws in one case."""

    run: str
    layer: Layer
    unread: Status | None  # why the layer is blank, if its file is missing or invalid
    dice: Mapping[int, Mapping[str, float]]  # by slice, then by each structure that either map has in it
    farthest: Sequence[Farthest]
    crops: Mapping[int, Crop]  # by slice: what would do for this run alone
    uncertainty: Layer | None = None  # its codes run from 0 to 255, which is one bit of entropy


class SlicePicture(NamedTuple):
    """One slice of a case, with its part of the MRI."""

    number: int  # as in slices.csv
    part: str  # base, middle or apex; empty where the case has none
    crop: Crop  # it holds the heart, and all that any run draws in this slice
    image: bytes | None  # the crop of the MRI, as PNG or JPEG


class CasePicture(NamedTuple):
    """All that is needed to draw one case, for the reference and some runs."""

    patient: Patient
    phase: str | int  # or a frame of the cine
    structures: Sequence[str]
    pixel_size: tuple[float, ...]  # x and y: in mm, or 1 without a voxel size
    has_spacing: bool
    heart: Crop
    slices: Sequence[SlicePicture]  # from base to apex
    reference: Layer | None
    runs: Sequence[RunPicture]

    @property
    def title(self) -> str:
        return f"{self.patient} {frame_name(self.phase)}".rstrip()


class Pictures(Struct, frozen=True, dict=True):
    """What the report can draw of a scoring's cases. `compare` reads no image, so it has none."""

    cases: Mapping[Key, CasePicture] = {}
    n_patients_left_out: int = 0  # for lack of room

    @cached_property
    def frames(self) -> dict[Scan, list[int]]:
        """The frames of each cine that are drawn, in order."""
        frames: dict[Scan, list[int]] = {}
        for scan, frame in sorted((key.scan, key.frame) for key in self.cases if isinstance(key.frame, int)):
            frames.setdefault(scan, []).append(frame)
        return frames

    @property
    def has_images(self) -> bool:
        return any(shown.image for case in self.cases.values() for shown in case.slices)
