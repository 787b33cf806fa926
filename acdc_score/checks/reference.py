"""What makes a readable reference unfit to score against."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from acdc_score.checks.enclosure import codes_by_enclosure, enclosure_in_words, is_as_named, relabelled
from acdc_score.checks.phases import LEAST_CONTRACTION
from acdc_score.checks.records import ReferenceCheck
from acdc_score.core.findings import Problem
from acdc_score.core.keys import ED, ES, HEART, LV, RV, Case, Patient, names_of
from acdc_score.core.labels import Labels
from acdc_score.core.measures import Measure
from acdc_score.loading.maps import Truth
from acdc_score.measures.alone import Sizes, sizes_of

_LEAVE_OUT = "or leave them out by listing the others in --patients."


def _unnamed_structure(truth: Truth) -> Problem | None:
    return next((problem for problem in truth.problems if problem.code == "unnamed-structure"), None)


def _first_problem(problems: Mapping[Case, Problem], patients: Mapping[str, Patient]) -> Problem:
    first = next(iter(problems.values()))
    return first.reworded("{patients}: " + first.seen, patients=names_of(problems, patients))


def _blank(truth: Truth) -> Problem | None:
    """A single slice may miss the heart, and a scar may be absent."""
    segmentation = truth.segmentation
    if not (truth.is_blank and segmentation) or segmentation.grid.flat_axes:
        return None
    has_heart = set(segmentation.structures) & {*HEART, "LA", "RA"}
    return Problem("blank-reference", "A map has no label at all") if has_heart else None


def _structures_held(truth: Truth) -> tuple[str, ...] | None:
    """Only where no option named the labels, so that 1 is taken for ACDC's RV."""
    segmentation = truth.segmentation
    if not (segmentation and truth.has_default_labels):
        return None
    return tuple(filter(segmentation.count_of, segmentation.structures))


def _binary(held: Mapping[Case, tuple[str, ...]], _patients: Mapping[str, Patient]) -> Problem | None:
    if set().union(*held.values()) != {RV}:
        return None
    return Problem(
        "binary-reference", "Its label maps are binary, and nothing says which structure they hold"
    )


class _Enclosed(NamedTuple):
    codes: tuple[int, ...]
    labels: Labels


def _enclosure(truth: Truth) -> _Enclosed | None:
    codes = truth.segmentation and codes_by_enclosure(truth.segmentation, truth.labels)
    return _Enclosed(codes, truth.labels) if codes and truth.labels else None


def _swapped_labels(evidence: Mapping[Case, _Enclosed], patients: Mapping[str, Patient]) -> Problem | None:
    swapped = {case: found for case, found in evidence.items() if not is_as_named(found.codes)}
    if not swapped:
        return None
    (((codes, labels), n_alike),) = Counter(swapped.values()).most_common(1)
    seen = f"In {names_of(swapped, patients)}, {enclosure_in_words(labels, codes)}"
    if 2 * n_alike > len(evidence):
        return Problem("labels-look-swapped", seen, f"If so, pass --labels {relabelled(labels, codes)}.")
    return Problem("labels-look-swapped", seen, f"Save those files with {labels}, {_LEAVE_OUT}")


def _lv_size(truth: Truth) -> float | None:
    """In ml, or in voxels without a voxel size. A single slice says too little."""
    segmentation = truth.segmentation
    if segmentation is None or segmentation.grid.flat_axes:
        return None
    voxel_ml = segmentation.grid.voxel_ml
    return segmentation.count_of(LV) * (1 if math.isnan(voxel_ml) else voxel_ml) or None


def _ejected(sizes: Mapping[Case, float]) -> dict[Case, float]:
    """As a share of the LV at ED."""
    return {
        case: 1 - sizes[case.other_phase] / size
        for case, size in sizes.items()
        if case.phase == ED and case.other_phase in sizes
    }


def _wrong_phases(sizes: Mapping[Case, float], patients: Mapping[str, Patient]) -> Problem | None:
    ejected = _ejected(sizes)
    if growing := [case for case, share in ejected.items() if share < -1e-6]:
        seen = f"The LV is larger at {ES} than at {ED} in {names_of(growing, patients)}"
        return Problem("phases-look-swapped", seen, f"Correct their files' names or Info.cfg, {_LEAVE_OUT}")
    numbered = [
        case for case in ejected if sorted(patients[case.patient].frames.values()) in ([0, 1], [1, 2])
    ]
    still = [case for case in numbered if 1e-6 < ejected[case] < LEAST_CONTRACTION]
    if 2 * len(still) > len(numbered):
        seen = f"The LV hardly changes between the first two frames of {names_of(still, patients)}"
        return Problem(
            "unclear-frames", f"{seen}, so they are not ED and ES", "Label the ED and the ES frame."
        )
    return None


UNNAMED_IN_REFERENCE = ReferenceCheck("unnamed structure", _unnamed_structure, _first_problem)
BLANK = ReferenceCheck("blank", _blank, _first_problem)
BINARY = ReferenceCheck("binary", _structures_held, _binary, needs_all_patients=True)
LABEL_VALUES = ReferenceCheck("label values", _enclosure, _swapped_labels)
CONTRACTION = ReferenceCheck("contraction", _lv_size, _wrong_phases)
SIZES = "sizes"


def keeping_sizes(measures: Mapping[str, Measure]) -> ReferenceCheck[Sizes]:
    """It finds no fault. It keeps what a table of volumes is compared with."""
    return ReferenceCheck(SIZES, partial(sizes_of, measures), _no_problem)


def _no_problem(*_evidence: object) -> None:
    return None
