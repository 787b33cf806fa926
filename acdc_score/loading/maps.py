"""From a file to a label map on the reference's grid. Every command reads through here."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import LV, MYO, Status
from acdc_score.core.probabilities import Probabilities
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Header, Volume, Wall
from acdc_score.datasets.acdc import ACDC
from acdc_score.formats.assembly import Stored, labels_in, load_volume
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.formats.series import Cine
from acdc_score.geometry.grids import Grid, LabelMap
from acdc_score.geometry.lattice import placement
from acdc_score.loading.label_values import to_segmentation
from acdc_score.loading.orientation import (
    UNTURNED,
    AxisTransform,
    enclosing_grid,
    fitted_to,
    has_same_voxels,
    header_mismatch,
    shape_mismatch,
    transform_between,
    with_slices_last,
)
from acdc_score.loading.resampling import lands_on, resample
from acdc_score.loading.study import Correction, Handling, LoadedMap
from acdc_score.options.steps import ReadingOptions, Resampling
from acdc_score.structs import replace

# Beyond these a voxel size is a damaged header, and squared distances could overflow.
_LEAST_VOXEL_MM, _MOST_VOXEL_MM = 1e-6, 1e6
_MOST_SHARE_OUTSIDE, _MOST_SHARE_CROSSING = 0.02, 0.2  # of the labelled voxels
SPACING_DOUBT = "suspect-reference-spacing"
_BY_POSITION = (
    "Check that it was drawn on the reference's images. --resample world fits it to their grid by position."
)


def as_reference(volume: Volume, options: ReadingOptions, has_labels: bool = True) -> LoadedMap:
    """A map of the reference, or without labels just its grid. Raises `Refusal` for what is no label map."""
    voxels = volume.voxels if volume.header or volume.axes_are_known else with_slices_last(volume.voxels)
    header = volume.header or Header.of_array(voxels.shape, volume.spacing_mm)
    if len(header.grid.shape) != 3:
        raise Refusal.of(shape_mismatch(header.grid.shape, None))
    grid = measured_grid(header, options)
    if not has_labels:
        return LoadedMap(header=header)
    labels = labels_in(volume, options.reference_labels)
    segmentation, _ = to_segmentation(voxels, grid, labels, "--labels")
    return LoadedMap(
        replace(segmentation, wall=volume.wall) if volume.wall else segmentation,
        header,
        list(_on_names(volume)),
        labels if labels is options.reference_labels else None,
        is_blank=not segmentation.labels.codes.size and not voxels.any(),
        remarks=volume.remarks,
        is_placed=volume.is_placed,
        may_be_cropped=volume.may_be_cropped,
        has_stated_spacing=bool(options.spacing),
        has_default_labels=_has_default_labels(volume, options),
    )


def _has_default_labels(volume: Volume, options: ReadingOptions) -> bool:
    return options.labels is None and options.dataset == ACDC and not volume.labels


def measured_grid(header: Header, options: ReadingOptions) -> Grid:
    """With the voxel size of --spacing, or with none if the header was lost. Raises `Refusal`."""
    if header.is_placeholder and not options.spacing and SPACING_DOUBT not in options.ignore:
        return replace(header.grid, spacing_mm=(math.nan,) * 3)
    grid = _with_spacing(header, options.spacing)
    steps_mm = [step for step in grid.measured.spacing_mm if header.nifti_fields or not math.isnan(step)]
    if not all(_LEAST_VOXEL_MM <= step <= _MOST_VOXEL_MM for step in steps_mm):
        seen = "Its voxel size (pixdim) is {spacing:size} mm, so no distance or volume can be measured"
        raise Refusal(
            "unreadable-file", seen, "Restore the file's header, or pass --spacing.", spacing=grid.spacing_mm
        )
    return grid


def _with_spacing(header: Header, spacing_mm: tuple[float, ...] | None) -> Grid:
    grid = header.grid
    if spacing_mm is None:
        return grid
    if len(spacing_mm) == 2:
        third = grid.flat_axes[-1] if grid.flat_axes else 2
        if not grid.flat_axes and (math.isnan(grid.spacing_mm[2]) or header.is_placeholder):
            seen = "It has {n} slices, and --spacing does not say how far apart they are"
            raise Refusal("unreadable-file", seen, "Pass three sizes: X,Y,Z.", n=grid.shape[2])
        spacing_mm = (*spacing_mm[:third], grid.spacing_mm[third], *spacing_mm[third:])
    return replace(grid, spacing_mm=spacing_mm)


def _on_names(volume: Volume) -> Iterator[Problem]:
    if volume.unmatched_names:
        seen = "These of its segments match no structure: {names:few 20}"
        yield Problem("unmatched-segment", seen, names=volume.unmatched_names)
    n_outside = volume.wall.n_outside if volume.wall else ()
    if n_outside and sum(n_outside) > _MOST_SHARE_OUTSIDE * np.count_nonzero(volume.voxels):
        seen = "{n:,} voxels of the LV lie outside its epicardium, in {n_slices:count slice}"
        problem = Problem("crossing-contours", seen, n=sum(n_outside), n_slices=sum(map(bool, n_outside)))
        if sum(n_outside) > _MOST_SHARE_CROSSING * np.count_nonzero(volume.voxels):
            advice = (
                "The two contours may have each other's names, so the LV and the myocardium get no measure."
            )
            problem = problem.reworded(advice=advice, withheld=[LV, MYO])
        yield problem


def uncropped(reference: LoadedMap, others: Iterable[Grid]) -> LoadedMap:
    """On a grid that holds the predictions' too, so that what they draw beyond a crop still counts."""
    assert reference.header
    assert reference.segmentation
    cropped = reference.segmentation
    saved, shift = enclosing_grid(reference.header.grid, others)
    grid = replace(saved, spacing_mm=cropped.grid.spacing_mm)
    corner = tuple(low + step for low, step in zip(cropped.labels.corner, shift, strict=True))
    has_no_wall = len(cropped.wall.undrawn) == cropped.grid.shape[2]
    wall = Wall(
        tuple(range(grid.shape[2]) if has_no_wall else (at + shift[2] for at in cropped.wall.undrawn))
    )
    whole = replace(cropped.with_labels(LabelMap(grid, corner, cropped.labels.codes)), wall=wall)
    return replace(reference, header=header_from_grid(saved), segmentation=whole, as_saved=cropped)


