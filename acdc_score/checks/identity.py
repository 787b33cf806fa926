"""Whether two DICOM files that are paired by their names lie in the same space."""

import numpy as np

from acdc_score.checks.records import Check, each_alone
from acdc_score.core.findings import Problem
from acdc_score.geometry.lattice import placement
from acdc_score.loading.study import Case
from acdc_score.structs import replace

_CLEAR_GAIN = 0.05


def _other_frame_of_reference(case: Case) -> Problem | None:
    """Positions mean nothing between two frames of reference.

    But anonymisers rename those, so a shift must gain.
    """
    files = case.run_map.file, case.reference_map.file
    spaces = {file.entry.frame_of_reference if file else "" for file in files}
    saved, expected = case.run_map.grid, case.reference_map.grid
    if "" in spaces or len(spaces) < 2 or not (case.prediction and case.reference and saved and expected):
        return None
    if case.run_map.resampling or (place := placement(saved, expected)) is None:
        return None
    labels = case.prediction.labels
    shifts = (np.multiply(place.corner, along) for along in ((1, 1, 1), (1, 1, 0), (0, 0, 1)))
    moved = (replace(labels, corner=tuple((labels.corner - shift).tolist())) for shift in shifts)
    by_index = max(case.dice_of(case.prediction.with_labels(each)) for each in moved)
    if by_index < case.dice + _CLEAR_GAIN:
        return None
    seen = (
        "It has another FrameOfReferenceUID than the reference, and a shifted grid. "
        "Mean Dice is {by_index:.2f} by index and {by_position:.2f} by position"
    )
    advice = "Export it on the reference's series. --ignore unclear-position goes by position."
    return Problem("unclear-position", seen, advice, by_index=by_index, by_position=case.dice)


FRAME_OF_REFERENCE = Check("frame of reference", _other_frame_of_reference, each_alone)
