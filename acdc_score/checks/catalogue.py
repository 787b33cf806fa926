"""Every check, in the order in which they decide. A case that one has rejected is not put to the next."""

from typing import Any

from acdc_score.checks import content, fit, identity, layout, phases, reference, spacing, study
from acdc_score.checks.records import Check, StudyCheck

# Between the parts of one study.
_CONTRADICTIONS: tuple[StudyCheck[Any], ...]
_CONTRADICTIONS = study.GAPS, study.MISNAMED, study.ONE_MAP_TWICE, study.ONLY_RV, study.WALLS, study.VIEWS
REFERENCE_CHECKS: list[StudyCheck[Any]] = [
    reference.REMARKS,
    reference.BLANK,
    reference.BINARY,
    reference.LABEL_VALUES,
    study.EQUAL_SIZES,
    spacing.HEART_SIZE,
    reference.CONTRACTION,
    spacing.ONE_KIND_OF_SIZE,
    study.WHOLE_HEART,
    study.UNKNOWN_VOXELS,
    study.EPICARDIUM,
    *_CONTRADICTIONS,
    study.LACKING_CHAMBERS,
    study.MOUSE,
]

# First where the voxels lie, then what they mean, then what they hold.
CHECKS: list[Check[Any]] = [
    content.CHANNELS,
    content.REMARKS,
    reference.BINARY.for_runs,
    study.EQUAL_SIZES_IN_RUN.for_runs,
    layout.TRANSPOSITION,
    layout.AXIS_ORDER,
    layout.POSITION,
    layout.RESAMPLING,
    identity.FRAME_OF_REFERENCE,
    fit.SUSPICION,
    fit.FIT,
    fit.ENCLOSURE,
    phases.PHASE_ORDER,
    content.COPY_OF_REFERENCE,
    content.EMPTY_STRUCTURE,
]

# For a run whose own grid gives its measures: beside a table of volumes, or beside nothing.
OWN_GRID_CHECKS: list[Check[Any]] = [
    check.for_runs
    for check in (study.WHOLE_HEART, study.UNKNOWN_VOXELS, study.EPICARDIUM, study.MOUSE, study.LONE_FRAME)
]
# Beside any reference these are a model's errors, and are scored as they lie.
MEASURE_CHECKS: list[Check[Any]] = [
    check.for_runs for check in (reference.BLANK_IN_RUN, reference.CONTRACTION_IN_RUN, *_CONTRADICTIONS)
]
# For each later reader of `agreement`, whose maps stand as a reference's do.
READER_CHECKS: list[Check[Any]] = [
    check.for_readers
    for check in (study.WHOLE_HEART, study.GAPS, study.EPICARDIUM, study.ONE_MAP_TWICE, study.VIEWS)
]
