"""What needs every frame of a study: the groups `cine` and `atria`, and the rows of frames.csv."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import ED, ES, LV, MYO, PHASES, Key, Scan
from acdc_score.core.labels import squeezed
from acdc_score.core.measures import ATRIA, CINE, MeasureTable, MeasureValue, ejection_fraction, joined_tables
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.table import Row
from acdc_score.core.views import LONG_AXIS, planes_among, views_for_volumes
from acdc_score.loading.phases import broken_frames
from acdc_score.loading.study import Case, Cycle, Study
from acdc_score.measures import curves, long_axis
from acdc_score.measures.long_axis import Atrium
from acdc_score.measures.scoring import metric_of
from acdc_score.stats.jumps import jumps

_ATRIA = {
    "la": "la|leftatri(um|al)(cavity)?|(heart)?atriumleft",
    "ra": "ra|rightatri(um|al)(cavity)?|(heart)?atriumright",
}
_LEAST_IN_PLANE = 0.5  # of the heart's axis, in a view that runs along it
_FRAME_METRICS = "dice", "hd_mm"

Frames: TypeAlias = Mapping[int, Segmentation | None]  # None for one that was not read


def _frames_of(scan: Scan, study: Study, reference: Study) -> Frames:
    """As they are measured. Without labels, a series that draws just ED and ES has only those, as in M&Ms."""
    frames = {index: Case(scan.at(index), study, reference).judged for index in study.frames_of(scan)}
    drawn = {index: frame for index, frame in frames.items() if frame and _size_of(frame)}
    return drawn if not reference.frames_of(scan) and len(drawn) <= len(PHASES) else frames


def _size_of(frame: Segmentation) -> int:
    """In voxels: of the LV, or of all labels if no LV is scored."""
    return frame.count_of(LV) if LV in frame.structures else sum(frame.counts)


def measures_of_cycles(
    study: Study, reference: Study, groups: Collection[str], ed_frame: int | None
) -> MeasureTable:
    """`study` may be the reference itself. `ed_frame` is the data set's, for a cycle that names none."""
    frames = {scan: _frames_of(scan, study, reference) for scan in study.cycles}
    scans = list(dict.fromkeys(key.scan for key in study.cases))
    numbers = {
        scan: _of_curve(frames[scan], study.cycles[scan], ed_frame) for scan in scans if CINE in groups
    }
    if ATRIA in groups:
        # An atrium stands under the subject's long-axis views, or else under the stack that they lie beside.
        planes = planes_among(scans)
        views = planes or [scan for scan in frames if scan.view in LONG_AXIS]
        axis = None if planes else _axis_across_stack(reference) or _axis_across_stack(study)
        is_whole = {scan: len(frames[scan]) in (study.cycles[scan].n_frames, len(PHASES)) for scan in views}
        atria = _of_atria({scan.view: frames[scan] for scan in views if is_whole[scan]}, axis)
        numbers |= {scan: numbers.get(scan, {}) | atria for scan in planes[-1:] or scans}
    # Beside a reference that has a value, a cycle that gives none has failed.
    return joined_tables(
        {name: {scan: MeasureValue.of(number, lacks_structure=math.isnan(number))}}
        for scan, of_scan in numbers.items()
        for name, number in of_scan.items()
    )


def _of_curve(frames: Frames, cycle: Cycle, ed_frame: int | None) -> dict[str, float]:
    if cycle.n_frames is None:
        return {}
    each_frame = map(frames.get, range(cycle.n_frames))
    volumes_ml = np.array(
        [_size_of(frame) * frame.grid.voxel_ml if frame else 0 for frame in each_frame], float
    )
    step_s = curves.time_step_s(cycle.header, cycle.n_frames)
    ed = cycle.phases.get(ED, int(volumes_ml.argmax()) if ed_frame is None else ed_frame)
    es = cycle.phases.get(ES, int(volumes_ml.argmin()))
    if max(ed, es) >= cycle.n_frames:
        return {}
    output = curves.cardiac_output_l_per_min(volumes_ml[ed], volumes_ml[es], step_s * cycle.n_frames)
    return {**curves.peak_rates(volumes_ml, step_s), "lv_co": float(output)}


def _axis_across_stack(study: Study) -> list[float] | None:
    grids = (study.maps[key].grid for key in study.cases)
    return next((grid.directions[:, 2].tolist() for grid in grids if grid), None)


def _of_atria(by_view: Mapping[str, Frames], heart_axis: Sequence[float] | None) -> dict[str, float]:
    outlines: dict[str, dict[str, dict[int, Atrium | None]]] = {}  # by atrium, view and frame
    for view, frames in by_view.items():
        for index, frame in frames.items():
            for name, atrium in _atria_in(frame, heart_axis) if frame else ():
                outlines.setdefault(name, {}).setdefault(view, dict.fromkeys(frames))[index] = atrium
    numbers: dict[str, float] = {}
    for name, of_views in outlines.items():
        # The RA lies outside the 2CH view.
        films = [of_views[view] for view in views_for_volumes(of_views)[0 if name == "la" else -1 :]]
        moments = [[seen for film in films if (seen := film.get(index))] for index in {*films[0], *films[-1]}]
        is_whole = all(len(seen) == len(films) for seen in moments)
        volumes_ml = list(map(long_axis.area_length_ml, moments)) if is_whole else [math.nan]
        most, least = max(volumes_ml), min(volumes_ml)
        numbers |= {f"{name}_max": most, f"{name}_min": least, f"{name}_ef": ejection_fraction(most, least)}
    return numbers


