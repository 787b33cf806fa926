"""Structures that are known by name, as segments, contours or files, put together as one label map."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from acdc_score.arrays import Mask
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.keys import HEART, LV, MYO
from acdc_score.core.labels import (
    Labels,
    is_endocardium,
    is_epicardium,
    is_other_anatomy,
    squeezed,
    usual_structure,
)
from acdc_score.core.volumes import FRACTIONS, Channels, Segment, Volume, Wall, combined

_NUMBERED = re.compile(r"[ _-]*\(?[0-9]+\)?\Z")
_LEAST_NESTED, _LEAST_LARGE = 0.9, 0.25  # shares of the smaller mask. Less is a matter of border pixels


def structures_named(name: str, labels: Labels) -> list[str]:
    """The structure of that name, and every structure that contains it. Empty for a name of none."""
    values = labels.by_structure
    same = (structure for structure in values if squeezed(structure) == squeezed(name))
    named = next(same, None) or usual_structure(name)
    if named not in values:
        return []
    members = set(values[named])
    return [other for other in values if other == named or (members and members < set(values[other]))]


def is_scored(name: str, labels: Labels) -> bool:
    """Whether a segment of that name is a structure, or the epicardium that bounds the myocardium."""
    return bool(structures_named(name, labels)) or (is_epicardium(name) and MYO in labels.structures)


def by_segments(volume: Volume, labels: Labels) -> Volume:
    """Puts a volume's named segments together as one label map. Raises `Refusal` if none is a structure."""
    segments = _by_name_or_meaning(volume.segments, labels)
    known = [segment for segment in segments if is_scored(segment.name, labels)]
    others = tuple(segment.name for segment in segments if segment not in known)
    if not known:
        seen = "Its segments are {segments:few 20}, and none is {structures:few 20}"
        advice = (
            "Name the segments after the structures, or list their names in --labels, each with any value."
        )
        raise Refusal("unknown-label", seen, advice, segments=others, structures=labels.structures)
    masks = [(segment.name, segment.mask()) for segment in known]
    named = joined(volume, masks, [segment.name for segment in segments], labels)
    named = named._replace(remarks=(*named.remarks, *_further_pieces(segments, named, labels)))
    return named._replace(segments=(), unmatched_names=others, channels=_fractions(known, named, labels))


def _further_pieces(segments: Sequence[Segment], named: Volume, labels: Labels) -> Iterator[Problem]:
    """A segment such as `LV 2` that lies mostly beside all structures may be the rest of the LV."""
    for segment in (segment for segment in segments if not is_scored(segment.name, labels)):
        if is_scored(stem := _NUMBERED.sub("", segment.name), labels):
            held = named.voxels[segment.mask()]
            if 2 * np.count_nonzero(held) < held.size:
                seen = "Its {name!r} matches no structure, and may be a part of its {stem!r}"
                advice = "Merge the two, give them one name, or delete it."
                yield Problem("unnamed-structure", seen, advice, name=segment.name, stem=stem)


def _fractions(segments: Sequence[Segment], named: Volume, labels: Labels) -> Channels | None:
    """The fractional segments, as a channel per structure.

    A myocardium between two contours gives None: nothing says how likely a voxel is to lie between them.
    """
    shares = {at: segment.shares() for at, segment in enumerate(segments) if segment.shares}
    if not shares or named.wall or named.remarks or not named.labels:
        return None
    blank = np.zeros(named.voxels.shape, np.float32)
    values = [
        sum((shares[at] for at in shares if name in structures_named(segments[at].name, labels)), blank)
        for name in labels.structures
    ]
    return Channels(FRACTIONS, values, named.labels.values)


def _by_name_or_meaning(segments: Sequence[Segment], labels: Labels) -> list[Segment]:
    """Renames a segment after the meaning of its DICOM code, where its name says nothing.

    It is not renamed if another segment has the same code, or is named after that structure.
    """
    taken = {structure for segment in segments for structure in structures_named(segment.name, labels)[:1]}
    meanings = [segment.meaning for segment in segments]

    def renamed(segment: Segment) -> Segment:
        name, meaning = segment.name, segment.meaning
        if is_scored(name, labels) or is_other_anatomy(name) or not is_scored(meaning, labels):
            return segment
        is_free = not taken.intersection(structures_named(meaning, labels)[:1])
        return segment._replace(name=meaning) if is_free and meanings.count(meaning) == 1 else segment

    return list(map(renamed, segments))


