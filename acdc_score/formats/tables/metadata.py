"""The file of --metadata."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.keys import find_patients, patient_key
from acdc_score.core.text import finite_number, first_few, folded, marks_no_value
from acdc_score.errors import UsageError
from acdc_score.formats.tables.sheets import SheetRow, patient_sheet, read_text

NO_LEVEL = "(none)"


class Metadata(NamedTuple):
    levels: dict[str, dict[str, str]]  # by column, then by patient
    unknown: list[str]  # patients that the reference does not have
    patient_column: str


def read_metadata(path: Path, known: Collection[str], needed: Mapping[str, str]) -> Metadata:
    """`needed` holds the name of each scored patient, by key."""
    sheet, key_column = patient_sheet(read_text(path), path.name, known)
    lines: dict[str, list[SheetRow]] = {}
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


def _levels(cells: Sequence[str]) -> list[str]:
    """Levels are text: 5.1 is not 5.10. Letter case, accents' encoding and a decimal comma do not count."""
    spellings: dict[str, str] = {}
    filled = ("" if marks_no_value(cell) else cell for cell in cells)
    texts = (cell if finite_number(cell) is None else cell.replace(",", ".") for cell in filled)
    return [
        spellings.setdefault(folded(text), unicodedata.normalize("NFC", text) or NO_LEVEL) for text in texts
    ]
