"""From a file to a label map on the reference's grid. Every command reads through here."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Problem, Refusal, unusable_if_refused
from acdc_score.core.labels import Labels
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.text import count_of, first_few, size_text
from acdc_score.core.volumes import Header, Volume, Wall
from acdc_score.datasets.acdc import ACDC
from acdc_score.formats.assembly import Loader, Stored, labels_in
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.geometry.grids import Grid, LabelMap
from acdc_score.geometry.lattice import placement
from acdc_score.loading.label_values import to_segmentation
from acdc_score.loading.orientation import (
    enclosing_grid,
    fitted_to,
    has_same_voxels,
    header_mismatch,
    shape_mismatch,
    transform_between,
    with_slices_last,
)
from acdc_score.loading.resampling import lands_on, resample
from acdc_score.options.steps import ReadingOptions, Resampling
from acdc_score.results.outcome import ReferenceCase

if TYPE_CHECKING:
    from acdc_score.core.probabilities import Probabilities

# Beyond these a voxel size is a damaged header, and squared distances could overflow.
_LEAST_VOXEL_MM, _MOST_VOXEL_MM = 1e-6, 1e6
_MOST_SHARE_OUTSIDE = 0.02
SPACING_DOUBT = "suspect-reference-spacing"
_BY_POSITION = (
    "Check that it was drawn on the reference's images. --resample world fits it to their grid by position."
)


class Truth(NamedTuple):
    """What is known of a reference case."""

    header: Header | None = None  # as its file has it, whatever --spacing says
    segmentation: Segmentation | None = None
    facts: ReferenceCase | None = None
    problems: tuple[Problem, ...] = ()
    labels: Labels | None = None  # None if its file names its structures
    may_be_cropped: bool = False
    is_blank: bool = False  # it has no value but 0
    stated_spacing: bool = False  # --spacing gave its voxel size
    has_default_labels: bool = False  # nothing said what its values mean
    is_placed: bool = False  # by its position alone, as DICOM is
    view: str = ""

    @property
    def grid(self) -> Grid | None:
        return self.header.grid if self.header else None


class Reading(NamedTuple):
    segmentation: Segmentation | None  # None if the file is refused
    problems: list[Problem]
    labels: Labels | None = None  # None if the file names its structures
    plain_for_itk: bool = True
    as_saved: Segmentation | None = None  # on its own grid, if that is not the reference's
    resampling: Resampling | None = None  # how it came from there, unless by index
    order_is_open: bool = False  # no header says which axis is which
    is_transposed: bool = False  # it is refused, but its axes would fit in another order
    rival_arrays: tuple[str, ...] = ()
    channels: str = ""  # the kind of those that came with it
    probabilities: "Probabilities | None" = None  # if they were sought, and it was not resampled
    header: Header | None = None  # its own


def read_truth(
    source: Stored | Header | None, loader: Loader, options: ReadingOptions, has_labels: bool = True
) -> Truth:
    """Without labels only the grid is taken."""
    if not isinstance(source, Stored):
        return Truth(source)
    with unusable_if_refused(source.path):
        volume = loader.load(source)
        if has_labels and source.frame is not None and not volume.voxels.any():
            seen = f"Frame {source.frame}, counted from 0, should be ED or ES but has no labels"
            raise Refusal("shape-mismatch", seen, "Info.cfg counts frames from 1, unless one of them is 0.")
        return truth_of(volume, options, has_labels)


def truth_of(volume: Volume, options: ReadingOptions, has_labels: bool = True) -> Truth:
    voxels = volume.voxels if volume.header or volume.axes_are_known else with_slices_last(volume.voxels)
    header = volume.header or Header.of_array(voxels.shape, volume.spacing_mm)
    if len(header.grid.shape) != 3:
        raise Refusal.of(shape_mismatch(header.grid.shape, None))
    grid = measured_grid(header, options)
    if not has_labels:
        return Truth(header)
    labels = labels_in(volume, options.reference_labels)
    segmentation, _ = to_segmentation(voxels, grid, labels, "--labels")
    segmentation = replace(segmentation, wall=volume.wall) if volume.wall else segmentation
    facts = ReferenceCase(
        segmentation.digest(),
        grid.voxel_ml,
        grid.n_voxels,
        segmentation.counts,
        grid.has_spacing,
        not grid.flat_axes,
    )
    by_value = labels if labels is options.reference_labels else None
    is_blank = not any(segmentation.counts) and not voxels.any()
    problems = tuple(_on_names(volume))
    return Truth(
        header,
        segmentation,
        facts,
        problems,
        by_value,
        volume.may_be_cropped,
        is_blank,
        bool(options.spacing),
        has_default_labels=options.labels is None and options.dataset == ACDC and not volume.labels,
        is_placed=volume.is_placed,
    )


def measured_grid(header: Header, options: ReadingOptions) -> Grid:
    """With the voxel size that counts: that of --spacing, or none if the header was lost."""
    is_lost = header.is_placeholder and not options.spacing and SPACING_DOUBT not in options.ignore
    grid = (
        replace(header.grid, spacing_mm=(math.nan,) * 3)
        if is_lost
        else _with_spacing(header, options.spacing)
    )
    is_given = header.nifti_fields and not is_lost
    steps_mm = [step for step in grid.measured.spacing_mm if is_given or not math.isnan(step)]
    if not all(_LEAST_VOXEL_MM <= step <= _MOST_VOXEL_MM for step in steps_mm):
        seen = (
            f"Its voxel size (pixdim) is {size_text(grid.spacing_mm)} mm, so no distance or volume "
            "can be measured"
        )
        raise Refusal("unreadable-file", seen, "Restore the file's header, or pass --spacing.")
    return grid


def _with_spacing(header: Header, spacing_mm: tuple[float, ...] | None) -> Grid:
    grid = header.grid
    if spacing_mm is None:
        return grid
    if len(spacing_mm) == 2:
        third = grid.flat_axes[-1] if grid.flat_axes else 2
        if not grid.flat_axes and (math.isnan(grid.spacing_mm[2]) or header.is_placeholder):
            seen = f"It has {grid.shape[2]} slices, and --spacing does not say how far apart they are"
            raise Refusal("unreadable-file", seen, "Pass three sizes: X,Y,Z.")
        spacing_mm = (*spacing_mm[:third], grid.spacing_mm[third], *spacing_mm[third:])
    return replace(grid, spacing_mm=spacing_mm)


def _on_names(volume: Volume) -> Iterator[Problem]:
    if names := first_few(volume.unmatched_names, 20):
        yield Problem("unmatched-segment", f"These of its segments match no structure: {names}")
    if volume.unnamed_structure:
        yield volume.unnamed_structure
    if volume.wall and (n_outside := sum(volume.wall.n_outside)) > _MOST_SHARE_OUTSIDE * np.count_nonzero(
        volume.voxels
    ):
        n_slices = count_of(sum(map(bool, volume.wall.n_outside)), "slice")
        yield Problem(
            "crossing-contours", f"{n_outside:,} voxels of the LV lie outside its epicardium, in {n_slices}"
        )


def uncropped(truth: Truth, others: Iterable[Grid]) -> Truth:
    """On a grid that holds the predictions' too, so that what they draw beyond a crop still counts."""
    assert truth.header
    assert truth.segmentation
    assert truth.facts
    saved, shift = enclosing_grid(truth.header.grid, others)
    grid, cropped = replace(saved, spacing_mm=truth.segmentation.grid.spacing_mm), truth.segmentation.labels
    corner = tuple(low + step for low, step in zip(cropped.corner, shift, strict=True))
    unjudged = truth.segmentation.wall.undrawn
    has_no_wall = len(unjudged) == cropped.grid.shape[2]
    return truth._replace(
        header=header_from_grid(saved),
        segmentation=replace(
            truth.segmentation.with_labels(LabelMap(grid, corner, cropped.codes)),
            wall=Wall(tuple(range(grid.shape[2]) if has_no_wall else (at + shift[2] for at in unjudged))),
        ),
        facts=truth.facts._replace(
            grid_voxels=grid.n_voxels, voxel_ml=grid.voxel_ml, is_stack=not grid.flat_axes
        ),
    )


