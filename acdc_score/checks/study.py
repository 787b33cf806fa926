"""Whether a study's own voxels can give its measures: in a reference, or in a run that has none."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from acdc_score.checks.records import Doubt, StudyCheck, each_alone
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import ALL, ED, HEART, LV, MYO, RV, Key
from acdc_score.core.patients import Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.formats.assembly import CONTOUR_TEXT
from acdc_score.geometry.axes import axis_across_slices
from acdc_score.geometry.grids import Grid, LabelMap, box_round, holding
from acdc_score.loading.maps import SPACING_DOUBT
from acdc_score.loading.study import LoadedMap

_SIZE_NOISE = 0.01
_CAVITIES = (LV, RV, "LA", "RA")
_LEAST_CUT = 0.25  # of a cavity's widest cut. At its own end, a cavity has less
_LEAST_LENGTH = 0.7  # of the width, of a whole LV in a short-axis stack
_MOUSE_ML = 1.5  # a rat's LV holds about 0.5 ml, and a newborn's 5


def _grid(loaded: LoadedMap) -> Grid | None:
    return loaded.segmentation.grid.measured if loaded.segmentation else None


def _unequal_sizes(code: str, grids: Mapping[Key, Grid], _patients: Patients) -> Iterator[Doubt]:
    """The frames of one cine share their voxels. Maps of other shapes may each have been resampled."""
    for key, ed in grids.items():
        es = grids.get(key.other_phase)
        if key.phase != ED or es is None or ed.shape != es.shape:
            continue
        if not np.allclose(ed.spacing_mm, es.spacing_mm, _SIZE_NOISE, equal_nan=True):
            sizes = (
                Note("{mm:size} mm", mm=grid.spacing_mm) if grid.has_spacing else "none" for grid in (ed, es)
            )
            seen = "ED and ES have one shape, but different voxel sizes: {at_ed} at ED, and {at_es} at ES"
            yield Doubt((key, key.other_phase), Problem(code, seen, at_ed=next(sizes), at_es=next(sizes)))


def _cut_cavities(loaded: LoadedMap) -> Problem | None:
    """A short-axis stack may end in the heart. Any other edge of the image must miss it."""
    segmentation = loaded.segmentation
    if segmentation is None or segmentation.grid.flat_axes or loaded.may_be_cropped:
        return None
    sides = zip(segmentation.labels.box, segmentation.grid.shape, strict=True)
    ends = [(side.start <= 0) + (side.stop >= size) for side, size in sides]
    if not any(ends) or min(ends) == 2:  # the image is wider than the heart, or was cropped to its labels
        return None
    across = _axis_of_stack(segmentation)
    axes = [axis for axis in range(3) if ends[axis] and axis != across]
    cut = [name for name in _CAVITIES if axes and segmentation.count_of(name)]
    if not (cut := [name for name in cut if any(_is_cut(segmentation.part_of(name), axis) for axis in axes)]):
        return None
    is_whole_heart = LV in cut or (RV in cut and across is None)
    seen = "The image ends inside the {cavities}, so a part of the heart is not in it"
    return Problem(
        "partial-heart", seen, cavities=" and the ".join(cut), withheld=[ALL] if is_whole_heart else cut
    )


def _axis_of_stack(segmentation: Segmentation) -> int | None:
    """Thin slices are a short-axis stack only if they show the LV's whole length.

    A CT's cuts can be round too.
    """
    grid, lv = segmentation.grid, segmentation.part_of(LV)
    across = axis_across_slices(lv)
    if across is None or not grid.has_spacing or grid.spacing_mm[across] > 2 * min(grid.spacing_mm):
        return across
    extent_mm = np.multiply(segmentation.part_of(LV, MYO).codes.shape, grid.spacing_mm)
    return (
        across
        if extent_mm.any() and extent_mm[across] >= _LEAST_LENGTH * np.delete(extent_mm, across).max()
        else None
    )


def _is_cut(cavity: LabelMap, axis: int) -> bool:
    areas = np.count_nonzero(cavity.codes, axis=tuple({0, 1, 2} - {axis}))
    side = cavity.box[axis]
    on_edges = areas[0] * (side.start <= 0), areas[-1] * (side.stop >= cavity.grid.shape[axis])
    return bool(max(on_edges) >= _LEAST_CUT * areas.max())


def _beside_unknown(loaded: LoadedMap) -> Problem | None:
    """A structure may go on into the unknown voxels that it touches, or lie wholly among them."""
    segmentation = loaded.segmentation
    if not (segmentation and segmentation.ignored):
        return None
    doubted = []
    for name, part in zip(segmentation.structures, segmentation.parts, strict=True):
        box = box_round(part, part, (1, 1, 1))
        inside, unknown = part.within(box) != 0, segmentation.ignored.within(box) != 0
        if not inside.any() or any(
            (np.roll(inside, step, axis) & unknown).any() for axis in range(3) for step in (1, -1)
        ):
            doubted.append(name)
    seen = "Its {withheld:few 20} may go on among the voxels that are marked as unknown"
    return Problem("unknown-voxels", seen, withheld=doubted) if doubted else None


def _gaps(loaded: LoadedMap) -> Problem | None:
    """Slices that lack a structure between two that have much of it. A stray beyond the heart has little."""
    segmentation = loaded.segmentation
    if segmentation is None or segmentation.grid.flat_axes or not segmentation.labels.codes.size:
        return None
    labels, lacking = segmentation.labels, dict[str, list[int]]()
    across = 2 - int(np.argmin(labels.codes.shape[::-1]))
    for name in (name for name in HEART if segmentation.count_of(name)):
        mask = np.moveaxis(holding(labels.codes, segmentation.codes_of(name)), across, 0)
        drawn = np.flatnonzero(mask.any(axis=(1, 2)))
        if len(drawn) <= drawn[-1] - drawn[0]:
            areas = np.count_nonzero(mask, axis=(1, 2))
            large = np.flatnonzero(areas >= _LEAST_CUT * areas.max())
            lacking[name] = [labels.corner[across] + at for at in range(large[0], large[-1]) if not areas[at]]
    if not (names := [name for name in lacking if lacking[name]]):
        return None
    seen = "The slices {slices:ranges}, counted from 0, lie in the middle of its {withheld:few} and lack it"
    return Problem("undrawn-slice", seen, slices=sorted(set().union(*lacking.values())), withheld=names)


def _without_epicardium(loaded: LoadedMap) -> Problem | None:
    """Sunnybrook's mass is defined over the slices that have both contours."""
    segmentation = loaded.segmentation
    if not (segmentation and segmentation.wall.undrawn and segmentation.count_of(MYO)):
        return None
    if loaded.file and loaded.file.entry.format == CONTOUR_TEXT:
        return None
    seen = "The slices {slices:ranges}, counted from 0, have an endocardium and no epicardium"
    return Problem("undrawn-slice", seen, slices=segmentation.wall.undrawn, withheld=[MYO])


