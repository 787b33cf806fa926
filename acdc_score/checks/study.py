"""Whether a study's own voxels can give its measures: in a reference, or in a run that has none."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from acdc_score.checks.enclosure import enclosed_codes, has_wall_round_lv, is_as_named
from acdc_score.checks.records import Doubt, StudyCheck, are_few, each_alone
from acdc_score.core.findings import Note, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ALL, ED, HEART, LV, MYO, RV, Key
from acdc_score.core.patients import Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.views import BIPLANES
from acdc_score.formats.assembly import CONTOUR_TEXT
from acdc_score.geometry.axes import axes_across_slices, shortest_axis
from acdc_score.geometry.grids import Grid, box_round
from acdc_score.geometry.pieces import largest_piece
from acdc_score.loading.maps import SPACING_DOUBT
from acdc_score.loading.study import LoadedMap

_SIZE_NOISE = 0.01
_CAVITIES = (LV, RV, "LA", "RA")
_LEAST_CUT = 0.25  # of a cavity's widest cut. At its own end, a cavity has less
_LEAST_VOXELS, _MOST_FILL = 300, 0.8  # of a cavity, and of the box round it. A cylinder fills 0.785
_LEAST_LENGTH = 0.7  # of the width, of a whole LV in a short-axis stack
_LEAST_KEPT, _LEAST_SHARE_OF_OTHER_VIEW = 0.7, 0.6
_MOUSE_ML = 1.5  # a rat's LV holds about 0.5 ml, and a newborn's 5


def _grid(loaded: LoadedMap) -> Grid | None:
    return loaded.segmentation.grid.measured.unplaced if loaded.segmentation else None


def _unequal_sizes(code: str, grids: Mapping[Key, Grid], _patients: Patients) -> Iterator[Doubt]:
    """The frames of one cine share their voxels. Maps of other shapes may each have been resampled."""
    for key, ed in grids.items():
        es = grids.get(key.other_phase)
        if key.phase != ED or es is None or ed.shape != es.shape or ed == es:
            continue
        if not np.allclose(ed.spacing_mm, es.spacing_mm, _SIZE_NOISE, equal_nan=True):
            sizes = (
                Note("{mm:size} mm", mm=grid.spacing_mm) if grid.has_spacing else "none" for grid in (ed, es)
            )
            seen = "ED and ES have one shape, but different voxel sizes: {at_ed} at ED, and {at_es} at ES"
            yield Doubt((key, key.other_phase), Problem(code, seen, at_ed=next(sizes), at_es=next(sizes)))


class _Wall(NamedTuple):
    n_voxels: int
    voxel_ml: float
    image_shape: tuple[int, ...]

    @classmethod
    def of(cls, segmentation: Segmentation) -> "_Wall":
        return cls(segmentation.count_of(MYO), segmentation.grid.voxel_ml, segmentation.grid.shape)


def _wall(loaded: LoadedMap) -> _Wall | None:
    segmentation = loaded.segmentation
    is_stack = segmentation and not segmentation.grid.flat_axes and segmentation.count_of(MYO)
    return _Wall.of(segmentation) if segmentation and is_stack else None


def _walls_apart(walls: Mapping[Key, _Wall], _patients: Patients) -> Iterator[Doubt]:
    """Muscle keeps its volume. If it does not, and two different grids explain that, one is wrong."""
    for key in (key for key in walls if key.phase == ED and key.other_phase in walls):
        (n_ed, ed_ml, ed_shape), (n_es, es_ml, es_shape) = walls[key], walls[key.other_phase]
        if ed_shape == es_shape:
            continue
        scale = 1 if math.isnan(es_ml / ed_ml) else es_ml / ed_ml
        change = n_es / n_ed * scale
        has_lost_slices = ed_shape[:2] == es_shape[:2] and (change < 1) == (es_shape[2] < ed_shape[2])
        is_rescaled = abs(math.log(n_es / n_ed)) < abs(math.log(change)) - math.log(1 + _SIZE_NOISE)
        if not _LEAST_KEPT < change < 1 / _LEAST_KEPT and (is_rescaled or has_lost_slices):
            seen = (
                "Its myocardium at ES is {change:.0%} of that at ED, and the two grids differ: "
                "one may have a wrong voxel size or lack slices"
            )
            yield Doubt((key, key.other_phase), Problem("unusual-heart", seen, change=change, withheld=[ALL]))


def _size_in_plane_mm(loaded: LoadedMap) -> float | None:
    """The diagonal of the box round the LV, which changes little with the angle of the heart."""
    segmentation = loaded.segmentation
    if not (segmentation and segmentation.grid.flat_axes and segmentation.grid.has_spacing):
        return None
    if not segmentation.count_of(LV):
        return None
    lv = largest_piece(segmentation.part_of(LV)).without_flat_axes()
    return math.hypot(*np.multiply(lv.codes.shape, lv.grid.spacing_mm))


def _views_apart(sizes_mm: Mapping[Key, float], _patients: Patients) -> Iterator[Doubt]:
    """Two long-axis views show one axis."""
    for key, (first, second) in itertools.product(sizes_mm, BIPLANES):
        if key.view == second and (other := key._replace(view=first)) in sizes_mm:
            small_mm, large_mm = sorted((sizes_mm[key], sizes_mm[other]))
            seen = "Its LV spans {small_mm:.0f} mm in one of {views} and {large_mm:.0f} mm in the other"
            facts = {"small_mm": small_mm, "large_mm": large_mm, "views": f"{first} and {second}"}
            if small_mm < _LEAST_SHARE_OF_OTHER_VIEW * large_mm:
                yield Doubt((key,), Problem("unusual-heart", seen, withheld=[ALL], **facts))


def _cut_cavities(loaded: LoadedMap) -> Problem | None:
    """A short-axis stack may end in the heart. Any other edge of the image must miss it."""
    segmentation = loaded.segmentation
    if segmentation is None or segmentation.grid.flat_axes or loaded.may_be_cropped:
        return None
    sides = zip(segmentation.labels.box, segmentation.grid.shape, strict=True)
    ends = [(side.start <= 0) + (side.stop >= size) for side, size in sides]
    if not any(ends) or min(ends) == 2:  # the image is wider than the heart, or was cropped to its labels
        return None
    of_stack = _axes_of_stack(segmentation)
    spared = next((axis for axis in of_stack if ends[axis]), None)
    axes = [axis for axis in range(3) if ends[axis] and axis != spared]
    cut = [name for name in _CAVITIES if any(_is_cut(segmentation, name, axis) for axis in axes)]
    if not cut:
        return None
    withheld = [ALL] if LV in cut or (RV in cut and not of_stack) else cut
    seen = "The image ends inside the {cavities}, so a part of the heart is not in it"
    return Problem("partial-heart", seen, cavities=" and the ".join(cut), withheld=withheld)


def _axes_of_stack(segmentation: Segmentation) -> list[int]:
    """A CT's cuts can be round too. So thin slices are a stack only if they show the LV's whole length."""
    grid, axes = segmentation.grid, axes_across_slices(segmentation.labels, segmentation.codes_of(LV))
    if not (axes and grid.has_spacing) or grid.spacing_mm[axes[0]] > 2 * min(grid.spacing_mm):
        return axes
    extent_mm = np.multiply(segmentation.part_of(LV, MYO).codes.shape, grid.spacing_mm)
    return [axis for axis in axes if extent_mm[axis] >= _LEAST_LENGTH * np.delete(extent_mm, axis).max() > 0]


def _is_cut(segmentation: Segmentation, name: str, axis: int) -> bool:
    """Only what looks like a heart can be judged. A block in the corner of an image was drawn so."""
    if segmentation.count_of(name) < _LEAST_VOXELS:
        return False
    cavity = segmentation.part_of(name)
    areas, side = np.count_nonzero(cavity.codes, axis=tuple({0, 1, 2} - {axis})), cavity.box[axis]
    on_edges = areas[0] * (side.start <= 0), areas[-1] * (side.stop >= cavity.grid.shape[axis])
    if max(on_edges) < _LEAST_CUT * areas.max():
        return False
    return bool(areas.sum() <= _MOST_FILL * cavity.codes.size) or has_wall_round_lv(segmentation)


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
    across = shortest_axis(labels.codes.shape)
    by_structure = dict(zip(segmentation.structures, segmentation.areas_across(across), strict=True))
    for name in filter(segmentation.count_of, HEART):
        areas, least = by_structure[name], _LEAST_CUT * max(by_structure[name])
        large = [at for at, area in enumerate(areas) if area >= least]
        lacking[name] = [labels.corner[across] + at for at in range(large[0], large[-1]) if not areas[at]]
    if not (names := [name for name in lacking if lacking[name]]):
        return None
    seen = "The slices {slices:ranges}, counted from 0, lie in the middle of its {names:few} and lack it"
    # A myocardium between two contours takes in the cavity that was not drawn.
    withheld = [*names, MYO] if LV in names and segmentation.wall.n_outside else names
    slices = sorted(set().union(*lacking.values()))
    return Problem("undrawn-slice", seen, slices=slices, names=names, withheld=withheld)


def _without_epicardium(loaded: LoadedMap) -> Problem | None:
    """Sunnybrook's mass is defined over the slices that have both contours."""
    segmentation = loaded.segmentation
    if not (segmentation and segmentation.wall.undrawn and segmentation.count_of(MYO)):
        return None
    if loaded.file and loaded.file.entry.format == CONTOUR_TEXT:
        return None
    seen = "The slices {slices:ranges}, counted from 0, have an endocardium and no epicardium"
    return Problem("undrawn-slice", seen, slices=segmentation.wall.undrawn, withheld=[MYO])


