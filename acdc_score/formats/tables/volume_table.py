"""A table of volumes, as reporting software exports it: a row per patient, and a column per measure."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.measures import ejection_fraction, mass_g, stroke_volume_ml
from acdc_score.core.text import finite_number, first_few, marks_no_value
from acdc_score.formats.tables.sheets import (
    PATIENT_COLUMN,
    Sheet,
    SheetError,
    SheetRow,
    column_of_patients,
    parse_sheet,
    read_text,
)
from acdc_score.formats.tables.volume_columns import Meaning, meaning_of, plain

_MOST_ML = 3000
_SUMMARY = re.compile(
    r"(mean|average|avg|median|sd|std|stdev|st\.? ?dev\.?|min(imum)?|max(imum)?|total|sum|n|count)\W*(sd)?",
    re.IGNORECASE,
)
_UNITS_ROW = re.compile(r"\W*((m?l|m?g|cm3|mm3|cc|%)\W*(m\W?2)?)?\W*")
_PERSONAL = re.compile("name|birth|dob")
_DERIVED: dict[str, tuple[Callable[..., float], tuple[str, ...]]] = {
    **{
        f"{side}_{name}": (formula, (f"{side}_edv", f"{side}_esv"))
        for side in ("lv", "rv")
        for name, formula in (("sv", stroke_volume_ml), ("ef", ejection_fraction))
    },
    "myo_mass": (mass_g, ("myo_edv",)),
}


class VolumeRow(NamedTuple):
    number: int
    patient: str
    values: dict[str, float]  # by measure, for every column; NaN where the cell is blank or bad
    faults: list[str]  # a sentence for each bad cell


class VolumeTable(NamedTuple):
    rows: list[VolumeRow]
    note: str  # on what each column was taken for


def read_volume_table(path: Path, known: Collection[str] = ()) -> VolumeTable:
    """`known` holds the reference's patients, if this is a run. Raises `SheetError`."""
    text = read_text(
        path, lambda sheet: any(map(_is_header, (line.split("\t") for line in sheet.splitlines()[:50])))
    )
    sheet = parse_sheet(text, path.name, _is_header)
    if sheet is None or not sheet.lines:
        raise SheetError(
            f"{path.name} needs a header with the patient and measures such as LVEDV (ml), LVEF or "
            "LVM, and rows below it."
        )
    lines, meanings = _meanings(sheet, path.name)
    column = _patient_column(sheet._replace(lines=lines), meanings, path.name, known)
    lines = [
        line
        for line in lines
        if not _SUMMARY.fullmatch(line(column)) and (line(column) or any(line(name) for name in meanings))
    ]
    shares = {
        name
        for name, meaning in meanings.items()
        if meaning.is_ejection_fraction and _are_shares(lines, name)
    }
    rows = []
    for line in lines:
        if not line(column):
            raise SheetError(f"{path.name}, line {line.number}: it has values, but no patient.")
        row = VolumeRow(line.number, line(column), {}, [])
        for name, meaning in meanings.items():
            try:
                row.values[meaning.measure] = _value(line(name), meaning, name in shares)
            except ValueError as error:
                row.values[meaning.measure] = math.nan
                row.faults.append(f"Row {line.number}, column {name}: {line(name)!r} {error}")
        _add_derived(row.values)
        rows.append(row)
    _require_contraction(rows, path.name)
    taken = (
        f"{name} is {meaning.measure}{' as a share of 1' if name in shares else ''}"
        for name, meaning in meanings.items()
    )
    unused = [name for name in sheet.columns if name not in meanings and name != column]
    patients = f"the patients are in the column {column or 'without a heading'}"
    note = f"In {path.name}, {', '.join([patients, *taken])}."
    return VolumeTable(rows, note + (f" Not used: {first_few(unused, 12)}." if unused else ""))


def _is_header(cells: Sequence[str]) -> bool:
    return (
        len(cells) > 1
        and any(map(meaning_of, cells))
        and not any(finite_number(cell) is not None for cell in cells)
    )