def as_prediction(volume: Volume, reference: LoadedMap, options: ReadingOptions) -> LoadedMap:
    """A map of a run, before any handling. Raises `Refusal` for what is no label map.

    It lies on the reference's grid. Where the reference gives none, it has its own voxel size.
    """
    run_labels = options.run_labels
    labels = labels_in(volume, run_labels)
    voxels, saved, header_problems = _placed(volume, reference, options) or _lined_up(volume, reference)
    header = volume.header or Header.of_array(saved.shape, volume.spacing_mm)
    expected = reference.grid or saved
    mode = options.resample if header_problems is None else None
    if header_problems is None and mode is None:
        if not ((volume.may_be_cropped or reference.may_be_cropped) and has_same_voxels(saved, expected)):
            is_transposed = sorted(saved.shape) == sorted(expected.shape)
            return replace(invalid(shape_mismatch(saved.shape, expected.shape)), is_transposed=is_transposed)
        mode = Resampling.WORLD
    if reference.header is None:
        with suppress(Refusal):  # the check of its voxel size tells of it, wherever that size is used
            saved = replace(measured_grid(header, options), shape=saved.shape)

    as_saved, problems = to_segmentation(voxels, saved, labels, "--submission-labels")
    as_saved = replace(as_saved, wall=volume.wall) if volume.wall else as_saved
    is_elsewhere = _lies_elsewhere(volume, as_saved, expected, header_problems or ())
    if is_elsewhere and options.resample == Resampling.WORLD:
        mode = Resampling.WORLD
    segmentation = fitted(as_saved, reference, mode)
    if mode is None:
        problems += header_problems or ()
    elif options.resample or segmentation.counts != as_saved.counts:
        seen = "Its grid of {shape:size} was resampled by {mode} to the reference's {expected:size}"
        problem = Problem("resampled", seen, shape=saved.shape, mode=str(mode), expected=expected.shape)
        lost = problem.reworded(seen + ", and not all its voxels lie there", "Check its header.")
        problems.append(problem if options.resample else lost)
    is_beside_array = reference.header is not None and not reference.header.nifti_fields
    has_probabilities = options.seeks_probabilities and not mode
    return LoadedMap(
        segmentation,
        header,
        [*_on_names(volume), *problems],
        labels if labels is run_labels else None,
        as_saved=as_saved if mode or (is_elsewhere and not options.resample) else None,
        is_blank=not as_saved.labels.codes.size and not voxels.any(),
        may_be_cropped=volume.may_be_cropped,
        has_stated_spacing=bool(options.spacing),
        has_default_labels=not options.submission_labels and _has_default_labels(volume, options),
        remarks=volume.remarks,
        as_read=segmentation,
        resampling=mode,
        order_is_open=volume.header is None or (is_beside_array and not mode),
        plain_for_itk=volume.plain_for_itk,
        rival_arrays=volume.rival_arrays,
        channels=volume.channels.kind if volume.channels else "",
        probabilities=_probabilities(volume, reference, options) if has_probabilities else None,
    )


