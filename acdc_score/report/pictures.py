"""Reads cases again, to draw them."""

import io
import itertools
import math
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.comparison import Comparison
from acdc_score.core.findings import Refusal
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import REFERENCE, Key, Scan
from acdc_score.core.labels import Piece
from acdc_score.core.measures import CINE
from acdc_score.core.metrics import METRICS
from acdc_score.core.probabilities import Probabilities
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Header, Volume
from acdc_score.datasets.acdc import ACDC
from acdc_score.formats.series import Cine
from acdc_score.geometry.distances import farthest_voxel
from acdc_score.geometry.grids import Box, Grid, LabelMap, blank_map, box_round, cropped_map, occupied_box
from acdc_score.geometry.overlap import overlaps_by_slice
from acdc_score.loading.maps import image_on, read_image
from acdc_score.loading.studies import StudyLoader
from acdc_score.loading.study import Case
from acdc_score.measures.slices import part_of_heart, positions
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import Plan, StudyTask
from acdc_score.parallel import process_count, run_tasks
from acdc_score.pipeline.examining import Handlings
from acdc_score.pipeline.resolving import Resolution
from acdc_score.report.frames import curved_frames, named_frames
from acdc_score.report.slice_choice import SliceChoice
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import (
    MOST_LISTED,
    MOST_PICTURED_RUNS,
    MOST_VIEWER_MB,
    CasePicture,
    Crop,
    Farthest,
    Layer,
    Pictures,
    RunPicture,
    SlicePicture,
)
from acdc_score.structs import Struct, field, replace

_MARGIN_SHARE, _LEAST_MARGIN_PIXELS = 0.1, 3
_VIEWER_PIXELS_PER_CASE, _VIEWER_JPEG_QUALITY = 170_000, 70
_BRIGHTEST_GREY = 215  # short of white, so that a white outline shows on blood
_PATIENTS_AT_A_TIME = 64
_COST_IN_PLAIN_CASES = 3
_CAPTION_BYTES = 60
_UNCERTAINTY_LEVELS = 7
_MOST_CURVES_MB = 3  # of the page, for the frames that only a point of a curve leads to


class DrawingTask(NamedTuple):
    """Some cases of one subject, and how each run that is drawn reads them."""

    task: StudyTask
    cases: Sequence[Key]
    handlings: Handlings


def drawing_tasks(
    groups: Iterable[Sequence[Key]], runs: Sequence[str], plan: Plan, resolution: Resolution
) -> list[DrawingTask]:
    """A task for each group of cases. The cases of a group are all of one subject."""
    tasks, drawings = {task.subject: task for task in plan.tasks}, []
    for keys in groups:
        subject, frames = keys[0].subject, {key.frame for key in keys if isinstance(key.frame, int)}
        task = following(tasks[subject], frames) if frames else replace(tasks[subject], groups=())
        drawings.append(DrawingTask(task, keys, resolution.handlings_of(subject, runs)))
    return drawings


def following(task: StudyTask, frames: Container[int]) -> StudyTask:
    """The task that reads these frames of its cines too."""
    return replace(task, groups=(CINE,), drawn_frames=frames)


