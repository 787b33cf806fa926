"""Reads cases again, to draw them."""

import io
import itertools
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.comparison import Comparison
from acdc_score.core.findings import Refusal
from acdc_score.core.keys import Case
from acdc_score.core.metrics import METRICS
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.volumes import Header
from acdc_score.geometry.distances import farthest_voxel
from acdc_score.geometry.grids import Box, Grid, LabelMap, box_round, cropped_map, occupied_box
from acdc_score.geometry.overlap import overlaps_by_slice
from acdc_score.loading.maps import read_image
from acdc_score.loading.studies import Handling, LoadedCase, RunCase, load_run, load_truths
from acdc_score.measures.alone import as_own_truth
from acdc_score.measures.slices import part_of_heart, positions
from acdc_score.options.steps import Piece, ReadingOptions
from acdc_score.pairing.planning import PatientTask, Plan
from acdc_score.parallel import process_count, run_tasks
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import (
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

_MARGIN_SHARE, _LEAST_MARGIN_PIXELS = 0.1, 3
_VIEWER_PIXELS_PER_CASE, _VIEWER_JPEG_QUALITY = 170_000, 70
_BRIGHTEST_GREY = 215  # short of white, so that a white outline shows on blood
_PATIENTS_AT_A_TIME = 64
_COST_IN_PLAIN_CASES = 3
_CAPTION_BYTES = 60
_UNCERTAINTY_LEVELS = 7


class DrawingTask(NamedTuple):
    """One patient with the runs to draw, and the cases to draw, each with its MRI or None."""

    task: PatientTask
    images: Mapping[Case, Any]
    handlings: Mapping[RunCase, Handling]

    @classmethod
    def of(
        cls,
        plan: Plan,
        task: PatientTask,
        runs: Sequence[str],
        cases: Sequence[Case],
        handlings: Mapping[RunCase, Handling],
    ) -> "DrawingTask":
        predictions = {run: task.predictions[run] for run in runs if run in task.predictions}
        return cls(
            replace(task, predictions=predictions),
            {case: plan.reference.images.get(case) for case in cases if case.phase in plan.phases},
            {key: handlings[key] for key in task.keys if key in handlings},
        )


@dataclass(frozen=True)
class SliceRenderer:
    """It can be sent to another process."""

    reading: ReadingOptions
    is_compact: bool  # the MRI as a small JPEG, rather than pixel for pixel

    def __call__(self, drawing: DrawingTask) -> list[CasePicture]:
        task, images, handlings = drawing
        truths = load_truths(task, self.reading)
        runs = {run: load_run(run, task, truths, self.reading, handlings) for run in task.predictions}
        pictures = []
        for case, image in images.items():
            loaded = {run: own[case] for run, own in runs.items()}
            if (reference := truths[case].segmentation) is None:
                loaded = self._on_one_grid(loaded)
            if loaded:
                grid = next(iter(loaded.values())).pair.reference.grid
                mri = None if image is None else read_image(image, grid)
                pictures.append(
                    self.picture(task.patient.name, case.phase, loaded, mri, reference is not None)
                )
        return pictures

    def _on_one_grid(self, loaded: Mapping[str, LoadedCase]) -> dict[str, LoadedCase]:
        """Without a reference, the first map that was read gives the grid and the crop."""
        with suppress(Refusal):
            if first := next(
                filter(None, (as_own_truth(own, self.reading) for own in loaded.values())), None
            ):
                shape = first.grid and first.grid.shape
                return {
                    run: replace(own, truth=first)
                    for run, own in loaded.items()
                    if not own.prediction or own.prediction.grid.shape == shape
                }
        return {}

    def picture(
        self,
        patient: str,
        phase: str,
        loaded: Mapping[str, LoadedCase],
        mri: NDArray[Any] | None,
        has_reference: bool,
    ) -> CasePicture:
        reference = next(iter(loaded.values())).pair.reference
        axes = _axes_to_draw(reference.grid)
        reference = _turned(reference if has_reference else reference.largest_kept(Piece.HEART), axes)
        predictions = {run: _turned(own.pair.prediction, axes) for run, own in loaded.items()}
        grid = reference.grid
        pixel_size = _voxel_size(grid)[:2]
        heart = _crop_round([reference.labels.box] if reference.labels.codes.size else [], grid)
        greys = None if mri is None else _Greys(mri.transpose(axes), heart, self.is_compact)
        slices, crops = [], {run: dict[int, Crop]() for run in predictions}
        for number, part in _from_base_to_apex(reference.labels):
            boxes = {run: _box_in_slice(drawn.labels, number) for run, drawn in predictions.items()}
            crop = _widened(heart, reference.labels, list(filter(None, boxes.values())))
            slices.append(SlicePicture(number, part, crop, greys.encoded(crop, number) if greys else None))
            for run, box in boxes.items():
                crops[run][number] = _widened(heart, reference.labels, [box] if box else []).within(crop)
        runs = []
        for run, prediction in predictions.items():
            pair = Comparison(prediction, reference)
            dice, farthest = (_slice_dice(pair), list(_farthest(pair))) if has_reference else ({}, [])
            doubt = _uncertainty(loaded[run], axes)
            runs.append(
                RunPicture(run, _layer(prediction), loaded[run].unread, dice, farthest, crops[run], doubt)
            )
        layer = _layer(reference) if has_reference else None
        return CasePicture(
            patient, phase, reference.structures, pixel_size, grid.has_spacing, heart, slices, layer, runs
        )


def _uncertainty(loaded: LoadedCase, axes: tuple[int, ...]) -> Layer | None:
    if loaded.probabilities is None:
        return None
    # Few levels keep the page small.
    levels = (
        (loaded.probabilities.entropy_bits() * _UNCERTAINTY_LEVELS + 0.25).astype(np.uint8).transpose(axes)
    )
    found = cropped_map(levels * np.uint8(255 // _UNCERTAINTY_LEVELS), Header.of_array(levels.shape).grid)
    return Layer(found.corner, found.codes.shape, zlib.compress(found.codes.tobytes("F"), 4), ())


def pictures_for_report(
    outcome: Outcome, plan: Plan, handlings: Mapping[RunCase, Handling], jobs: int | None
) -> Pictures:
    """The worst patients first. A method is drawn by its best run."""
    firsts = [runs[0] for cohort in outcome.cohorts for runs in cohort.entrants.values()]
    wholes = list(dict.fromkeys(outcome.runs[run].whole for run in firsts[:MOST_PICTURED_RUNS]))
    runs = [run for run in outcome.ranked_runs if outcome.runs[run].whole in wholes]
    return pictures_of(_worst_first(outcome, runs), wholes, plan, handlings, jobs)


def pictures_of(
    patients: Sequence[str],
    runs: Sequence[str],
    plan: Plan,
    handlings: Mapping[RunCase, Handling],
    jobs: int | None,
) -> Pictures:
    """In this order, for as long as the page has room."""
    tasks = {task.patient.name: task for task in plan.tasks}
    drawings = [
        DrawingTask.of(plan, tasks[name], runs, list(tasks[name].references), handlings) for name in patients
    ]
    cases: dict[tuple[str, str], CasePicture] = {}
    room_bytes = MOST_VIEWER_MB * 1_000_000
    for n_done, pictures in enumerate(
        _rendered(drawings, SliceRenderer(plan.reading, is_compact=True), jobs)
    ):
        room_bytes -= sum(map(_bytes_in_page, pictures))
        if room_bytes < 0:
            return Pictures(cases, len(drawings) - n_done)
        cases |= {(picture.patient, picture.phase): picture for picture in pictures}
    return Pictures(cases)


def _rendered(
    drawings: Sequence[DrawingTask], renderer: SliceRenderer, jobs: int | None
) -> Iterator[list[CasePicture]]:
    for start in range(0, len(drawings), _PATIENTS_AT_A_TIME):
        batch = drawings[start : start + _PATIENTS_AT_A_TIME]
        n_predictions = sum(len(drawing.images) * len(drawing.task.predictions) for drawing in batch)
        processes = process_count(jobs, n_predictions * _COST_IN_PLAIN_CASES)
        yield from run_tasks(renderer, batch, processes)


def _worst_first(outcome: Outcome, runs: Sequence[str]) -> list[str]:
    """Each patient takes its worst place by any run's mean of Dice or of a ranked metric."""
    places = {
        outcome.patients[case.patient].name: len(outcome.patients)
        for run in runs
        for case in outcome.runs[run].scores.cases
    }
    for metric, run in itertools.product(("dice", *outcome.ranked_metrics), runs):
        means = outcome.runs[run].counted.patient_means(metric)
        for place, key in enumerate(sorted(means, key=lambda key: METRICS[metric].better * means[key])):
            name = outcome.patients[key].name
            places[name] = min(place, places[name])
    return sorted(places, key=places.__getitem__)


def _bytes_in_page(picture: CasePicture) -> int:
    layers = list(
        filter(
            None,
            [picture.reference, *(layer for run in picture.runs for layer in (run.layer, run.uncertainty))],
        )
    )
    packed = sum(len(layer.deflated) for layer in layers)
    packed += sum(len(shown.image or b"") for shown in picture.slices)
    return packed * 4 // 3 + len(layers) * len(picture.slices) * _CAPTION_BYTES  # as base64


def _axes_to_draw(grid: Grid) -> tuple[int, ...]:
    """An image is one slice, whichever of its axes has length 1."""
    across = grid.flat_axes[-1] if grid.flat_axes else 2
    return (*(axis for axis in range(3) if axis != across), across)


def _turned(segmentation: Segmentation, axes: tuple[int, ...]) -> Segmentation:
    if axes == (0, 1, 2):
        return segmentation
    labels, grid = segmentation.labels, segmentation.grid
    shape, spacing_mm = tuple(grid.shape[at] for at in axes), tuple(grid.spacing_mm[at] for at in axes)
    return segmentation.with_labels(
        LabelMap(
            replace(grid, shape=shape, spacing_mm=spacing_mm),
            tuple(labels.corner[at] for at in axes),
            np.asfortranarray(labels.codes.transpose(axes)),
        )
    )


def _voxel_size(grid: Grid) -> tuple[float, ...]:
    """1 where it is unknown, or means nothing."""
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
    return tuple(
        slice(low + side.start, low + side.stop) for low, side in zip(labels.corner, box, strict=False)
    )


def _widened(heart: Crop, reference: LabelMap, drawn: Sequence[Box]) -> Crop:
    """What touches the edge of the heart's crop would look cut, so it widens the crop too."""
    is_inside = all(
        heart.left < x.start
        and x.stop < heart.left + heart.width
        and heart.top < y.start
        and y.stop < heart.top + heart.height
        for x, y in drawn
    )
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
    """For each structure that both have, unless their surfaces are the same."""
    grid = pair.reference.grid
    spacing = grid.without_flat_axes(_voxel_size(grid))
    for at, structure in enumerate(pair.reference.structures):
        surfaces = pair.prediction.surfaces[at], pair.reference.surfaces[at]
        if all(surface.n_voxels for surface in surfaces) and (found := farthest_voxel(*surfaces, spacing)):
            distance, voxel = found
            for axis in grid.flat_axes:
                voxel.insert(axis, 0)
            yield Farthest(structure, voxel[0], voxel[1], voxel[2], distance)
