"""Structures that are known by name, as segments, contours or files, put together as one label map."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from acdc_score.arrays import Mask
from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.keys import LV, MYO
from acdc_score.core.labels import (
    Labels,
    is_endocardium,
    is_epicardium,
    is_other_anatomy,
    squeezed,
    usual_structure,
)
from acdc_score.core.text import first_few
from acdc_score.core.volumes import Channels, Segment, Volume, Wall, combined
from acdc_score.formats.channels import FRACTIONS


def structures_named(name: str, labels: Labels) -> list[str]:
    """The structure of that name, and those whose values include all of its own."""
    values = labels.by_structure
    same = (structure for structure in values if squeezed(structure) == squeezed(name))
    named = next(same, None) or usual_structure(name)
    if named not in values:
        return []
    return [
        other
        for other in values
        if other == named or (values[named] and set(values[named]) < set(values[other]))
    ]


def is_scored(name: str, labels: Labels) -> bool:
    return bool(structures_named(name, labels)) or (is_epicardium(name) and MYO in labels.structures)


def by_segments(volume: Volume, labels: Labels) -> Volume:
    """Raises `Refusal` if none of its segments is a structure."""
    segments = _by_name_or_meaning(volume.segments, labels)
    known = [segment for segment in segments if is_scored(segment.name, labels)]
    others = tuple(segment.name for segment in segments if segment not in known)
    if not known:
        seen = f"Its segments are {first_few(others, 20)}, and none is {first_few(labels.structures, 20)}"
        advice = (
            "Name the segments after the structures, or list their names in --labels, each with any value."
        )
        raise Refusal("unknown-label", seen, advice)
    masks = [(segment.name, segment.mask()) for segment in known]
    named = joined(volume, masks, [segment.name for segment in segments], labels)
    return replace(named, segments=(), unmatched_names=others, channels=_fractions(known, named, labels))


def _fractions(segments: Sequence[Segment], named: Volume, labels: Labels) -> Channels | None:
    """A channel per structure. None says how likely a voxel is to lie between two contours."""
    shares = {at: segment.shares() for at, segment in enumerate(segments) if segment.shares}
    if not shares or named.wall or not named.labels:
        return None
    blank = np.zeros(named.voxels.shape, np.float32)
    values = [
        sum((shares[at] for at in shares if name in structures_named(segments[at].name, labels)), blank)
        for name in labels.structures
    ]
    return Channels(FRACTIONS, values, named.labels.values)


def _by_name_or_meaning(segments: Sequence[Segment], labels: Labels) -> list[Segment]:
    """A code counts where the name says nothing, and no other segment has its structure or that code."""
    taken = {structure for segment in segments for structure in structures_named(segment.name, labels)[:1]}
    meanings = [segment.meaning for segment in segments]

    def is_told_by_code(segment: Segment) -> bool:
        is_free = not taken.intersection(structures_named(segment.meaning, labels)[:1])
        is_silent = not (is_scored(segment.name, labels) or is_other_anatomy(segment.name))
        return (
            is_silent
            and is_free
            and meanings.count(segment.meaning) == 1
            and is_scored(segment.meaning, labels)
        )

    return [
        segment._replace(name=segment.meaning) if is_told_by_code(segment) else segment
        for segment in segments
    ]


def joined(like: Volume, masks: Sequence[tuple[str, Mask]], names: Collection[str], labels: Labels) -> Volume:
    """`names` are all that the case has, matched or not."""
    blank = np.zeros(like.voxels.shape[:3], np.bool_, order="F")

    def union(chosen: Sequence[Mask]) -> Mask:
        return reduce(np.logical_or, chosen) if chosen else blank

    masks, wall = list(masks), None
    if MYO in labels.structures and not any(usual_structure(name) == MYO for name in names):
        cavity, outer = (
            [mask for name, mask in masks if is_wall(name)] for is_wall in (_is_cavity, is_epicardium)
        )
        if cavity and (outer or any(map(is_endocardium, names))):
            inside, outside = union(cavity), union(outer)
            masks, names = [*masks, (MYO, outside & ~inside)], [*names, MYO]
            has_wall = outside.any(axis=(0, 1))
            is_open = ~has_wall & (inside.any(axis=(0, 1)) | ~has_wall.any())
            undrawn = like.wall.undrawn if like.wall else tuple(np.flatnonzero(is_open).tolist())
            wall = Wall(undrawn, tuple(((inside & ~outside).sum(axis=(0, 1)) * has_wall).tolist()))
    of_structures = (
        union([mask for name, mask in masks if structure in structures_named(name, labels)])
        for structure in labels.structures
    )
    codes, values = combined(of_structures, len(labels.structures))
    return replace(
        like,
        voxels=codes,
        labels=Labels(labels.structures, values),
        is_picture=False,
        unnamed_structure=_unnamed_structure(names, labels),
        wall=wall,
    )


def _is_cavity(name: str) -> bool:
    return usual_structure(name) == LV


def _unnamed_structure(names: Collection[str], labels: Labels) -> Problem | None:
    found = {structure for name in names for structure in structures_named(name, labels)}
    lacking = [structure for structure in labels.structures if structure not in found]
    unknown = [name for name in names if not is_scored(name, labels) and not is_other_anatomy(name)]
    seen = f"Nothing in it is named {' or '.join(lacking)}, which may be its {first_few(unknown, 20)}"
    return Problem("unnamed-structure", seen) if lacking and unknown else None