class SliceRenderer(Struct, frozen=True):
    """Reads cases and makes their pictures, perhaps in another process."""

    reading: ReadingOptions
    is_compact: bool  # the MRI as a small JPEG, rather than pixel for pixel
    choice: SliceChoice = field(default_factory=SliceChoice)

    def __call__(self, drawing: DrawingTask) -> list[CasePicture]:
        loader = StudyLoader(drawing.task, self.reading)
        studies = {run: loader.load_run(run, handlings) for run, handlings in drawing.handlings.items()}
        pictures = []
        for scan, keys in group_by(drawing.cases, attrgetter("scan")).items():
            images = _image_cine(
                drawing.task, scan, [key.frame for key in keys if isinstance(key.frame, int)]
            )
            for key in keys:
                cases = {
                    run: Case(key, study, loader.reference)
                    for run, study in studies.items()
                    if key in study.maps
                }
                is_in_cine = isinstance(key.frame, int) and images and key.frame < images.n_frames
                pictures.append(
                    self.picture(cases, images.frame(int(key.frame)) if images and is_in_cine else None)
                )
        return list(filter(None, pictures))

    def picture(self, cases: Mapping[str, Case], frame_image: Volume | None = None) -> CasePicture | None:
        """One case in these runs. Without a reference, the first readable map gives the grid and crop."""
        if not (first := next((case for case in cases.values() if case.reference or case.prediction), None)):
            return None
        frame = first.reference or (first.prediction and first.prediction.largest_kept(Piece.HEART))
        assert frame
        axes, image = _axes_to_draw(frame.grid), first.reference_map.image or first.run_map.image
        if frame_image:
            mri = image_on(frame.grid, frame_image)
        else:
            mri = read_image(image, frame.grid) if image else None
        blank = frame.with_labels(blank_map(frame.grid))
        drawn = {run: case.judged or blank for run, case in cases.items()}
        fitting = [run for run in drawn if drawn[run].grid.shape == frame.grid.shape]
        predictions = {run: _turned(drawn[run], axes) for run in fitting}
        frame = _turned(frame, axes)
        grid, labels = frame.grid, frame.labels
        heart = _crop_round([labels.box] if labels.codes.size else [], grid)
        greys = None if mri is None else _Greys(mri.transpose(axes), heart, self.is_compact)
        slices, crops = [], {run: dict[int, Crop]() for run in predictions}
        labelled, name = (
            range(labels.box[2].start, labels.box[2].stop),
            first.patient.case_name(first.key.phase),
        )
        chosen = self.choice.among(_from_base_to_apex(labels), labelled, name)
        in_any = (_box_in_slice(each.labels, number) for number, _ in chosen for each in predictions.values())
        one_crop = self.choice.is_plain and _widened(heart, labels, list(filter(None, in_any)))
        for number, part in chosen:
            boxes = {run: _box_in_slice(drawing.labels, number) for run, drawing in predictions.items()}
            crop = one_crop or _widened(heart, labels, list(filter(None, boxes.values())))
            slices.append(SlicePicture(number, part, crop, greys.encoded(crop, number) if greys else None))
            for run, box in boxes.items():
                crops[run][number] = _widened(heart, labels, [box] if box else []).within(crop)
        runs = []
        for run, prediction in predictions.items():
            pair, loaded = Comparison(prediction, frame), cases[run].run_map
            dice, farthest = (_slice_dice(pair), list(_farthest(pair))) if first.reference else ({}, [])
            doubt = _uncertainty(loaded.probabilities, axes)
            runs.append(RunPicture(run, _layer(prediction), loaded.unread, dice, farthest, crops[run], doubt))
        place, layer = (first.patient, first.key.frame), _layer(frame) if first.reference else None
        pixel_size = _voxel_size(grid)[:2]
        return CasePicture(*place, frame.structures, pixel_size, grid.has_spacing, heart, slices, layer, runs)


def _image_cine(task: StudyTask, scan: Scan, frames: Sequence[int]) -> Cine | None:
    """These frames of the MRI, read in one pass."""
    submitted = (scans[scan] for scans in task.runs.values() if scan in scans)
    of_runs = (each.images.get(each.series.path) for each in submitted if each.series)
    if frames and (series := task.expected[scan].image_series or next(filter(None, of_runs), None)):
        with suppress(Refusal):
            return Cine(series, ACDC.labels, frames)
    return None


