"""Which frames of a cine are ED and ES, where only the size of its LV can tell."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import ALL, ED, ES, LV, MYO, PHASES
from acdc_score.formats.series import Cine
from acdc_score.stats.jumps import jumps

_LEAST_FRAMES_FOR_A_WALL = 4
# Of its usual volume, and of that in the frames beside: it keeps its volume over the cycle.
_LEAST_WALL, _LEAST_WALL_BESIDE = 0.6, 0.75
# Of the largest LV, in a frame that can be ED; and in one next to the largest, as a trigger may be early.
_LEAST_FULL, _LEAST_BESIDE = 0.95, 0.85


class FoundPhases(NamedTuple):
    """The frames of ED and ES, counted from 0, and what to say of them."""

    frames: dict[str, int]
    problems: list[Problem]
    passed_over: Sequence[int] = ()  # the frames whose LV is lost or broken


def phases_by_lv(cine: Cine, ed_frame: int | None) -> FoundPhases:
    """ED has the largest LV and ES the smallest, among the frames that are drawn whole. Raises `Refusal`.

    `ed_frame` is where the data set has its ED, which is taken if the LV is nearly full there.
    """
    sizes = {index: size for index, size in cine.sizes_of(LV).items() if size}
    broken = broken_frames(sizes, cine.sizes_of(MYO), is_cyclic=not cine.stored.is_clip)
    whole = {index: size for index, size in sizes.items() if index not in broken}
    if len(whole) < len(PHASES):
        seen = (
            "{n} of its {n_frames} frames have an LV under {labels}, so ED and ES cannot be found by its size"
        )
        advice = "Check --labels, or name the frames in an Info.cfg."
        raise Refusal(
            "shape-mismatch", seen, advice, n=len(whole), n_frames=cine.n_frames, labels=str(cine.labels)
        )

    problems, ed = [], max(whole, key=whole.__getitem__)
    is_next_to_it = ed_frame is not None and (ed - ed_frame) % cine.n_frames in (1, cine.n_frames - 1)
    if ed_frame in whole and whole[ed_frame] >= (_LEAST_BESIDE if is_next_to_it else _LEAST_FULL) * whole[ed]:
        ed = ed_frame
    elif ed_frame is not None:
        seen = "Its LV is not full in frame {usual}, where the data set has ED, so frame {ed} was taken"
        problems.append(Problem("phase-guessed", seen, "Check where the cine starts.", usual=ed_frame, ed=ed))
    frames = {ED: ed, ES: min((index for index in whole if index != ed), key=whole.__getitem__)}

    lost = [index for index in range(cine.n_frames) if index not in whole]
    is_sparse = 2 * len(sizes) <= cine.n_frames  # so it was never meant to have every frame
    hiding = [
        [(frame + step) % cine.n_frames for step in (way, 2 * way)]
        for frame in frames.values()
        for way in (1, -1)
    ]
    if not is_sparse and any(set(pair) <= set(lost) for pair in hiding):
        seen = (
            "The LV is lost or broken in the frames {frames:ranges}, counted from 0, "
            "among which ED or ES may be"
        )
        advice = "It gets no clinical measure. Mend these frames, or name ED and ES in an Info.cfg."
        problems.append(Problem("jumping-frame", seen, advice, frames=lost, withheld=[ALL]))
    elif any(not whole[frames[ES]] <= sizes[index] <= max(whole.values()) for index in broken):
        seen = (
            "The heart is broken in the frames {frames:ranges}, counted from 0, "
            "so none was taken for ED or ES"
        )
        problems.append(Problem("jumping-frame", seen, "Look at these frames.", frames=broken))
    return FoundPhases(frames, problems, () if is_sparse else lost)


def broken_frames(lv_sizes: Mapping[int, int], wall_sizes: Mapping[int, int], is_cyclic: bool) -> list[int]:
    """Those with an LV in which it leaves its course, or in which the wall has lost much of its volume."""
    drawn = [index for index, size in lv_sizes.items() if size]
    curve, walls = (np.array([sizes[index] for index in drawn], float) for sizes in (lv_sizes, wall_sizes))
    broken = set(jumps(curve, is_cyclic=is_cyclic))
    if len(drawn) >= _LEAST_FRAMES_FOR_A_WALL:
        beside = np.minimum(np.roll(walls, 1), np.roll(walls, -1))
        is_thin = (walls < _LEAST_WALL * np.median(walls)) | (walls < _LEAST_WALL_BESIDE * beside)
        broken.update(np.flatnonzero(is_thin).tolist())
    return [drawn[at] for at in sorted(broken)]