def _atria_in(frame: Segmentation, heart_axis: Sequence[float] | None) -> Iterator[tuple[str, Atrium | None]]:
    direction = long_axis.direction_of_heart(frame.part_of(LV))
    if direction is None and heart_axis is not None:
        in_plane = np.array(
            frame.grid.without_flat_axes((np.array(heart_axis) @ frame.grid.directions).tolist())
        )
        direction = in_plane if np.linalg.norm(in_plane) >= _LEAST_IN_PLANE else None
    for (name, pattern), structure in itertools.product(_ATRIA.items(), frame.structures):
        if re.fullmatch(pattern, squeezed(structure)):
            yield name, long_axis.atrium_of(frame.part_of(structure), direction)


def frame_rows(study: Study, reference: Study) -> dict[Key, list[Row]]:
    """The rows of frames.csv, from the structure on. ED and ES whose numbers are unknown have none."""
    rows: dict[Key, list[Row]] = {}
    for scan in dict.fromkeys(key.scan for key in study.cases):
        cycle = study.cycles[scan]
        for index in _frames_of(scan, study, reference) if cycle.phases or cycle.n_frames else ():
            case = Case(scan.at(index), study, reference)
            for at, name in enumerate(
                sides.structures if (sides := case.reference or case.prediction) else ()
            ):
                scores = (
                    metric_of(case.pair, at, metric) if case.reference else math.nan
                    for metric in _FRAME_METRICS
                )
                volumes_ml = (_volume_ml(side, name, scan.view) for side in (case.judged, case.reference))
                rows.setdefault(case.key, []).append((name, *scores, *volumes_ml))
    return rows


def odd_frames(study: Study, reference: Study) -> Iterator[Finding]:
    """The warnings on a side's cines: blank frames, sizes that jump, and a beat that cannot be.

    They name no run.
    """
    for scan, cycle in study.cycles.items():
        frames = {index: frame for index, frame in _frames_of(scan, study, reference).items() if frame}
        sizes = {index: _size_of(frame) for index, frame in frames.items()}
        true_frames = {} if study is reference else _frames_of(scan, reference, reference)
        true_sizes = {index: _size_of(frame) for index, frame in true_frames.items() if frame}
        place, drawn = ("", study.patients[scan], "", cycle.path), [index for index in sizes if sizes[index]]
        blank = [index for index in sizes if not sizes[index] and true_sizes.get(index, True)]
        without_lv = [index for index in blank if any(frames[index].counts)]
        for fault, alike in (("are blank", sorted({*blank} - {*without_lv})), ("have no LV", without_lv)):
            if alike and cycle.n_frames:
                seen = "These frames, counted from 0, {fault}: {frames:ranges}"
                yield Problem("blank-frame", seen, fault=fault, frames=alike).at(*place)
        if not drawn or len(sizes) != cycle.n_frames:
            continue
        grid = frames[drawn[0]].grid
        curve, true_curve = (
            np.array([side.get(at, 0) for at in drawn], float) for side in (sizes, true_sizes)
        )
        if true_sizes:
            odd = [drawn[at] for at in jumps(curve, true_curve, is_cyclic=not grid.flat_axes)]
        else:
            walls = {index: frame.count_of(MYO) for index, frame in frames.items()}
            odd = broken_frames(sizes, walls, is_cyclic=not grid.flat_axes)
        if odd:
            # Beside a reference, the rates that a jump inflates are the model's error.
            seen, withheld = (
                "The size jumps in these frames, counted from 0: {frames:ranges}",
                () if true_sizes else curves.RATES,
            )
            yield Problem("jumping-frame", seen, frames=odd, withheld=withheld).at(*place)
        elif not true_sizes and (problem := _on_timing(curve * grid.voxel_ml, cycle)):
            yield problem.at(*place)


def _on_timing(volumes_ml: Floats, cycle: Cycle) -> Problem | None:
    assert cycle.n_frames
    beat_s = curves.time_step_s(cycle.header, cycle.n_frames) * cycle.n_frames
    if math.isnan(beat_s * volumes_ml.max()):
        return None
    if (n_beats := curves.n_beats(volumes_ml)) > 1:
        seen, facts = "Its frames show {n} beats, where the rates need one", dict[str, float](n=n_beats)
    elif curves.is_too_quick(beat_s, volumes_ml.max()):
        seen = "Its time step makes {rate:.0f} beats a minute, which no LV of {edv_ml:.3g} ml has"
        facts = {"rate": 60 / beat_s, "edv_ml": volumes_ml.max()}
    else:
        return None
    return Problem("suspect-timing", seen, withheld=(*curves.RATES, "lv_co"), **facts)


def _volume_ml(frame: Segmentation | None, structure: str, view: str) -> float:
    """In a long-axis view, the LV's is by Simpson's rule on that one plane."""
    if frame is None:
        return math.nan
    if structure == LV and view in LONG_AXIS and frame.grid.flat_axes and frame.grid.has_spacing:
        return long_axis.simpson_ml([discs]) if (discs := long_axis.discs_of(frame.part_of(LV))) else 0.0
    return frame.count_of(structure) * frame.grid.voxel_ml
