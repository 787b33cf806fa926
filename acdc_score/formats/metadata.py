"""The file of --metadata."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.errors import UsageError
from acdc_score.formats.sheets import Line, Sheet, SheetError, parse_sheet, possible_headers, read_text
from acdc_score.model.cases import find_patients, patient_key
from acdc_score.model.text import finite_number, first_few, folded, marks_no_value

NO_LEVEL = "(none)"


class Metadata(NamedTuple):
    levels: dict[str, dict[str, str]]  # by column, then by patient
    unknown: list[str]  # patients that the reference does not have
    patient_column: str


def read_metadata(path: Path, known: Collection[str], needed: Mapping[str, str]) -> Metadata:
    """`needed` holds the name of each scored patient, by key."""
    text = read_text(path)
    sheet = parse_sheet(text, path.name, lambda cells: "patient" in cells and sum(map(bool, cells)) > 1)
    sheet, key_column = (sheet, "patient") if sheet else _sheet_by_values(text, path.name, known)
    lines: dict[str, list[Line]] = {}
    for line in sheet.lines:
        for key in find_patients(line(key_column), known) or [patient_key(line(key_column))]:
            lines.setdefault(key, []).append(line)
    unknown = [
        found[0](key_column) or f"none on line {found[0].number}"
        for key, found in lines.items()
        if key not in known
    ]
    repeated = [
        f"{found[0](key_column)} (lines {first_few(line.number for line in found)})"
        for key, found in lines.items()
        if len(found) > 1 and key in known
    ]
    missing = [name for key, name in needed.items() if key not in lines]
    if repeated or missing:
        faults = {"repeats": repeated, "lacks": missing, "has the unknown": unknown}
        seen = "; it ".join(f"{verb} {first_few(names, 10)}" for verb, names in faults.items() if names)
        raise UsageError(f"{path.name} needs one row for each scored patient. It {seen}.")
    columns = [column for column in sheet.columns if column != key_column]
    levels = {column: _levels([lines[key][0](column) for key in needed]) for column in columns}
    by_patient = {column: dict(zip(needed, cells, strict=True)) for column, cells in levels.items()}
    return Metadata(by_patient, unknown, key_column)


def _sheet_by_values(text: str, file: str, known: Collection[str]) -> tuple[Sheet, str]:
    """For a table without the column patient: the column that names the most patients stands for it."""

    def could_be_header(cells: Sequence[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not any(
            finite_number(cell) is not None or find_patients(cell, known) for cell in cells
        )

    for header in possible_headers(text, could_be_header):
        try:
            sheet = parse_sheet(text, file, header.__eq__)
        except SheetError:
            continue  # a title with fewer cells than the rows
        if sheet and (column := _column_of_patients(sheet, file, known)):
            return sheet, column
    raise UsageError(
        f"{file} needs a header, a column that names the reference's patients, and at least one more. "
        "Call that column patient."
    )


def _column_of_patients(sheet: Sheet, file: str, known: Collection[str]) -> str | None:
    """Names beat bare numbers, which may be ages or the numbers of rows."""
    merits = {}
    for column in sheet.columns:
        cells = {line(column) for line in sheet.lines if find_patients(line(column), known)}
        merits[column] = sum(not cell.isdigit() for cell in cells), len(cells)
    best = [column for column, merit in merits.items() if merit == max(merits.values()) and any(merit)]
    if len({tuple(line(column) for line in sheet.lines) for column in best}) > 1:
        raise UsageError(
            f"In {file}, each of {first_few(best)} could hold the patients. Call one of them patient."
        )
    return best[0] if best else None


def _levels(cells: Sequence[str]) -> list[str]:
    """Levels are text: 5.1 is not 5.10. Letter case, accents' encoding and a decimal comma do not count."""
    spellings: dict[str, str] = {}
    filled = ("" if marks_no_value(cell) else cell for cell in cells)
    texts = (cell if finite_number(cell) is None else cell.replace(",", ".") for cell in filled)
    return [
        spellings.setdefault(folded(text), unicodedata.normalize("NFC", text) or NO_LEVEL) for text in texts
    ]