def invalid(*problems: Problem) -> LoadedMap:
    """A prediction that cannot be used."""
    return LoadedMap(problems=problems, unread=Status.INVALID)


def _probabilities(volume: Volume, reference: LoadedMap, options: ReadingOptions) -> Probabilities | None:
    """Each channel goes the way that the labels went."""
    header, expected = volume.header, reference.grid
    is_placed = volume.is_placed or reference.is_placed

    def arranged(channel: NDArray[Any]) -> NDArray[Any]:
        if header and expected and is_placed and (place := placement(header.grid, expected)):
            return place.on(expected.shape, channel)
        return _lined_up(volume._replace(voxels=channel), reference)[0]

    probabilities = Probabilities.of(volume.channels, labels_in(volume, options.run_labels))
    return probabilities and probabilities.each(arranged)


def _placed(
    volume: Volume, reference: LoadedMap, options: ReadingOptions
) -> tuple[NDArray[Any], Grid, list[Problem] | None] | None:
    """What `_lined_up` gives, where DICOM is on either side: positions decide, and indices have no say."""
    header, expected = volume.header, reference.grid
    if not (
        header and expected and (volume.is_placed or (reference.is_placed and len(header.grid.shape) == 3))
    ):
        return None
    if (place := placement(header.grid, expected)) and options.resample in (None, Resampling.WORLD):
        voxels = place.on(expected.shape, volume.voxels)
        if not (n_beyond := int(np.count_nonzero(volume.voxels) - np.count_nonzero(voxels))):
            return voxels, expected, []
        if volume.is_placed and not options.resample:
            seen = "{n:,} of its labelled voxels lie beyond the reference's slices or image"
            code = "contour-off-plane" if volume.is_contours else "shape-mismatch"
            raise Refusal(code, seen, _BY_POSITION, n=n_beyond)
    if not volume.is_placed:  # its header may be lost, or be of another space
        return None
    if not options.resample:
        seen = (
            "Its voxels of {spacing:size} mm do not lie on the reference's grid, "
            "whose voxels are {expected:size} mm"
        )
        raise Refusal(
            "shape-mismatch", seen, _BY_POSITION, spacing=header.grid.spacing_mm, expected=expected.spacing_mm
        )
    return volume.voxels, header.grid, None


def _lies_elsewhere(
    volume: Volume, as_saved: Segmentation, expected: Grid, problems: Iterable[Problem]
) -> bool:
    """Whether a header of the right shape offers another position. One that misses the image was lost."""
    has_header = volume.header and not volume.header.is_placeholder
    differs = any(problem.code == "header-mismatch" for problem in problems)
    return bool(has_header and differs and lands_on(as_saved.labels, expected))


def fitted(as_saved: Segmentation, reference: LoadedMap, mode: Resampling | None) -> Segmentation:
    """On the reference's grid. Without a mode that is by index, for which the shapes must be equal."""
    if reference.header is None:
        return as_saved
    grid = reference.segmentation.grid if reference.segmentation else reference.header.grid
    labels = resample(as_saved.labels, reference.header.grid, mode) if mode else as_saved.labels
    return as_saved.with_labels(LabelMap(grid, labels.corner, labels.codes))


