"""Whether a heart fits the reference's voxel size. It goes by proportions, so a mouse's heart passes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from acdc_score.checks.enclosure import enclosed_codes
from acdc_score.checks.records import Check, Doubt, StudyCheck, are_few, each_alone
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.keys import ALL, HEART, LV, MYO, RV, Key
from acdc_score.core.patients import Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.views import PLANES
from acdc_score.core.volumes import Header
from acdc_score.geometry.grids import Grid, LabelMap
from acdc_score.geometry.pieces import largest_piece
from acdc_score.loading.maps import SPACING_DOUBT, measured_grid
from acdc_score.loading.study import Case, LoadedMap
from acdc_score.options.steps import ReadingOptions

# What is measured, and its least ratio of length to width. The first that the map has counts. ACDC's left
# ventricles with their walls have 0.73 or more, and with slices 1 mm apart 0.31 or less.
_FLATTEST = {(LV, MYO): 0.45, (LV,): 0.3, (MYO,): 0.3, (RV,): 0.25, ("LA",): 0.25, ("RA",): 0.25}
_LEAST_MM, _MOST_WIDTH_MM, _MOST_LENGTH_MM = 1, 400, 600
_LEAST_SLICES = 4  # fewer may be a part of a heart
_SFORM_NOISE, _USUAL_SPREAD = 0.05, 0.3
_MOST_LV_ML = 1000  # beyond the most dilated human hearts
_LEAST_SLICES_OF_A_SLAB = 20  # more than a short-axis stack has


class _Side(NamedTuple):
    mm: float
    n_voxels: int
    step_mm: float


class Chamber(NamedTuple):
    n_voxels: Sequence[int]  # of the box round it, along two axes or three
    flattest: float

    def fits(self, spacing_mm: Sequence[float]) -> bool:
        sides = sorted(_Side(n * step, n, step) for n, step in zip(self.n_voxels, spacing_mm, strict=True))
        short, wide, long = sides[0], sides[-2], sides[-1]
        is_tiny = long.mm < _LEAST_MM and long.n_voxels >= 8
        if is_tiny or wide.mm > _MOST_WIDTH_MM or long.mm > _MOST_LENGTH_MM:
            return False
        # The distance between the slices was given to an axis within them.
        is_stretched = long.mm >= 3 * wide.mm and long.step_mm >= 2.5 * short.step_mm
        if len(sides) == 2:
            return not is_stretched
        if is_stretched and long.n_voxels >= 2 * short.n_voxels:
            return False
        is_across_slices = _LEAST_SLICES <= short.n_voxels == min(self.n_voxels)
        return not (
            is_across_slices and short.step_mm <= 2 * min(spacing_mm) and short.mm < self.flattest * wide.mm
        )


def _yardstick(segmentation: Segmentation) -> tuple[LabelMap, float] | None:
    for names, flattest in _FLATTEST.items():
        if all(map(segmentation.count_of, names)):
            return segmentation.part_of(*names), flattest
    return None


def _contradiction(header: Header) -> Problem | None:
    """Whether pixdim and the sform give other sizes. An sform of unit steps says nothing, as in ACDC."""
    fields, grid = header.nifti_fields, header.grid
    if not fields.get("sform_code"):
        return None
    axes = zip(*(fields[f"srow_{name}"][:3] for name in "xyz"), strict=True)
    if not any(abs(math.hypot(*axis) - 1) > 1e-3 for axis in axes):
        return None
    scale = grid.affine_scale.tolist()
    pairs = zip(grid.without_flat_axes(scale), grid.measured.spacing_mm, strict=True)
    differs = any(
        _SFORM_NOISE < abs(length / step - 1) < math.inf and length not in (0, 1) for length, step in pairs
    )
    if not differs:
        return None
    seen = "the header gives two voxel sizes, {pixdim:size} mm in pixdim and {sform:size} in the sform"
    return Problem(SPACING_DOUBT, seen, pixdim=grid.spacing_mm, sform=scale)


def _misfit(loaded: LoadedMap) -> Problem | None:
    """Why a map's voxel size cannot be right, as the end of a sentence."""
    segmentation, header = loaded.segmentation, loaded.header
    if not (segmentation and header and segmentation.grid.has_spacing):
        return None
    grid, steps = segmentation.grid, segmentation.grid.measured.spacing_mm
    if header.is_placeholder and steps == header.grid.measured.spacing_mm:
        seen = "the header has the placeholder {spacing:size} mm"
        return None if loaded.has_stated_spacing else Problem(SPACING_DOUBT, seen, spacing=steps)
    if not loaded.has_stated_spacing and (contradiction := _contradiction(header)):
        return contradiction
    if len(steps) < 2 or not (yardstick := _yardstick(segmentation)):
        return None
    voxels, flattest = yardstick
    lv_ml = segmentation.count_of(LV) * grid.voxel_ml
    if not lv_ml > _MOST_LV_ML and Chamber(grid.without_flat_axes(voxels.codes.shape), flattest).fits(steps):
        return None
    # Only what looks like a heart can be judged: not its strays, not noise, and not an LV beside its wall.
    chamber = Chamber(grid.without_flat_axes(largest_piece(voxels).codes.shape), flattest)
    has_wall = flattest == _FLATTEST[LV, MYO] and segmentation.structures == HEART and segmentation.is_plain
    is_no_heart = has_wall and loaded.labels and not enclosed_codes(segmentation)
    if is_no_heart or voxels.codes.shape == grid.shape:
        return None
    if not lv_ml > _MOST_LV_ML and (chamber.fits(steps) or _fits_if_whole(chamber, voxels, steps)):
        return None
    extent = [float(f"{n * step:.3g}") for n, step in zip(chamber.n_voxels, steps, strict=True)]
    seen = "voxels of {spacing:size} mm would make the heart {extent:size} mm, over {n_voxels:size} voxels"
    problem = Problem(SPACING_DOUBT, seen, spacing=steps, extent=extent, n_voxels=chamber.n_voxels)
    if chamber.fits(steps):
        advice = "If the maps were resized, give them a header with their new voxel size, or pass --spacing."
        return problem.reworded(seen + ", with an LV of {lv_ml:,.0f} ml", advice, lv_ml=lv_ml)
    return _with_likely_fix(problem, chamber, steps)