def _counts(loaded: LoadedMap) -> dict[str, int] | None:
    segmentation = loaded.segmentation
    if segmentation is None or segmentation.grid.flat_axes:
        return None
    return dict(zip(segmentation.structures, segmentation.counts, strict=True))


def _one_map_twice(counts: Mapping[Key, Mapping[str, int]], _patients: Patients) -> Iterator[Doubt]:
    """Among hearts that beat, one whose every structure keeps its size has had a file copied."""
    beats = [key for key in counts if key.phase == ED and key.other_phase in counts and counts[key].get(LV)]
    still = [key for key in beats if counts[key] == counts[key.other_phase]]
    problem = Problem(
        "unusual-heart", "ED and ES have the same voxel counts, as one map saved twice has", withheld=[ALL]
    )
    return (Doubt((key, key.other_phase), problem) for key in still if are_few(still, beats))


def _only_rv(counts: Mapping[Key, Mapping[str, int]], _patients: Patients) -> Iterator[Doubt]:
    """Among whole hearts, that is a binary mask whose value happens to be the RV's."""
    lone = [key for key, held in counts.items() if held.get(RV) and held.get(LV) == held.get(MYO) == 0]
    problem = Problem("unusual-heart", "It has an RV and nothing else, as a binary mask would", withheld=[RV])
    return (Doubt((key,), problem) for key in lone if are_few(lone, counts))