def _lined_up(volume: Volume, reference: LoadedMap) -> tuple[NDArray[Any], Grid, list[Problem] | None]:
    """The voxels in the reference's order of axes, their grid, and the problems: None for another grid."""
    expected, voxels = reference.grid, volume.voxels
    is_bare = volume.header is None or (reference.header is not None and not reference.header.nifti_fields)
    if is_bare and expected and (turned := fitted_to(voxels, expected.shape)) is not None:
        return turned, expected, []
    if volume.header is None and not volume.axes_are_known:
        voxels = with_slices_last(voxels)
    saved = (volume.header or Header.of_array(voxels.shape)).grid
    if len(saved.shape) != 3:
        raise Refusal.of(shape_mismatch(saved.shape, expected.shape if expected else None, voxels.max() <= 1))
    if expected is None or is_bare:
        return voxels, saved, None if expected else []
    if turn := transform_between(saved, expected):
        problem = Problem("reoriented", "Its header shows the reference's grid with {turn}", turn=str(turn))
        return turn.apply(voxels), saved, [problem]
    if saved.shape != expected.shape:
        return voxels, saved, None
    mismatch = header_mismatch(saved, expected)
    if mismatch and reference.segmentation:  # it may have the size that --spacing gives
        mismatch = header_mismatch(saved, reference.segmentation.grid) and mismatch
    return voxels, saved, [mismatch] if mismatch else []


def read_image(image: Stored, grid: Grid) -> NDArray[Any] | None:
    """None for an image that is damaged or on another grid: a plain ground is better than a false one."""
    try:
        if image.frame is None:
            return image_on(grid, load_volume(image, ACDC.labels))
        return image_on(grid, Cine(image, ACDC.labels, [image.frame]).frame(image.frame))
    except Refusal:
        return None


def image_on(grid: Grid, volume: Volume) -> NDArray[Any] | None:
    """An image's voxels as they lie on a label map's grid. None if it has another."""
    if volume.is_placed and volume.header:
        place = placement(volume.header.grid, grid)
        return place.on(grid.shape, volume.voxels) if place else None
    if volume.header is None or np.isnan(grid.origin_mm).all():
        return fitted_to(volume.voxels, grid.shape)
    turn = transform_between(volume.header.grid, grid)
    voxels = turn.apply(volume.voxels) if turn else volume.voxels
    return voxels if voxels.shape == grid.shape else None


def handled(
    prediction: LoadedMap, reference: LoadedMap, handling: Handling, options: ReadingOptions
) -> LoadedMap:
    """A prediction as it counts: after its handling and --keep-largest."""
    segmentation, probabilities = prediction.as_read, prediction.probabilities
    if segmentation is None or handling.is_rejected:
        return replace(
            prediction, segmentation=None, probabilities=None, unread=Status.INVALID, handling=handling
        )
    if handling.axes != UNTURNED.axes:
        segmentation = reordered(prediction, reference, handling.axes)
    elif handling.by_position and prediction.as_saved:
        segmentation = fitted(prediction.as_saved, reference, Resampling.WORLD)
    if handling.correction:
        segmentation = handling.correction.apply(segmentation)
    if options.keep_largest:
        segmentation = segmentation.largest_kept(options.keep_largest)
    transform, codes = handling.correction or Correction()
    if probabilities is None or handling.by_position or (codes and not segmentation.is_plain):
        probabilities = None  # they are never resampled
    else:
        terms = [probabilities.terms[code - 1] for code in codes] or probabilities.terms
        probabilities = (
            Probabilities(terms).each(AxisTransform(handling.axes, ()).apply).each(transform.apply)
        )
    return replace(prediction, segmentation=segmentation, probabilities=probabilities, handling=handling)


def reordered(prediction: LoadedMap, reference: LoadedMap, axes: tuple[int, ...]) -> Segmentation:
    """A prediction on the reference's grid, had its axes been read in this order."""
    as_saved = prediction.as_saved or prediction.as_read
    assert as_saved
    return fitted(Correction(AxisTransform(axes, ())).apply(as_saved), reference, prediction.resampling)