def _meanings(sheet: Sheet, file: str) -> tuple[list[SheetRow], dict[str, Meaning]]:
    """Also the rows, without one that has the units under the headings."""
    first, named = sheet.lines[0], list(filter(meaning_of, sheet.columns))
    has_units = any(first(name) for name in named) and all(
        _UNITS_ROW.fullmatch(plain(first(name))) for name in named
    )
    meanings = {name: found for name in named if (found := _meaning(name, first(name) if has_units else ""))}
    for name, meaning in meanings.items():
        if len(alike := [other for other in meanings if meanings[other].measure == meaning.measure]) > 1:
            raise SheetError(f"In {file}, both {name} and {alike[1]} would be {meaning.measure}. Keep one.")
    return sheet.lines[has_units:], meanings


def _meaning(heading: str, unit: str) -> Meaning | None:
    """`unit` stands under the heading, which may have it too."""
    alone = meaning_of(heading)
    is_repeated = alone and alone.unit and plain(unit).strip("()[]") in alone.units
    return alone if is_repeated else meaning_of(f"{heading} {unit}".strip())


def _patient_column(sheet: Sheet, measures: Collection[str], file: str, known: Collection[str]) -> str:
    """A person's name or birth date is never taken, as it would be saved with the results."""
    unnamed = [""] if any(line("") for line in sheet.lines) else []
    others = [name for name in (*sheet.columns, *unnamed) if name not in measures]
    called = list(filter(PATIENT_COLUMN.fullmatch, others))
    if "patient" in called or len(called) == 1:
        return "patient" if "patient" in called else called[0]
    if (
        known
        and (column := column_of_patients(sheet._replace(columns=called or others), file, known)) is not None
    ):
        return column
    others = [name for name in others if not _PERSONAL.search(name)]
    if by_patient := [name for name in called if name.startswith("pat")]:
        return by_patient[0]
    if len(others) == 1 or (unnamed and not called):
        return "" if unnamed else others[0]
    raise SheetError(f"In {file}, it is unclear which column names the patients. Call it patient.")


def _are_shares(lines: Sequence[SheetRow], column: str) -> bool:
    numbers = [number for line in lines if (number := finite_number(line(column))) is not None]
    return 2 * sum(abs(number) <= 1 for number in numbers) > len(numbers)


def _value(cell: str, meaning: Meaning, is_share: bool) -> float:
    """Raises ValueError with the cause."""
    if not cell or marks_no_value(cell) or cell in ("-", "–"):
        return math.nan
    text = plain(cell)
    bare = next((text.removesuffix(unit) for unit in meaning.units if text.endswith(unit)), text)
    if (number := finite_number(bare)) is None:
        raise ValueError("is no number")
    if not meaning.is_ejection_fraction:
        if number * meaning.scale > _MOST_ML or (number <= 0 and "_sv" not in meaning.measure):
            raise ValueError(f"fits no heart, in {meaning.units[0]}")
        return number * meaning.scale
    if bare == text and is_share != (abs(number) <= 1):
        raise ValueError(
            f"is unlike the other cells, which are {'shares of 1' if is_share else 'percentages'}"
        )
    if abs(number) > 100:
        raise ValueError("is no percentage")
    return number * 100 if is_share and bare == text else number


def _add_derived(values: dict[str, float]) -> None:
    for name, (formula, needs) in _DERIVED.items():
        # A ratio of two indexed volumes is the ratio of the volumes.
        for ending in ("", "_bsa") if formula is ejection_fraction else ("",):
            if all(need + ending in values for need in needs) and math.isnan(values.get(name, math.nan)):
                values[name] = formula(*(values[need + ending] for need in needs))


def _require_contraction(rows: Sequence[VolumeRow], file: str) -> None:
    for side in ("lv", "rv"):
        n_growing = sum(
            row.values.get(f"{side}_esv", 0) > row.values.get(f"{side}_edv", math.inf) for row in rows
        )
        if 2 * n_growing > len(rows):
            raise SheetError(
                f"In most rows of {file}, the {side.upper()}'s ESV is larger than its EDV. Check "
                "the headings."
            )
