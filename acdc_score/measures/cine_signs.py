"""What makes the frames of a cine look wrong, with no reference."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acdc_score.core.keys import HEART, PHASES, Scan
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.study import Study
from acdc_score.measures.signs import shifted_slices, spoken
from acdc_score.results.review import JUMP, LOST_FRAME, Sign
from acdc_score.stats.jumps import jumps, running_median

_RISK_OF_A_FRAME = 0.7  # more than the signs of a sound heart add up to
# The LV's size keeps closest to its course. At the base, the others gain and lose whole slices.
_JUMP_SHARES = {"LV": 0.15, "RV": 0.3, "MYO": 0.3}
_LEAST_JUMP_MM = 12


def cine_signs(study: Study) -> dict[Scan, list[Sign]]:
    """By scan: of each kind of sign, the one at its worst frame."""
    signs = {}
    for scan in dict.fromkeys(key.scan for key in study.maps):
        frames = {index: loaded.segmentation for index, loaded in study.frames_of(scan).items()}
        drawn = {index: frame for index, frame in frames.items() if frame and any(frame.counts)}
        if len(drawn) > len(PHASES):
            signs[scan] = [*_lost_frames(frames, drawn), *itertools.islice(_jumps(drawn), 1), *_shifts(drawn)]
        else:
            signs[scan] = list(_of_ed_and_es(study, scan))
    return signs


def _of_ed_and_es(study: Study, scan: Scan) -> Iterator[Sign]:
    """Of a series from which no more was taken. The search for those two may still have met bad frames."""
    for frame in study.passed_over.get(scan, ())[:1]:
        yield Sign(LOST_FRAME, _RISK_OF_A_FRAME, "a lost or broken LV", phase=frame)
    maps = {key.frame: study.maps[key] for key in study.cases if key.scan == scan}
    of_series = {phase: each for phase, each in maps.items() if each.file and each.file.frame is not None}
    yield from _shifts({phase: each.segmentation for phase, each in of_series.items() if each.segmentation})


def _heart_of(drawn: Mapping[int, Segmentation]) -> list[str]:
    """The structures that most frames have."""
    return [
        name for name in HEART if 2 * sum(bool(each.count_of(name)) for each in drawn.values()) > len(drawn)
    ]


def _lost_frames(
    frames: Mapping[int, Segmentation | None], drawn: Mapping[int, Segmentation]
) -> Iterator[Sign]:
    expected, faults = _heart_of(drawn), {}
    for index, frame in frames.items():
        if index not in drawn:
            faults[index] = "a blank map" if frame else "no label map that can be used"
        elif lacking := [spoken(name) for name in expected if not drawn[index].count_of(name)]:
            faults[index] = f"no {' and no '.join(lacking)}"
    if faults:
        yield Sign(LOST_FRAME, _RISK_OF_A_FRAME, faults[min(faults)], phase=min(faults))


def _jumps(drawn: Mapping[int, Segmentation]) -> Iterator[Sign]:
    is_cyclic = not next(iter(drawn.values())).grid.flat_axes
    for name in _heart_of(drawn):
        indices = [index for index, frame in drawn.items() if frame.count_of(name)]
        sizes = np.array([drawn[index].count_of(name) for index in indices], float)
        if odd := jumps(sizes, is_cyclic=is_cyclic, least_share=_JUMP_SHARES[name]):
            worst = max(odd, key=lambda at: abs(2 * sizes[at] - sizes[at - 1] - sizes[(at + 1) % len(sizes)]))
            yield Sign(JUMP, _RISK_OF_A_FRAME, f"the {spoken(name)}'s size jumps", phase=indices[worst])
    # The box round the heart tells of a frame that is displaced, and of a stray that comes and goes.
    grid = next(iter(drawn.values())).grid
    if grid.has_spacing and is_cyclic:
        edges = np.array(
            [[(side.start, side.stop) for side in each.labels.box[:2]] for each in drawn.values()]
        )
        edges_mm = edges.reshape(-1, 4) * np.repeat(grid.spacing_mm[:2], 2)
        off_mm = np.max([np.abs(edge - running_median(edge, is_cyclic)) for edge in edges_mm.T], axis=0)
        if off_mm.max() > _LEAST_JUMP_MM:
            words = f"the heart's outline jumps by {off_mm.max():.0f} mm"
            yield Sign(JUMP, _RISK_OF_A_FRAME, words, phase=list(drawn)[off_mm.argmax()])


def _shifts(drawn: Mapping[Any, Segmentation]) -> Iterator[Sign]:
    """The worst. A slice that is shifted in most frames is no fault of one of them."""
    if signs := [sign._replace(phase=at) for at, frame in drawn.items() for sign in shifted_slices(frame)]:
        worst = max(signs, key=lambda sign: sign.risk)._replace(risk=_RISK_OF_A_FRAME)
        yield worst._replace(phase="") if 2 * len(signs) > len(drawn) else worst