def _uncertainty(probabilities: Probabilities | None, axes: tuple[int, ...]) -> Layer | None:
    if probabilities is None:
        return None
    # Few levels keep the page small.
    levels = (probabilities.entropy_bits() * _UNCERTAINTY_LEVELS + 0.25).astype(np.uint8).transpose(axes)
    shades = cropped_map(levels * np.uint8(255 // _UNCERTAINTY_LEVELS), Header.of_array(levels.shape).grid)
    return Layer(shades.corner, shades.codes.shape, zlib.compress(shades.codes.tobytes("F"), 4), ())


def pictures_for_report(outcome: Outcome, plan: Plan, resolution: Resolution, jobs: int | None) -> Pictures:
    """Pictures of the worst or the most doubtful patients, for as long as the page has room."""
    runs, scans = _worst_first(outcome) if outcome.reference.cases else _most_doubtful_first(outcome)
    known, cases = resolution.cases_of(REFERENCE), dict[Key, CasePicture]()

    def add_while_they_fit(groups: Iterable[Sequence[Key]], most_mb: int) -> int:
        """Returns how many groups are left out."""
        drawings = drawing_tasks(filter(None, groups), runs, plan, resolution)
        room_bytes = most_mb * 1_000_000 - sum(map(_bytes_in_page, cases.values()))
        for n_done, pictures in enumerate(_rendered(drawings, plan.reading, jobs)):
            if (room_bytes := room_bytes - sum(map(_bytes_in_page, pictures))) < 0:
                return len(drawings) - n_done
            cases.update({picture.patient.scan.at(picture.phase): picture for picture in pictures})
        return 0

    def keys_of(scan: Scan) -> list[Key]:
        phases = [scan.at(phase) for phase in plan.phases if scan.at(phase) in known]
        return [key for key in (*phases, *map(scan.at, named.get(scan, ()))) if key not in cases]

    drawn = [key for key in outcome.runs if key.name in runs]
    curved, named = curved_frames(outcome, drawn), named_frames(outcome, drawn)
    add_while_they_fit((list(map(scan.at, frames)) for scan, frames in curved.items()), _MOST_CURVES_MB)
    scans = sorted(unique([*scans, *curved]), key=lambda scan: scan not in named)
    return Pictures(cases, add_while_they_fit(map(keys_of, scans), MOST_VIEWER_MB))


def _worst_first(outcome: Outcome) -> tuple[list[str], list[Scan]]:
    """The leading runs, and their patients, each at its worst place by Dice or a ranked metric."""
    # A method is drawn by its best run.
    firsts = [runs[0] for cohort in outcome.cohorts for runs in cohort.entrants.values()]
    names = unique(run.name for run in firsts[:MOST_PICTURED_RUNS])
    runs = [outcome.runs[run] for run in outcome.ranked_runs if run.name in names]
    places = {scan: len(outcome.patients) for run in runs for scan in run.scans}
    for metric, run in itertools.product(("dice", *outcome.ranked_metrics), runs):
        means = run.counted.patient_means(metric)
        for place, scan in enumerate(sorted(means, key=lambda scan: METRICS[metric].better * means[scan])):
            places[scan] = min(place, places[scan])
    return names, sorted(places, key=places.__getitem__)


def _most_doubtful_first(outcome: Outcome) -> tuple[list[str], list[Scan]]:
    runs = [key for key, run in outcome.runs.items() if run.has_maps][:MOST_PICTURED_RUNS]
    rows = sorted(outcome.rows("review", runs), key=attrgetter("rank"))
    return [run.name for run in runs], unique(row.patient.scan for row in rows)[:MOST_LISTED]


def _rendered(
    drawings: Sequence[DrawingTask], reading: ReadingOptions, jobs: int | None
) -> Iterator[list[CasePicture]]:
    for start in range(0, len(drawings), _PATIENTS_AT_A_TIME):
        batch = drawings[start : start + _PATIENTS_AT_A_TIME]
        n_predictions = sum(len(drawing.cases) * len(drawing.handlings) for drawing in batch)
        processes = process_count(jobs, n_predictions * _COST_IN_PLAIN_CASES)
        yield from run_tasks(SliceRenderer(reading, is_compact=True), batch, processes)


def _bytes_in_page(picture: CasePicture) -> int:
    of_runs = (layer for run in picture.runs for layer in (run.layer, run.uncertainty))
    layers = [layer for layer in (picture.reference, *of_runs) if layer]
    packed = sum(len(layer.deflated) for layer in layers)
    packed += sum(len(shown.image or b"") for shown in picture.slices)
    return packed * 4 // 3 + len(layers) * len(picture.slices) * _CAPTION_BYTES  # as base64


def _axes_to_draw(grid: Grid) -> tuple[int, ...]:
    """The axes in the order x, y, slice. A 2D image is one slice, whichever of its axes has length 1."""
    across = grid.flat_axes[-1] if grid.flat_axes else 2
    return (*(axis for axis in range(3) if axis != across), across)


def _turned(segmentation: Segmentation, axes: tuple[int, ...]) -> Segmentation:
    if axes == (0, 1, 2):
        return segmentation
    labels, grid = segmentation.labels, segmentation.grid
    shape, spacing_mm = tuple(grid.shape[at] for at in axes), tuple(grid.spacing_mm[at] for at in axes)
    corner, codes = tuple(labels.corner[at] for at in axes), np.asfortranarray(labels.codes.transpose(axes))
    turned = LabelMap(replace(grid, shape=shape, spacing_mm=spacing_mm), corner, codes)
    return segmentation.with_labels(turned)


def _voxel_size(grid: Grid) -> tuple[float, ...]:
    """The voxel size for drawing: 1 along an axis where it is unknown, or which has one voxel."""
    return tuple(
        step if grid.has_spacing and axis not in grid.flat_axes else 1.0
        for axis, step in enumerate(grid.spacing_mm)
    )


def _from_base_to_apex(reference: LabelMap) -> list[tuple[int, str]]:
    """Each slice's number, with its part of the heart."""
    position = positions(reference).tolist()
    if reference.codes.shape[2] < 2:
        return [(number, "") for number in range(len(position))]
    parts = list(enumerate(map(part_of_heart, position)))
    return parts[::-1] if position[0] > position[-1] else parts


def _box_in_slice(labels: LabelMap, number: int) -> Box | None:
    if not labels.box[2].start <= number < labels.box[2].stop:
        return None
    box = occupied_box(labels.codes[:, :, number - labels.corner[2]])
    if box is None:
        return None
    sides = zip(labels.corner, box, strict=False)
    return tuple(slice(low + side.start, low + side.stop) for low, side in sides)


def _widened(heart: Crop, reference: LabelMap, drawn: Sequence[Box]) -> Crop:
    """The heart's crop, widened to hold these boxes. One that touches its edge would look cut."""
    left, top, width, height = heart
    is_inside = all(left < x.start and x.stop < left + width for x, _ in drawn)
    is_inside &= all(top < y.start and y.stop < top + height for _, y in drawn)
    if is_inside or not reference.codes.size:
        return heart
    return _crop_round([reference.box, *drawn], reference.grid)


def _crop_round(boxes: Sequence[Box], grid: Grid) -> Crop:
    """A square in true proportions, as far as the image allows. Without a box, the whole image."""
    if not boxes:
        return Crop(0, 0, *grid.shape[:2])
    ends = [(min(box[axis].start for box in boxes), max(box[axis].stop for box in boxes)) for axis in (0, 1)]
    steps = _voxel_size(grid)[:2]
    side = max((high - low) * step for (low, high), step in zip(ends, steps, strict=True))
    starts, sizes = [], []
    for (low, high), step, n_pixels in zip(ends, steps, grid.shape, strict=False):
        margin = max(_MARGIN_SHARE * side / step, _LEAST_MARGIN_PIXELS)
        sizes.append(min(math.ceil(side / step + 2 * margin), n_pixels))
        starts.append(min(max((low + high - sizes[-1]) // 2, 0), n_pixels - sizes[-1]))
    return Crop(*starts, *sizes)


class _Greys:
    """An MRI with one window for all its slices, set on the heart."""

    def __init__(self, voxels: NDArray[Any], heart: Crop, is_compact: bool) -> None:
        self._voxels, self._is_compact = voxels, is_compact
        sample = self._within(heart)[::2, ::2].astype(np.float64)
        finite = sample[np.isfinite(sample)]
        window: list[float] = np.percentile(finite, (0.5, 99.5)).tolist() if finite.size else [0.0, 0.0]
        self._black, self._white = window

    def _within(self, crop: Crop) -> NDArray[Any]:
        return self._voxels[crop.left : crop.left + crop.width, crop.top : crop.top + crop.height]

    def encoded(self, crop: Crop, number: int) -> bytes:
        from PIL import Image

        with np.errstate(all="ignore"):
            shares = (self._within(crop)[:, :, number].T - self._black) / ((self._white - self._black) or 1)
        image = Image.fromarray((np.nan_to_num(shares.clip(0, 1)) * _BRIGHTEST_GREY + 0.5).astype(np.uint8))
        stream = io.BytesIO()
        if self._is_compact:
            most_side = max(math.isqrt(_VIEWER_PIXELS_PER_CASE // self._voxels.shape[2]), 64)
            image = image.resize((min(crop.width, most_side), min(crop.height, most_side)))
            image.save(stream, "JPEG", quality=_VIEWER_JPEG_QUALITY, optimize=True)
        else:
            image.save(stream, "PNG")
        return stream.getvalue()


def _layer(segmentation: Segmentation) -> Layer:
    labels = segmentation.labels
    deflated = zlib.compress(labels.codes.tobytes("F"), 4)
    return Layer(labels.corner, labels.codes.shape, deflated, segmentation.codes)


def _slice_dice(pair: Comparison) -> dict[int, dict[str, float]]:
    box = box_round(pair.prediction.labels, pair.reference.labels)
    dice: dict[int, dict[str, float]] = {}
    all_masks = pair.reference.structures, pair.prediction.masks(box), pair.reference.masks(box)
    for structure, predicted, true in zip(*all_masks, strict=True):
        for number, overlap in overlaps_by_slice(predicted, true, box[2].start).items():
            dice.setdefault(number, {})[structure] = overlap.dice
    return dice


def _farthest(pair: Comparison) -> Iterator[Farthest]:
    """Where each Hausdorff distance is reached, for the structures that both have and that differ."""
    grid = pair.reference.grid
    spacing = grid.without_flat_axes(_voxel_size(grid))
    for at, structure in enumerate(pair.reference.structures):
        surfaces = pair.prediction.surfaces[at], pair.reference.surfaces[at]
        if all(surface.n_voxels for surface in surfaces) and (farthest := farthest_voxel(*surfaces, spacing)):
            distance, voxel = farthest
            for axis in grid.flat_axes:
                voxel.insert(axis, 0)
            yield Farthest(structure, voxel[0], voxel[1], voxel[2], distance)