def joined(like: Volume, masks: Sequence[tuple[str, Mask]], names: Collection[str], labels: Labels) -> Volume:
    """Puts named masks together as one label map on the grid of `like`.

    If nothing is named the myocardium, that is what lies between the epicardium and the cavity. `names` are
    all the names that the case has, whether or not they match a structure.
    """
    blank = np.zeros(like.voxels.shape[:3], np.bool_, order="F")

    def union(chosen: Sequence[Mask]) -> Mask:
        return reduce(np.logical_or, chosen) if chosen else blank

    masks, wall = list(masks), None
    of_the_heart = (
        (name, usual_structure(name) or "epicardium" * is_epicardium(name), mask) for name, mask in masks
    )
    _require_one_each(item for item in of_the_heart if item[1])
    if MYO in labels.structures and not any(usual_structure(name) == MYO for name in names):
        cavity = [mask for name, mask in masks if usual_structure(name) == LV]
        outer = [mask for name, mask in masks if is_epicardium(name)]
        if cavity and (outer or any(map(is_endocardium, names))):
            inside, outside = union(cavity), union(outer)
            masks, names = [*masks, (MYO, outside & ~inside)], [*names, MYO]
            has_wall = outside.any(axis=(0, 1))
            is_open = ~has_wall & (inside.any(axis=(0, 1)) | ~has_wall.any())
            undrawn = like.wall.undrawn if like.wall else tuple(np.flatnonzero(is_open).tolist())
            wall = Wall(undrawn, tuple(((inside & ~outside).sum(axis=(0, 1)) * has_wall).tolist()))

    def mask_of(structure: str) -> Mask:
        return union([mask for name, mask in masks if structure in structures_named(name, labels)])

    of_heart, remarks = _set_apart(
        {name: mask_of(name) for name in HEART if name in labels.structures}, labels
    )
    structure_masks = (of_heart[name] if name in of_heart else mask_of(name) for name in labels.structures)
    codes, values = combined(structure_masks, len(labels.structures))
    remarks += filter(None, [_unnamed_structure(names, labels)])
    named = like._replace(voxels=codes, labels=Labels(labels.structures, values), is_picture=False)
    return named._replace(remarks=(*like.remarks, *remarks), wall=wall)


def _unnamed_structure(names: Collection[str], labels: Labels) -> Problem | None:
    """The problem of a case that lacks a structure, and has a name that we cannot place."""
    present = {structure for name in names for structure in structures_named(name, labels)}
    lacking = [structure for structure in labels.structures if structure not in present]
    unknown = [name for name in names if not is_scored(name, labels) and not is_other_anatomy(name)]
    if not (lacking and unknown):
        return None
    seen = "Nothing in it is named {lacking}, which may be its {unknown:few 20}"
    return Problem("unnamed-structure", seen, lacking=" or ".join(lacking), unknown=unknown)


def _overlap_share(first: Mask, second: Mask) -> float:
    smaller = min(np.count_nonzero(first), np.count_nonzero(second))
    return float(np.count_nonzero(first & second) / smaller) if smaller else 0.0


def _require_one_each(masks: Iterable[tuple[str, str, Mask]]) -> None:
    """Each mask comes with its name and its meaning.

    Pieces of a structure add up, but two drawings do not.
    """
    for (name, meaning, mask), (other_name, other_meaning, other) in itertools.combinations(masks, 2):
        if meaning == other_meaning and _overlap_share(mask, other) >= _LEAST_LARGE and (mask != other).any():
            seen = "Its {one!r} and its {other!r} are two drawings of one structure, as of ED and of ES"
            advice = "Export one file per phase and reader, with one segment per structure."
            raise Refusal("duplicate-case", seen, advice, one=name, other=other_name)


def _set_apart(masks: Mapping[str, Mask], labels: Labels) -> tuple[dict[str, Mask], list[Problem | Note]]:
    """The masks by structure, with the LV and its wall apart if one holds the other, and the remarks."""
    apart, remarks, values = dict(masks), list[Problem | Note](), labels.by_structure
    for pair in itertools.combinations((name for name in HEART if name in masks), 2):
        if (
            set(values[pair[0]]) & set(values[pair[1]])
            or not (shared := apart[pair[0]] & apart[pair[1]]).any()
        ):
            continue
        per_slice = {name: np.count_nonzero(apart[name], axis=(0, 1)) for name in pair}
        overlaps = np.count_nonzero(shared, axis=(0, 1))
        inner, outer = sorted(pair, key=lambda name: per_slice[name][overlaps > 0].sum())
        is_nested = (overlaps >= _LEAST_NESTED * per_slice[inner]) & (overlaps > 0)
        is_smaller = per_slice[inner][is_nested].sum() < _LEAST_NESTED * per_slice[outer][is_nested].sum()
        if pair == (LV, MYO) and is_smaller and overlaps[is_nested].sum() >= _LEAST_NESTED * overlaps.sum():
            apart[outer] = apart[outer] & ~shared
            remarks.append(
                Note("Its {outer} holds its {inner}, so that was subtracted", outer=outer, inner=inner)
            )
        elif (share := _overlap_share(*map(apart.__getitem__, pair))) >= _LEAST_LARGE:
            seen = "{share:.0%} of its {inner} is also its {outer}"
            remarks.append(Problem("overlapping-structures", seen, share=share, inner=inner, outer=outer))
    return apart, remarks
