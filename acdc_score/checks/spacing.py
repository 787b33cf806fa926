"""Whether a heart fits the reference's voxel size. It goes by proportions, so a mouse's heart passes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from acdc_score.checks.enclosure import codes_by_enclosure
from acdc_score.checks.records import Check, Doubt, ReferenceCheck
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.keys import HEART, LV, MYO, RV, Key
from acdc_score.core.patients import Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Header
from acdc_score.geometry.grids import LabelMap
from acdc_score.geometry.pieces import largest_piece
from acdc_score.loading.maps import SPACING_DOUBT, measured_grid
from acdc_score.loading.study import Case, LoadedMap
from acdc_score.options.steps import ReadingOptions

# What is measured, and its least ratio of length to width. The first that the map has counts. ACDC's left
# ventricles with their walls have 0.73 or more, and with slices 1 mm apart 0.31 or less.
_FLATTEST = {(LV, MYO): 0.45, (LV,): 0.3, (MYO,): 0.3, (RV,): 0.25, ("LA",): 0.25, ("RA",): 0.25}
_LEAST_MM, _MOST_WIDTH_MM, _MOST_LENGTH_MM = 1, 400, 600
_LEAST_SLICES = 4  # fewer may be a part of a heart
_SFORM_NOISE = 0.05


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
    scale = grid.affine_scale.tolist()
    pairs = zip(grid.without_flat_axes(scale), grid.measured.spacing_mm, strict=True)
    differs = any(
        _SFORM_NOISE < abs(length / step - 1) < math.inf and length not in (0, 1) for length, step in pairs
    )
    if not (differs and any(abs(math.hypot(*axis) - 1) > 1e-3 for axis in axes)):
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
    if Chamber(grid.without_flat_axes(voxels.codes.shape), flattest).fits(steps):
        return None
    # Only what looks like a heart can be judged: not its strays, not noise, and not an LV beside its wall.
    chamber = Chamber(grid.without_flat_axes(largest_piece(voxels).codes.shape), flattest)
    has_wall = flattest == _FLATTEST[LV, MYO] and segmentation.structures == HEART and segmentation.is_plain
    is_no_heart = has_wall and loaded.labels and not codes_by_enclosure(segmentation, loaded.labels)
    if is_no_heart or chamber.fits(steps) or voxels.codes.shape == grid.shape:
        return None
    extent = [float(f"{n * step:.3g}") for n, step in zip(chamber.n_voxels, steps, strict=True)]
    seen = "voxels of {spacing:size} mm would make the heart {extent:size} mm, over {n_voxels:size} voxels"
    return _with_likely_fix(
        Problem(SPACING_DOUBT, seen, spacing=steps, extent=extent, n_voxels=chamber.n_voxels), chamber, steps
    )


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


def _first_misfit(misfits: Mapping[Key, Problem], patients: Patients) -> Problem:
    first = next(iter(misfits.values()))
    seen = "The voxel size cannot be right for {patients:few 20}: " + first.seen
    return first.reworded(seen, patients=patients.names_of(misfits))


def _has_spacing(loaded: LoadedMap) -> bool | None:
    return loaded.segmentation.grid.has_spacing if loaded.segmentation else None


def _only_some_have_spacing(has_spacing: Mapping[Key, bool], patients: Patients) -> Problem | None:
    if len(set(has_spacing.values())) == 1:
        return None
    seen = (
        "Only some of it has a voxel size: there is none for {patients:few 20}, "
        "whose headers are missing or hold the placeholder 1 x 1 mm at origin 0"
    )
    advice = "Restore them, or leave these patients out by listing the others in --patients."
    lacking = patients.names_of(key for key in has_spacing if not has_spacing[key])
    return Problem(SPACING_DOUBT, seen, advice, patients=lacking)


HEART_SIZE = ReferenceCheck("heart size", _misfit, _first_misfit)

ONE_KIND_OF_SIZE = ReferenceCheck(
    "has spacing", _has_spacing, _only_some_have_spacing, can_be_overruled=False
)


def run_size_check(options: ReadingOptions) -> Check[Problem | Note]:
    """For a run that is measured with its own voxel size."""
    return Check("voxel size", partial(_misfit_of_run, options), _on_sizes_of_run)


def _misfit_of_run(options: ReadingOptions, case: Case) -> Problem | Note | None:
    if not (case.prediction and case.run_map.header):
        return None
    try:
        if not measured_grid(case.run_map.header, options).has_spacing:
            return Note(
                "There is no voxel size, and so nothing in mm, ml or g. Pass --spacing X,Y,Z to get those"
            )
    except Refusal as refusal:
        return refusal.problem
    misfit = _misfit(case.run_map)
    return misfit and Problem(
        "suspect-spacing", "Its voxel size cannot be right: " + misfit.seen, misfit.advice, **misfit.facts
    )


def _on_sizes_of_run(evidence: Mapping[Key, Problem | Note]) -> Iterator[Doubt]:
    for key, remark in evidence.items():
        yield Doubt((key,), None, change=remark) if isinstance(remark, Note) else Doubt((key,), remark)
