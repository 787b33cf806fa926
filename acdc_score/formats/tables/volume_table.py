"""A table of volumes, as reporting software exports it: a row per patient, and a column per measure."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.findings import Note, Problem
from acdc_score.core.measures import ejection_fraction, mass_g, stroke_volume_ml
from acdc_score.core.patients import Patients
from acdc_score.core.text import finite_number, marks_no_value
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
_ON_CELLS = "Write a number, or leave the cell blank."
_PERSONAL = re.compile("name|birth|dob")
_DERIVED: dict[str, tuple[Callable[..., float], tuple[str, ...]]] = {
    "lv_sv": (stroke_volume_ml, ("lv_edv", "lv_esv")),
    "lv_ef": (ejection_fraction, ("lv_edv", "lv_esv")),
    "rv_sv": (stroke_volume_ml, ("rv_edv", "rv_esv")),
    "rv_ef": (ejection_fraction, ("rv_edv", "rv_esv")),
    "myo_mass": (mass_g, ("myo_edv",)),
}


class VolumeRow(NamedTuple):
    """One patient's row: its line number, the patient as typed, and the measures in ml, g or %."""

    number: int
    patient: str
    values: dict[str, float]  # by measure, for every column; NaN where the cell is blank or bad
    faults: list[Problem]  # one for each bad cell


class VolumeTable(NamedTuple):
    rows: list[VolumeRow]
    note: Note  # on what each column was taken for


def read_volume_table(path: Path, known: Patients | None = None) -> VolumeTable:
    """`known` holds the reference's patients, if this is a run. Raises `SheetError`."""
    sheet = parse_sheet(read_text(path, _has_header), path.name, _is_header)
    if sheet is None or not sheet.lines:
        raise SheetError(
            "{file} needs a header with the patient and measures such as LVEDV (ml), LVEF or LVM, "
            "and rows below it",
            file=path.name,
        )
    lines, meanings = _meanings(sheet, path.name)
    column = _patient_column(sheet._replace(lines=lines), meanings, path.name, known)
    lines = [line for line in lines if line(column) or any(line(name) for name in meanings)]
    lines = [line for line in lines if not _SUMMARY.fullmatch(line(column))]
    shares = {name for name in meanings if meanings[name].is_ejection_fraction and _are_shares(lines, name)}
    rows = []
    for line in lines:
        if not line(column):
            seen = "{file}, line {line}: it has values, but no patient"
            raise SheetError(seen, file=path.name, line=line.number)
        rows.append(_row(line, column, meanings, shares))
    _require_contraction(rows, path.name)
    uses = [f"the patients are in the column {column or 'without a heading'}"]
    for name, meaning in meanings.items():
        uses.append(f"{name} is {meaning.measure}{' as a share of 1' if name in shares else ''}")
    unused = [name for name in sheet.columns if name not in meanings and name != column]
    template = "In {file}, {uses}. Not used: {unused:few 12}." if unused else "In {file}, {uses}."
    return VolumeTable(rows, Note(template, file=path.name, uses=", ".join(uses), unused=unused))


def _row(line: SheetRow, patient_column: str, meanings: dict[str, Meaning], shares: set[str]) -> VolumeRow:
    """Reads the cells of one line. `shares` are the columns that give an EF as a share of 1."""
    row = VolumeRow(line.number, line(patient_column), {}, [])
    for column, meaning in meanings.items():
        try:
            row.values[meaning.measure] = _value(line(column), meaning, column in shares)
        except ValueError as error:
            row.values[meaning.measure] = math.nan
            seen = "Row {row}, column {column}: {cell!r} {fault}"
            facts = {"row": line.number, "column": column, "cell": line(column), "fault": str(error)}
            row.faults.append(Problem("unreadable-file", seen, _ON_CELLS, **facts))
    _add_derived(row.values)
    return row


def _has_header(sheet_text: str) -> bool:
    return any(_is_header(line.split("\t")) for line in sheet_text.splitlines()[:50])


def _is_header(cells: Sequence[str]) -> bool:
    has_measure = len(cells) > 1 and any(map(meaning_of, cells))
    return has_measure and all(finite_number(cell) is None for cell in cells)


def _meanings(sheet: Sheet, file: str) -> tuple[list[SheetRow], dict[str, Meaning]]:
    """The rows of values, and the meaning of each column of a measure.

    A first row that holds units is read as part of the headings.
    """
    first, named = sheet.lines[0], list(filter(meaning_of, sheet.columns))
    cells = [first(name) for name in named]
    has_units = any(cells) and all(_UNITS_ROW.fullmatch(plain(cell)) for cell in cells)
    meanings = {name: meant for name in named if (meant := _meaning(name, first(name) if has_units else ""))}
    for name, meaning in meanings.items():
        if len(alike := [other for other in meanings if meanings[other].measure == meaning.measure]) > 1:
            seen = "In {file}, both {first} and {second} would be {measure}"
            raise SheetError(
                seen, "Keep one.", file=file, first=name, second=alike[1], measure=meaning.measure
            )
    return sheet.lines[has_units:], meanings


def _meaning(heading: str, unit: str) -> Meaning | None:
    """The meaning of a heading with `unit` in the row under it. The heading may have that unit too."""
    alone = meaning_of(heading)
    is_repeated = alone and alone.unit and plain(unit).strip("()[]") in alone.units
    return alone if is_repeated else meaning_of(f"{heading} {unit}".strip())


def _patient_column(sheet: Sheet, measures: Collection[str], file: str, known: Patients | None) -> str:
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
    seen = "In {file}, it is unclear which column names the patients"
    raise SheetError(seen, "Call it patient.", file=file)


def _are_shares(lines: Sequence[SheetRow], column: str) -> bool:
    """Whether most numbers in a column of ejection fractions are shares of 1, and not percentages."""
    numbers = [number for line in lines if (number := finite_number(line(column))) is not None]
    return 2 * sum(abs(number) <= 1 for number in numbers) > len(numbers)


def _value(cell: str, meaning: Meaning, is_share: bool) -> float:
    """The number in a cell, in ml, g or %. NaN if it is blank. Raises ValueError with the cause."""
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
        others = "shares of 1" if is_share else "percentages"
        raise ValueError(f"is unlike the other cells, which are {others}")
    if abs(number) > 100:
        raise ValueError("is no percentage")
    return number * 100 if is_share and bare == text else number


def _add_derived(values: dict[str, float]) -> None:
    """Fills in the stroke volumes, ejection fractions and mass that follow from a row's volumes."""
    for name, (formula, needs) in _DERIVED.items():
        # A ratio of two indexed volumes is the ratio of the volumes.
        for ending in ("", "_bsa") if formula is ejection_fraction else ("",):
            if all(need + ending in values for need in needs) and math.isnan(values.get(name, math.nan)):
                values[name] = formula(*(values[need + ending] for need in needs))


def _require_contraction(rows: Sequence[VolumeRow], file: str) -> None:
    """Refuses a table whose columns of ED and ES look swapped."""
    for side in ("lv", "rv"):
        esv, edv = f"{side}_esv", f"{side}_edv"
        if 2 * sum(row.values.get(esv, 0) > row.values.get(edv, math.inf) for row in rows) > len(rows):
            seen = "In most rows of {file}, the {side}'s ESV is larger than its EDV"
            raise SheetError(seen, "Check the headings.", file=file, side=side.upper())
