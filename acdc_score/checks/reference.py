"""What makes a readable reference unfit to score against."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from acdc_score.checks.content import each_remark
from acdc_score.checks.enclosure import (
    Enclosure,
    enclosed_codes,
    enclosure_in_words,
    has_remnant,
    is_as_named,
    relabelled,
)
from acdc_score.checks.phases import LEAST_CONTRACTION
from acdc_score.checks.records import Doubt, StudyCheck, are_few, each_alone
from acdc_score.core.findings import Note, Problem
from acdc_score.core.keys import ALL, ED, HEART, LV, MYO, RV, Key
from acdc_score.core.patients import Patients
from acdc_score.loading.study import LoadedMap

_LEAVE_OUT = "or leave them out by listing the others in --patients."


def _on_remarks(remarks: Mapping[Key, Sequence[Problem | Note]], _patients: Patients) -> Iterator[Doubt]:
    """Structures that overlap in a few patients cost only those their clinical measures."""
    doubts = list(each_remark(remarks))
    overlapping = {
        key
        for keys, problem, *_ in doubts
        for key in keys
        if problem and problem.code == "overlapping-structures"
    }
    for doubt in doubts:
        problem = doubt.problem
        if problem and problem.code == "overlapping-structures" and are_few(overlapping, remarks):
            problem = Problem("unusual-heart", problem.seen, withheld=[ALL], **problem.facts)
        yield doubt._replace(problem=problem)


def _blank(code: str, loaded: LoadedMap) -> Problem | None:
    """A single slice may miss the heart, and a scar may be absent."""
    segmentation = loaded.segmentation
    if not (loaded.is_blank and segmentation) or segmentation.grid.flat_axes:
        return None
    has_heart = set(segmentation.structures) & {*HEART, "LA", "RA"}
    return Problem(code, "A map has no label at all", withheld=segmentation.structures) if has_heart else None


def _structures_held(loaded: LoadedMap) -> tuple[str, ...] | None:
    """Only where no option named the labels, so that 1 is taken for ACDC's RV."""
    segmentation = loaded.segmentation
    if not (segmentation and loaded.has_default_labels):
        return None
    return tuple(filter(segmentation.count_of, segmentation.structures))


def _binary(held: Mapping[Key, tuple[str, ...]], _patients: Patients) -> Iterator[Doubt]:
    if set().union(*held.values()) == {RV}:
        problem = Problem(
            "binary-reference", "Its label map is binary, and nothing says which structure it holds"
        )
        yield from (Doubt((key,), problem) for key in held)


def _enclosure(loaded: LoadedMap) -> Enclosure | None:
    segmentation, labels = loaded.segmentation, loaded.labels
    if not (segmentation and labels and (codes := enclosed_codes(segmentation))):
        return None
    has_its_wall = codes[2] == 1 + HEART.index(MYO)
    return Enclosure(codes, labels, not is_as_named(codes) and has_its_wall and has_remnant(segmentation))


def _swapped_labels(evidence: Mapping[Key, Enclosure], patients: Patients) -> Iterator[Doubt]:
    """In a few patients it may be true, as in a heart with a single ventricle."""
    swapped = {key: enclosure for key, enclosure in evidence.items() if not is_as_named(enclosure.codes)}
    if are_few(swapped, evidence):
        for key, (codes, labels, _) in swapped.items():
            enclosure = enclosure_in_words(labels, codes)
            yield Doubt(
                (key,), Problem("unusual-heart", "In it, {enclosure}", enclosure=enclosure, withheld=[ALL])
            )
        return
    (((codes, labels), n_alike),) = Counter(each[:2] for each in swapped.values()).most_common(1)
    facts: dict[str, Any] = {
        "patients": patients.names_of(swapped),
        "enclosure": enclosure_in_words(labels, codes),
    }
    facts["may_be_unusual"] = all(each.has_remnant for each in swapped.values())
    if 2 * n_alike > len(evidence):
        advice, facts["true_labels"] = "If so, pass --labels {true_labels}.", str(relabelled(labels, codes))
    else:
        advice, facts["labels"] = "Save those files with {labels}, " + _LEAVE_OUT, str(labels)
    yield Doubt(
        tuple(swapped), Problem("labels-look-swapped", "In {patients:few 20}, {enclosure}", advice, **facts)
    )


def _lv_size(loaded: LoadedMap) -> float | None:
    """In ml, or in voxels without a voxel size. A single slice says too little."""
    segmentation = loaded.segmentation
    if segmentation is None or segmentation.grid.flat_axes:
        return None
    voxel_ml = segmentation.grid.voxel_ml
    return segmentation.count_of(LV) * (1 if math.isnan(voxel_ml) else voxel_ml) or None


def _ejected(sizes: Mapping[Key, float]) -> dict[Key, float]:
    """As a share of the LV at ED."""
    return {
        key: 1 - sizes[key.other_phase] / size
        for key, size in sizes.items()
        if key.phase == ED and key.other_phase in sizes
    }


def _wrong_phases(sizes: Mapping[Key, float], patients: Patients) -> Iterator[Doubt]:
    ejected = _ejected(sizes)
    if growing := tuple(key for key, share in ejected.items() if share < -1e-6):
        seen = "The LV is larger at ES than at ED in {patients:few 20}"
        advice = "Correct their files' names or Info.cfg, " + _LEAVE_OUT
        problem = Problem("phases-look-swapped", seen, advice, patients=patients.names_of(growing))
        yield Doubt(_with_other_phases(growing), problem)
    numbered = [key for key in ejected if sorted(patients[key.scan].frames.values()) in ([0, 1], [1, 2])]
    still = tuple(key for key in numbered if 1e-6 < ejected[key] < LEAST_CONTRACTION)
    if 2 * len(still) > len(numbered):
        seen = (
            "The LV hardly changes between the first two frames of {patients:few 20}, "
            "so they are not ED and ES"
        )
        advice = "Label the ED and the ES frame."
        yield Doubt(
            _with_other_phases(still),
            Problem("unclear-frames", seen, advice, patients=patients.names_of(still)),
        )


def _with_other_phases(keys: Sequence[Key]) -> tuple[Key, ...]:
    return *keys, *(key.other_phase for key in keys)


def _growing(sizes: Mapping[Key, float], _patients: Patients) -> Iterator[Doubt]:
    for key in (key for key, share in _ejected(sizes).items() if share < -1e-6):
        seen = "The LV is {growth:.0%} larger at ES than at ED, where it should be largest"
        problem = Problem(
            "phases-look-swapped",
            seen,
            "Look at both maps, and check which is which.",
            growth=sizes[key.other_phase] / sizes[key] - 1,
            withheld=[ALL],
        )
        yield Doubt((key, key.other_phase), problem)


REMARKS = StudyCheck("remarks", attrgetter("remarks"), _on_remarks)
BLANK = StudyCheck("blank", partial(_blank, "blank-reference"), each_alone)
BINARY = StudyCheck("binary", _structures_held, _binary, needs_all_patients=True)
LABEL_VALUES = StudyCheck("label values", _enclosure, _swapped_labels)
CONTRACTION = StudyCheck("contraction", _lv_size, _wrong_phases)


BLANK_IN_RUN = StudyCheck("blank", partial(_blank, "blank-map"), each_alone)
CONTRACTION_IN_RUN = StudyCheck("contraction", _lv_size, _growing)