def _fits_if_whole(chamber: Chamber, voxels: LabelMap, steps: tuple[float, ...]) -> bool:
    """Whether a heart that the image's edge cuts off may be flat for that reason.

    It may if the image is long enough for a heart. If the heart fills it, the heart may not taper to an apex.
    """
    axis = int(np.argmin(np.multiply(chamber.n_voxels, steps)))
    grid, side = voxels.grid, voxels.box[axis]
    if grid.flat_axes or (side.start > 0 and side.stop < grid.shape[axis]):
        return False
    areas = np.count_nonzero(voxels.codes, axis=tuple({0, 1, 2} - {axis}))
    is_slab = len(areas) == grid.shape[axis] >= _LEAST_SLICES_OF_A_SLAB and areas.min() > areas.max() / 2
    whole = [
        *chamber.n_voxels[:axis],
        max(chamber.n_voxels) if is_slab else grid.shape[axis],
        *chamber.n_voxels[axis + 1 :],
    ]
    return chamber._replace(n_voxels=whole).fits(steps)


def _with_likely_fix(problem: Problem, chamber: Chamber, steps: tuple[float, ...]) -> Problem:
    extent_mm = max(n * step for n, step in zip(chamber.n_voxels, steps, strict=True))
    has_thick_axis = max(steps) >= 2.5 * min(steps)
    guesses = (
        ("in metres", extent_mm < _LEAST_MM, [step * 1000 for step in steps]),
        ("in micrometres", extent_mm > 3000, [step / 1000 for step in steps]),
        ("in the reverse order", has_thick_axis, steps[::-1]),
        ("in another order", has_thick_axis, steps[1:] + steps[:1]),
    )
    for cause, is_likely, guess in guesses:
        if is_likely and chamber.fits(guess):
            advice = (
                "The sizes are probably {cause}: if so, the spacing is {likely}. Mend it, "
                "or pass it as --spacing."
            )
            return problem.reworded(
                advice=advice, cause=cause, likely=",".join(f"{step:.6g}" for step in guess)
            )
    advice = (
        "The distance between the slices is probably wrong. Mend it, "
        "or pass the true size as --spacing X,Y,Z."
    )
    return problem.reworded(advice=advice)


class _Size(NamedTuple):
    spacing_mm: tuple[float, ...]
    misfit: Problem | None


