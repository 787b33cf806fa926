"""Every check, in the order in which they decide. A case that one has rejected is not put to the next."""

from typing import Any

from acdc_score.checks import content, fit, layout, phases, reference, spacing
from acdc_score.checks.records import Check, ReferenceCheck

REFERENCE_CHECKS: list[ReferenceCheck[Any]] = [
    reference.UNNAMED_IN_REFERENCE,
    reference.BLANK,
    reference.BINARY,
    reference.LABEL_VALUES,
    spacing.HEART_SIZE,
    reference.CONTRACTION,
    spacing.ONE_KIND_OF_SIZE,
]

# First where the voxels lie, then what they mean, then what they hold.
CHECKS: list[Check[Any]] = [
    content.CHANNELS,
    content.UNNAMED_STRUCTURE,
    layout.TRANSPOSITION,
    layout.AXIS_ORDER,
    layout.POSITION,
    layout.RESAMPLING,
    fit.SUSPICION,
    fit.FIT,
    fit.ENCLOSURE,
    phases.PHASE_ORDER,
    content.COPY_OF_REFERENCE,
    content.EMPTY_STRUCTURE,
]
