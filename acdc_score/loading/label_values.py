"""From a file's voxel values to a label map: crop, round, and refuse what is no label."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Codes
from acdc_score.compiled import loops
from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.labels import COLOUR, Labels, value_text
from acdc_score.core.segmentation import Segmentation
from acdc_score.datasets.presets import presets_with_values
from acdc_score.geometry.grids import Grid, LabelMap, blank_map, cropped_map, occupied_box

ROUNDING_TOLERANCE = 0.01


_IGNORED, _UNKNOWN = 254, 255
_MOST_LIKELY_LABELS = 12


@lru_cache(maxsize=16)
def coding_of(labels: Labels) -> tuple[dict[int, int], tuple[tuple[int, ...], ...]]:
    """The code of each value, and the codes of each structure."""
    scored = labels.scored_values
    codes: tuple[tuple[int, ...], ...]
    if len(scored) == sum(map(len, labels.values)):
        code_of = {value: code for code, values in enumerate(labels.values, 1) for value in values}
        codes = tuple((code,) for code in range(1, len(labels.values) + 1))
    else:
        code_of = {value: code for code, value in enumerate(scored, 1)}
        codes = tuple(tuple(code_of[value] for value in values) for values in labels.values)
    unscored = dict.fromkeys(labels.background, 0) | dict.fromkeys(labels.ignored, _IGNORED)
    return {0: 0} | code_of | unscored, codes


@lru_cache(maxsize=16)
def _code_of_each_byte(labels: Labels) -> Codes:
    return np.array([coding_of(labels)[0].get(value, _UNKNOWN) for value in range(256)], np.uint8)


def to_segmentation(
    voxels: NDArray[Any], grid: Grid, labels: Labels, flag: str
) -> tuple[Segmentation, list[Problem]]:
    """Raises `Refusal` for a value that is no label. `flag` is the option that would name other values."""
    codes_of_structures = coding_of(labels)[1]
    box = occupied_box(voxels)
    if box is None:
        return Segmentation(blank_map(grid), labels.structures, codes_of_structures), []
    corner, problems, ignored = tuple(side.start for side in box), [], None
    codes = _coded(voxels[box], labels)
    if codes is None:
        whole, rounding = whole_numbers(np.asfortranarray(voxels[box]))
        codes, problems = _coded(whole, labels), [rounding]
        if codes is None:
            raise _unknown_values(whole, labels, flag)
    if labels.ignored and (is_ignored := codes == _IGNORED).any():
        ignored = cropped_map(is_ignored.view(np.uint8), grid, corner)
        codes = codes * ~is_ignored
    is_tight = not (problems or labels.background or ignored)
    label_map = LabelMap(grid, corner, codes) if is_tight else cropped_map(codes, grid, corner)
    return Segmentation(label_map, labels.structures, codes_of_structures, ignored), problems


def _coded(values: NDArray[Any], labels: Labels) -> Codes | None:
    """The codes, or None unless every voxel is exactly 0 or a label."""
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.uint8, order="F")
    if values.dtype == np.uint8 or np.array_equal(codes, values):
        return None if loops().recode(codes.T, _code_of_each_byte(labels)) == _UNKNOWN else codes
    codes.fill(_UNKNOWN)
    for value, code in coding_of(labels)[0].items():
        codes[values == value] = code
    return None if codes.max() == _UNKNOWN else codes


def whole_numbers(values: NDArray[Any]) -> tuple[NDArray[Any], Problem]:
    """The values rounded, and the warning that they were. Raises `Refusal` if any is far from whole."""
    if not np.isfinite(values).all():
        raise Refusal("non-integer-labels", "It holds NaN or infinite values, where labels are whole numbers")
    whole = np.rint(values) if values.dtype.kind == "f" else values
    error = np.abs(values - whole)
    furthest = float(values.flat[error.argmax()])
    # The slack lets 1.01 pass although no float holds it exactly.
    if error.max() > ROUNDING_TOLERANCE + 1e-6:
        seen = (
            "It holds fractions such as {example}, where labels are whole numbers: "
            "probabilities, or labels resized by linear interpolation"
        )
        raise Refusal("non-integer-labels", seen, example=_with_its_fraction(furthest, 4))
    seen = "It holds values such as {example}, not quite whole numbers"
    return whole, Problem("rounded-labels", seen, example=_with_its_fraction(furthest, 9))


def _with_its_fraction(value: float, least_digits: int) -> str:
    texts = (f"{value:.{digits}g}" for digits in range(least_digits, 18))
    return next((text for text in texts if not float(text).is_integer()), repr(value))


def _unknown_values(whole: NDArray[Any], labels: Labels, flag: str) -> Refusal:
    unknown = np.unique(whole[~np.isin(whole, list(coding_of(labels)[0]))])
    shown = ", ".join(map(value_text, unknown[:_MOST_LIKELY_LABELS].tolist()))
    facts = {"values": shown, "labels": str(labels), "flag": flag}
    seen = "It holds the values {values}" if unknown.size > 1 else "It holds the value {values}"
    advice = (
        "Relabel the file, or name its values with {flag}: as a structure, as background=N if they are not "
        "scored, or as ignore=N if the reference does not know what lies there."
    )
    if COLOUR < unknown[0] < 2 * COLOUR and unknown.size <= _MOST_LIKELY_LABELS:
        seen = "It is a picture in colour, with {values}"
        advice = "Say which colour is which structure, as in {flag} {example}."
        named = zip(labels.structures, map(value_text, unknown.tolist()), strict=False)
        facts["example"] = ",".join(f"{name.lower()}={colour}" for name, colour in named)
    elif flag == "--labels" and (presets := presets_with_values(np.unique(whole[whole != 0]).tolist())):
        advice += " If the data set is {dataset}, pass --dataset {dataset}."
        facts["dataset"] = presets[0]
    elif unknown.size > _MOST_LIKELY_LABELS:
        seen += " and {n_more} more, as an image or a map of probabilities would"
        advice = "Save labels: the argmax, or the probabilities past a threshold. {flag} names other values."
        facts["n_more"] = str(unknown.size - _MOST_LIKELY_LABELS)
    return Refusal("unknown-label", seen + "; expected 0 and {labels}", advice, **facts)


def to_label_values(segmentation: Segmentation, labels: Labels) -> NDArray[Any]:
    """The whole grid in a file's own values, in the smallest type that holds them. Each structure has one."""
    values = np.zeros(_UNKNOWN, np.min_scalar_type(max(labels.scored_values)))
    for codes, (value,) in zip(segmentation.codes, labels.values, strict=True):
        values[list(codes)] = value
    return values[segmentation.labels.whole()]
