"""The numbers in one column of a table of volumes. The column as a whole settles what a cell leaves open."""

import math
import re
from collections.abc import Sequence
from statistics import median

from acdc_score.core.text import finite_number, marks_no_value
from acdc_score.formats.tables.volume_columns import Meaning, plain

_MOST_ML, _MOST_SPREAD = 3000, 100  # the latter between the cells of one column
_BODY_KG = (30, 100)  # a cohort's median
_GROUPED = r"[-+]?[1-9][0-9]{{0,2}}({mark}[0-9]{{3}})+({decimal}[0-9]*)?"


def values_of(cells: Sequence[str], meaning: Meaning) -> list[float | str]:
    """In ml, g or %, and NaN for a blank. For a bad cell, what is wrong with it."""
    texts = ["" if marks_no_value(cell) or cell in ("-", "–") else plain(cell) for cell in cells]
    bare = [
        next((text.removesuffix(unit).strip() for unit in meaning.units if text.endswith(unit)), text)
        for text in texts
    ]
    has_unit = [text != number for text, number in zip(texts, bare, strict=True)]
    readings = _readings(bare, meaning)
    unitless = [
        number for number, with_unit in zip(readings[0], has_unit, strict=True) if number and not with_unit
    ]
    is_share = are_shares(unitless)
    doubt, usual = (
        _doubt_about_unit(unitless, meaning),
        median([number for number in readings[0] if number] or [0]),
    )

    def value_at(at: int) -> float | str:
        if not texts[at] or (number := readings[0][at]) is None:
            return "is no number" if texts[at] else math.nan
        if any(reading[at] != number for reading in readings):
            return "has a mark that may separate thousands or decimals"
        if meaning.is_ejection_fraction:
            if not has_unit[at] and is_share != (abs(number) <= 1):
                return f"is unlike the other cells, which are {'shares of 1' if is_share else 'percentages'}"
            return (
                "is no percentage"
                if abs(number) > 100
                else number * (100 if is_share and not has_unit[at] else 1)
            )
        if number * meaning.scale > _MOST_ML or (number <= 0 and "_sv" not in meaning.measure):
            return f"fits no heart, in {meaning.units[0]}"
        if "_sv" not in meaning.measure and number < usual / _MOST_SPREAD:
            return "is under a hundredth of the other cells"
        return doubt if doubt and not has_unit[at] else number * meaning.scale

    return list(map(value_at, range(len(cells))))


def are_shares(numbers: Sequence[float]) -> bool:
    """Whether most numbers in a column of ejection fractions are shares of 1, and not percentages."""
    return 2 * sum(abs(number) <= 1 for number in numbers) > len(numbers)


def _readings(texts: Sequence[str], meaning: Meaning) -> list[list[float | None]]:
    """The ways to read a column in which most cells are numbers that fit a heart and one another."""
    ungrouped = [re.sub(r"(?<=[0-9])[ '’](?=[0-9]{3}(?![0-9]))", "", text) for text in texts]  # noqa: RUF001
    readings = [[_number(text, mark) for text in ungrouped] for mark in ("", ",", ".")]

    def merit(reading: Sequence[float | None]) -> int:
        sizes = [abs(number) * meaning.scale for number in reading if number]
        usual = median(sizes) if sizes else 1
        return sum(size <= _MOST_ML and 1 / _MOST_SPREAD < size / usual < _MOST_SPREAD for size in sizes)

    best = [reading for reading in readings if merit(reading) == max(map(merit, readings))]
    # Only in mm3 do both readings fit a heart: a human's, and a mouse's.
    return best if meaning.unit == "mm3" else best[:1]


def _number(text: str, thousands_mark: str) -> float | None:
    if thousands_mark and thousands_mark in text:
        grouped = _GROUPED.format(
            mark=re.escape(thousands_mark), decimal="," if thousands_mark == "." else r"\."
        )
        return finite_number(text.replace(thousands_mark, "")) if re.fullmatch(grouped, text) else None
    return finite_number(text)


def _doubt_about_unit(numbers: Sequence[float], meaning: Meaning) -> str:
    if meaning.unit or not numbers:
        return ""
    if abs(median(numbers)) < 1:
        return f"fits no human heart in {meaning.units[0]}, and its heading has no unit"
    is_bare_mass = meaning.measure == "myo_mass" and not meaning.names_side
    could_be_kg = is_bare_mass and _BODY_KG[0] <= median(numbers) < _BODY_KG[1]
    return "could be a body's kg, and its heading has no unit" if could_be_kg else ""