def _size_of_a_mouse(loaded: LoadedMap) -> bool | None:
    segmentation = loaded.segmentation
    volume_ml = segmentation.count_of(LV) * segmentation.grid.voxel_ml if segmentation else 0
    return volume_ml < _MOUSE_ML if volume_ml > 0 else None


def _on_mice(is_small: Mapping[Key, bool], _patients: Patients) -> Iterator[Doubt]:
    """A child's LV can be as small at ES, so both phases must be."""
    note = Note(
        "The LV has the size of a mouse's or a rat's. If the heart is human, its voxel size is not in mm"
    )
    keys = (key for key in is_small if is_small[key] and is_small.get(key.other_phase, True))
    return (Doubt((key,), None, change=note) for key in keys)


def _is_phase_guessed(loaded: LoadedMap) -> bool | None:
    return loaded.is_phase_guessed if loaded.segmentation else None


def _lone_frames(is_guessed: Mapping[Key, bool], _patients: Patients) -> Iterator[Doubt]:
    seen = "Nothing says whether its one frame is ED or ES, so it gets no clinical measure"
    lone = (key for key in is_guessed if is_guessed[key] and key.other_phase not in is_guessed)
    return (Doubt((key,), Problem("phase-guessed", seen, withheld=[ALL])) for key in lone)


EQUAL_SIZES = StudyCheck("grid", _grid, partial(_unequal_sizes, SPACING_DOUBT))
EQUAL_SIZES_IN_RUN = StudyCheck("grid", _grid, partial(_unequal_sizes, "suspect-spacing"))
WHOLE_HEART = StudyCheck("whole heart", _cut_cavities, each_alone)
UNKNOWN_VOXELS = StudyCheck("unknown voxels", _beside_unknown, each_alone)
GAPS = StudyCheck("gaps", _gaps, each_alone)
EPICARDIUM = StudyCheck("epicardium", _without_epicardium, each_alone)
MOUSE = StudyCheck("mouse", _size_of_a_mouse, _on_mice)
LONE_FRAME = StudyCheck("lone frame", _is_phase_guessed, _lone_frames)
