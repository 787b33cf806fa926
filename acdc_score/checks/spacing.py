"""Whether a heart fits the reference's voxel size. It goes by proportions, so a mouse's heart passes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from acdc_score.checks.enclosure import codes_by_enclosure
from acdc_score.checks.records import Check, Doubt, ReferenceCheck
from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import HEART, LV, MYO, RV, Case, Patient, names_of
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.text import size_text
from acdc_score.core.volumes import Header
from acdc_score.geometry.grids import LabelMap, structure_of
from acdc_score.geometry.pieces import largest_piece
from acdc_score.loading.maps import SPACING_DOUBT, Truth
from acdc_score.loading.studies import LoadedCase
from acdc_score.measures.alone import as_own_truth
from acdc_score.options.steps import ReadingOptions

# What is measured, and its least ratio of length to width. The first that the map has counts. ACDC's left
# ventricles with their walls have 0.73 or more, and with slices 1 mm apart 0.31 or less.
_FLATTEST = {(LV, MYO): 0.45, (LV,): 0.3, (MYO,): 0.3, (RV,): 0.25, ("LA",): 0.25, ("RA",): 0.25}
_LEAST_MM, _MOST_WIDTH_MM, _MOST_LENGTH_MM = 1, 400, 600
_LEAST_SLICES = 4  # fewer may be a part of a heart
_SFORM_NOISE = 0.05


class _Misfit(NamedTuple):
    seen: str
    fix: str = ""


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
        if (
            (long.mm < _LEAST_MM and long.n_voxels >= 8)
            or wide.mm > _MOST_WIDTH_MM
            or long.mm > _MOST_LENGTH_MM
        ):
            return False
        # The distance between the slices was given to an axis within them.
        is_stretched = long.mm >= 3 * wide.mm and long.step_mm >= 2.5 * short.step_mm
        if len(sides) == 2:
            return not is_stretched
        if is_stretched and long.n_voxels >= 2 * short.n_voxels:
            return False
        has_thin_slices = _LEAST_SLICES <= short.n_voxels == min(self.n_voxels) and short.step_mm <= 2 * min(
            spacing_mm
        )
        return not (has_thin_slices and short.mm < self.flattest * wide.mm)


def _yardstick(segmentation: Segmentation) -> tuple[LabelMap, float] | None:
    codes = dict(zip(segmentation.structures, segmentation.codes, strict=True))
    for names, flattest in _FLATTEST.items():
        if all(map(segmentation.count_of, names)):
            return structure_of(
                segmentation.labels, *(code for name in names for code in codes[name])
            ), flattest
    return None


def _contradiction(header: Header) -> _Misfit | None:
    """An sform of unit steps says nothing, as in ACDC."""
    fields, grid = header.nifti_fields, header.grid
    if not fields.get("sform_code") or not any(
        abs(math.hypot(*axis) - 1) > 1e-3
        for axis in zip(*(fields[f"srow_{name}"][:3] for name in "xyz"), strict=True)
    ):
        return None
    scale = grid.affine_scale.tolist()
    pairs = zip(grid.without_flat_axes(scale), grid.measured.spacing_mm, strict=True)
    if not any(
        _SFORM_NOISE < abs(length / step - 1) < math.inf and length not in (0, 1) for length, step in pairs
    ):
        return None
    return _Misfit(
        f"the header gives two voxel sizes, {size_text(grid.spacing_mm)} mm in pixdim and "
        f"{size_text(scale)} in the sform"
    )


def _misfit(truth: Truth) -> _Misfit | None:
    segmentation, header = truth.segmentation, truth.header
    if not (segmentation and header and segmentation.grid.has_spacing):
        return None
    grid = segmentation.grid
    steps = grid.measured.spacing_mm
    if header.is_placeholder and steps == header.grid.measured.spacing_mm:
        return (
            None if truth.stated_spacing else _Misfit(f"the header has the placeholder {size_text(steps)} mm")
        )
    if not truth.stated_spacing and (contradiction := _contradiction(header)):
        return contradiction
    if len(steps) < 2 or not (found := _yardstick(segmentation)):
        return None
    voxels, flattest = found
    if Chamber(grid.without_flat_axes(voxels.codes.shape), flattest).fits(steps):
        return None
    # Only what looks like a heart can be judged: not its strays, not noise, and not an LV beside its wall.
    chamber = Chamber(grid.without_flat_axes(largest_piece(voxels).codes.shape), flattest)
    has_wall = flattest == _FLATTEST[LV, MYO] and segmentation.structures == HEART and segmentation.is_plain
    is_no_heart = has_wall and truth.labels and not codes_by_enclosure(segmentation, truth.labels)
    if is_no_heart or chamber.fits(steps) or voxels.codes.shape == grid.shape:
        return None
    extent = size_text(float(f"{n * step:.3g}") for n, step in zip(chamber.n_voxels, steps, strict=True))
    seen = (
        f"voxels of {size_text(steps)} mm would make the heart {extent} mm, over "
        f"{size_text(chamber.n_voxels)} voxels"
    )
    return _Misfit(seen, _likely_fix(chamber, steps))


def _likely_fix(chamber: Chamber, steps: tuple[float, ...]) -> str:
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
            typed = size_text(guess).replace(" x ", ",")
            return (
                f"The sizes are probably {cause}: if so, the spacing is {typed}. Mend it, or pass it "
                "as --spacing."
            )
    return (
        "The distance between the slices is probably wrong. Mend it, or pass the true size as "
        "--spacing X,Y,Z."
    )


def _first_misfit(misfits: Mapping[Case, _Misfit], patients: Mapping[str, Patient]) -> Problem:
    seen, fix = next(iter(misfits.values()))
    return Problem(
        SPACING_DOUBT, f"The voxel size cannot be right for {names_of(misfits, patients)}: {seen}", fix
    )


HEART_SIZE = ReferenceCheck("heart size", _misfit, _first_misfit)


def own_size(options: ReadingOptions) -> Check[Problem | str]:
    """For a run that is measured with its own voxel size."""
    return Check("own size", partial(_own_misfit, options), _on_own_sizes)


def _own_misfit(
    options: ReadingOptions, loaded: LoadedCase, _other: LoadedCase | None
) -> Problem | str | None:
    try:
        own = as_own_truth(loaded, options)
    except Refusal as refusal:
        return refusal.problem
    if own and own.facts and not own.facts.has_spacing:
        return "There is no voxel size, and so nothing in mm, ml or g. Pass --spacing X,Y,Z to get those"
    misfit = own and _misfit(own)
    return (
        Problem("suspect-spacing", f"Its voxel size cannot be right: {misfit.seen}", misfit.fix)
        if misfit
        else None
    )


def _on_own_sizes(found: Mapping[Case, Problem | str]) -> Iterator[Doubt]:
    return (
        Doubt((case,), None, change=said) if isinstance(said, str) else Doubt((case,), said)
        for case, said in found.items()
    )