def _lacking_chambers(counts: Mapping[Key, Mapping[str, int]], patients: Patients) -> Iterator[Doubt]:
    """A structure that most maps of its phase lack was never meant to be there."""
    for name, keys in itertools.product(HEART, group_by(counts, lambda key: (key.view, key.frame)).values()):
        lacking = tuple(key for key in keys if counts[key].get(name) == 0)
        if lacking and are_few(lacking, keys):
            template = "There is no {name} in {cases:few}, and so no measure that needs it"
            yield Doubt(lacking, None, change=Note(template, name=name, cases=patients.case_names(lacking)))


def _misnamed_segments(loaded: LoadedMap) -> Problem | None:
    """Where label values give the structures, `_enclosure` does this, and can say which values to pass."""
    codes = loaded.segmentation and not loaded.labels and enclosed_codes(loaded.segmentation)
    if not codes or is_as_named(codes):
        return None
    seen = "Its {ring} encloses its {inner}, as the myocardium does the LV"
    return Problem("unusual-heart", seen, inner=HEART[codes[0] - 1], ring=HEART[codes[2] - 1], withheld=[ALL])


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
WALLS = StudyCheck("walls", _wall, _walls_apart)
VIEWS = StudyCheck("views", _size_in_plane_mm, _views_apart)
ONLY_RV = StudyCheck("counts", _counts, _only_rv)
WHOLE_HEART = StudyCheck("whole heart", _cut_cavities, each_alone)
UNKNOWN_VOXELS = StudyCheck("unknown voxels", _beside_unknown, each_alone)
GAPS = StudyCheck("gaps", _gaps, each_alone)
EPICARDIUM = StudyCheck("epicardium", _without_epicardium, each_alone)
ONE_MAP_TWICE = StudyCheck("counts", _counts, _one_map_twice)
LACKING_CHAMBERS = StudyCheck("counts", _counts, _lacking_chambers)
MISNAMED = StudyCheck("misnamed", _misnamed_segments, each_alone)
MOUSE = StudyCheck("mouse", _size_of_a_mouse, _on_mice)
LONE_FRAME = StudyCheck("lone frame", _is_phase_guessed, _lone_frames)