def prediction_of(volume: Volume, truth: Truth, options: ReadingOptions) -> Reading:
    """On the truth's grid, or on its own where the truth has none.

    Raises `Refusal` for what is no label map.
    """
    run_labels = options.run_labels
    labels = labels_in(volume, run_labels)
    voxels, saved, header_problems = _placed(volume, truth, options) or _lined_up(volume, truth)
    expected = truth.header.grid if truth.header else saved
    grid = truth.segmentation.grid if truth.segmentation else expected
    mode = options.resample if header_problems is None else None
    if header_problems is None and mode is None:
        if not ((volume.may_be_cropped or truth.may_be_cropped) and has_same_voxels(saved, expected)):
            is_transposed = sorted(saved.shape) == sorted(grid.shape)
            return Reading(None, [shape_mismatch(saved.shape, grid.shape)], is_transposed=is_transposed)
        mode = Resampling.WORLD

    as_saved, problems = to_segmentation(voxels, saved, labels, "--submission-labels")
    as_saved = replace(as_saved, wall=volume.wall) if volume.wall else as_saved
    is_elsewhere = _lies_elsewhere(volume, as_saved, expected, header_problems or ())
    if is_elsewhere and options.resample == Resampling.WORLD:
        mode = Resampling.WORLD
    segmentation = fitted(as_saved, truth, mode)
    if mode is None:
        problems += header_problems or ()
    else:
        seen = (
            f"Its grid of {size_text(saved.shape)} was resampled by {mode} to the reference's "
            f"{size_text(grid.shape)}"
        )
        if options.resample:
            problems.append(Problem("resampled", seen))
        elif segmentation.counts != as_saved.counts:
            problems.append(
                Problem("resampled", f"{seen}, and not all its voxels lie there", "Check its header.")
            )
    is_bare = volume.header is None or (
        truth.header is not None and not truth.header.nifti_fields and not mode
    )
    return Reading(
        segmentation,
        [*_on_names(volume), *problems],
        labels if labels is run_labels else None,
        volume.plain_for_itk,
        as_saved if mode or (is_elsewhere and not options.resample) else None,
        mode,
        order_is_open=is_bare,
        rival_arrays=volume.rival_arrays,
        channels=volume.channels.kind if volume.channels else "",
        probabilities=_probabilities(volume, truth, options)
        if options.seeks_probabilities and not mode
        else None,
        header=volume.header or Header.of_array(saved.shape, volume.spacing_mm),
    )