def _size_of(loaded: LoadedMap) -> _Size | None:
    segmentation = loaded.segmentation
    return _Size(segmentation.grid.measured.spacing_mm, _misfit(loaded)) if segmentation else None


def _misfits(sizes: Mapping[Key, _Size], patients: Patients) -> Iterator[Doubt]:
    """A few odd hearts are just that, if their voxels are like those of hearts that fit."""
    misfits = {key: size.misfit for key, size in sizes.items() if size.misfit}
    odd_scans = {key.scan for key in misfits}
    usual = {size.spacing_mm for key, size in sizes.items() if key.scan not in odd_scans}

    def has_usual_voxels(key: Key) -> bool:
        steps = sizes[key].spacing_mm
        alike = (np.allclose(steps, other, _USUAL_SPREAD) for other in usual if len(other) == len(steps))
        return "extent" in misfits[key].facts and any(alike)

    if are_few(misfits, sizes) and all(map(has_usual_voxels, misfits)):
        for key, misfit in misfits.items():
            yield Doubt(
                (key,), Problem("unusual-heart", "Its " + misfit.seen, withheld=[ALL], **misfit.facts)
            )
    else:
        first = next(iter(misfits.values()))
        seen = "The voxel size cannot be right for {patients:few 20}: " + first.seen
        yield Doubt(tuple(misfits), first.reworded(seen, patients=patients.names_of(misfits)))


def _has_spacing(loaded: LoadedMap) -> bool | None:
    return loaded.segmentation.grid.has_spacing if loaded.segmentation else None


def _only_some_have_spacing(has_spacing: Mapping[Key, bool], patients: Patients) -> Iterator[Doubt]:
    lacking = tuple(key for key in has_spacing if not has_spacing[key])
    if 0 < len(lacking) < len(has_spacing):
        seen = (
            "Only some of it has a voxel size: there is none for {patients:few 20}, "
            "whose headers are missing or hold the placeholder 1 x 1 mm at origin 0"
        )
        advice = "Restore them, or leave these patients out by listing the others in --patients."
        yield Doubt(lacking, Problem(SPACING_DOUBT, seen, advice, patients=patients.names_of(lacking)))


HEART_SIZE = StudyCheck("heart size", _size_of, _misfits)

ONE_KIND_OF_SIZE = StudyCheck("has spacing", _has_spacing, _only_some_have_spacing, can_be_overruled=False)


def run_size_check(options: ReadingOptions) -> Check[Problem | Note | Grid]:
    """For a run that is measured with its own voxel size."""
    return Check("voxel size", partial(_misfit_of_run, options), _of_both_phases)


def _of_both_phases(remarks: Mapping[Key, Problem | Note | Grid]) -> Iterator[Doubt]:
    """A voxel size that is wrong at one phase is wrong at the other, where the heart may just fit it."""
    for key, remark in remarks.items():
        other = remarks.get(key.other_phase)
        if not isinstance(remark, Grid):
            yield from each_alone({key: remark})
        elif isinstance(other, Problem) and other.facts.get("spacing") == remark.measured.spacing_mm:
            yield Doubt((key,), other.reworded("At {phase}: " + other.seen, phase=key.other_phase.phase))


def _misfit_of_run(options: ReadingOptions, case: Case) -> Problem | Note | Grid | None:
    """The grid, if there is nothing to say of it."""
    if not (case.prediction and case.run_map.header):
        return None
    try:
        grid = measured_grid(case.run_map.header, options)
    except Refusal as refusal:
        return refusal.problem
    if grid.flat_axes and case.key.view not in PLANES:
        return Note(
            "A lone slice has no volume. To stack slices, "
            "end their names with _slice_K or give --name-pattern "
            "the group slice. For a long-axis view, pass one such as --view 4CH"
        )
    if not grid.has_spacing:
        template = (
            "There is no voxel size, and so nothing in mm, ml or g. Pass --spacing {sizes} to get those"
        )
        return Note(template, sizes="X,Y" if grid.flat_axes else "X,Y,Z")
    if (misfit := _misfit(case.run_map)) is None:
        return grid.unplaced
    return Problem(
        "suspect-spacing", "Its voxel size cannot be right: " + misfit.seen, misfit.advice, **misfit.facts
    )
