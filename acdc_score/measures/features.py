"""What the clinical measures need of one label map, beside its volumes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from acdc_score.core.keys import LONG_AXIS, LV, SINGLE
from acdc_score.core.measures import WALL, Measure
from acdc_score.core.segmentation import Segmentation

Features: TypeAlias = Mapping[str, Any]  # by measure, and under these two names
DISCS, THICKNESS = "(discs)", "(thickness)"


def features_of(
    drawn: Segmentation, measures: Mapping[str, Measure], phase: str | None, view: str
) -> Features:
    """Without a phase, those of every phase."""
    is_long_axis = view in LONG_AXIS and bool(drawn.grid.flat_axes)
    wanted = {name: own for name, own in measures.items() if not (is_long_axis and own.group == WALL)}
    found = {
        name: drawn.derived(own.feature)
        for name, own in wanted.items()
        if own.feature and phase in (None, *own.phases)
    }
    if any(own.group == WALL for own in wanted.values()):
        found[THICKNESS] = drawn.thickness
    if is_long_axis and phase != SINGLE and LV in drawn.structures:
        found[DISCS] = drawn.discs
    return found