def _probabilities(volume: Volume, truth: Truth, options: ReadingOptions) -> "Probabilities | None":
    """Each channel goes the way that the labels went."""
    from acdc_score.core.probabilities import Probabilities  # which a plain run does without

    def arranged(channel: NDArray[Any]) -> NDArray[Any]:
        own, expected = volume.header, truth.grid
        if (
            own
            and expected
            and (volume.is_placed or truth.is_placed)
            and (found := placement(own.grid, expected))
        ):
            return found.on(expected.shape, channel)
        return _lined_up(replace(volume, voxels=channel), truth)[0]

    found = Probabilities.of(volume.channels, labels_in(volume, options.run_labels))
    return found and found.each(arranged)


def _placed(
    volume: Volume, truth: Truth, options: ReadingOptions
) -> tuple[NDArray[Any], Grid, list[Problem] | None] | None:
    """What `_lined_up` gives, where DICOM is on either side: positions decide, and indices have no say."""
    own, expected = volume.header, truth.grid
    if not (own and expected and (volume.is_placed or (truth.is_placed and len(own.grid.shape) == 3))):
        return None
    is_told = options.resample is not None
    if (found := placement(own.grid, expected)) and not (is_told and options.resample != Resampling.WORLD):
        voxels = found.on(expected.shape, volume.voxels)
        if not (n_beyond := np.count_nonzero(volume.voxels) - np.count_nonzero(voxels)):
            return voxels, expected, []
        if volume.is_placed and not is_told:
            code = "contour-off-plane" if volume.is_contours else "shape-mismatch"
            raise Refusal(
                code,
                f"{n_beyond:,} of its labelled voxels lie beyond the reference's slices or image",
                _BY_POSITION,
            )
    if not volume.is_placed:  # its header may be lost, or be of another space
        return None
    if not is_told:
        seen = (
            f"Its voxels of {size_text(own.grid.spacing_mm)} mm do not lie on the reference's grid, "
            f"whose voxels are {size_text(expected.spacing_mm)} mm"
        )
        raise Refusal("shape-mismatch", seen, _BY_POSITION)
    return volume.voxels, own.grid, None


def _lies_elsewhere(
    volume: Volume, as_saved: Segmentation, expected: Grid, problems: Iterable[Problem]
) -> bool:
    """Whether a header of the right shape offers another position. One that misses the image was lost."""
    has_own = volume.header and not volume.header.is_placeholder
    differs = any(problem.code == "header-mismatch" for problem in problems)
    return bool(has_own and differs and lands_on(as_saved.labels, expected))


def fitted(as_saved: Segmentation, truth: Truth, mode: Resampling | None) -> Segmentation:
    """On the truth's grid. Without a mode that is by index, for which the shapes must be equal."""
    if truth.header is None:
        return as_saved
    grid = truth.segmentation.grid if truth.segmentation else truth.header.grid
    labels = resample(as_saved.labels, truth.header.grid, mode) if mode else as_saved.labels
    return as_saved.with_labels(LabelMap(grid, labels.corner, labels.codes))


def _lined_up(volume: Volume, truth: Truth) -> tuple[NDArray[Any], Grid, list[Problem] | None]:
    """The voxels in the reference's order of axes, their grid, and the problems: None for another grid."""
    expected = truth.header.grid if truth.header else None
    voxels = volume.voxels
    is_bare = volume.header is None or (truth.header is not None and not truth.header.nifti_fields)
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
        return (
            turn.apply(voxels),
            saved,
            [Problem("reoriented", f"Its header shows the reference's grid with {turn}")],
        )
    if saved.shape != expected.shape:
        return voxels, saved, None
    mismatch = header_mismatch(saved, expected)
    if mismatch and truth.segmentation:  # it may have the size that --spacing gives
        mismatch = header_mismatch(saved, truth.segmentation.grid) and mismatch
    return voxels, saved, [mismatch] if mismatch else []


def read_image(image: Stored, grid: Grid) -> NDArray[Any] | None:
    """None for an image that is damaged or on another grid: a plain ground is better than a false one."""
    try:
        volume = Loader(ACDC.labels).load(image)
    except Refusal:
        return None
    if volume.is_placed and volume.header:
        found = placement(volume.header.grid, grid)
        return found.on(grid.shape, volume.voxels) if found else None
    if volume.header is None or np.isnan(grid.origin_mm).all():
        return fitted_to(volume.voxels, grid.shape)
    turn = transform_between(volume.header.grid, grid)
    voxels = turn.apply(volume.voxels) if turn else volume.voxels
    return voxels if voxels.shape == grid.shape else None
