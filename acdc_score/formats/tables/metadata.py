"""The file of --metadata."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.keys import NO_LEVEL, Scan
from acdc_score.core.patients import Patients, subject_key
from acdc_score.core.text import finite_number, first_few, folded, marks_no_value
from acdc_score.errors import UsageError
from acdc_score.formats.tables.bodies import bodies_in
from acdc_score.formats.tables.sheets import SheetRow, patient_sheet, read_text


class Metadata(NamedTuple):
    levels: dict[str, dict[Scan, str]]  # by column
    unknown: list[str]  # patients that the reference does not have
    patient_column: str
    surfaces_m2: dict[Scan, float]
    of_body: Mapping[str, str]  # the columns that give those, and what each is


def read_metadata(
    path: Path, known: Patients, needed: Collection[Scan], reads_bodies: bool = True
) -> Metadata:
    """Each column's level for the `needed` patients. Raises `UsageError` unless each has one row."""
    sheet, patient_column = patient_sheet(read_text(path), path.name, known)
    lines: dict[Scan, list[SheetRow]] = {}
    for line in sheet.lines:
        for scan in known.find(line(patient_column)) or [Scan(subject_key(line(patient_column)))]:
            lines.setdefault(scan, []).append(line)
    unknown, repeated = [], []
    for scan, (first, *others) in lines.items():
        if scan not in known:
            unknown.append(first(patient_column) or f"none on line {first.number}")
        elif others:
            repeated.append(
                f"{first(patient_column)} (lines {first_few(line.number for line in lines[scan])})"
            )
    missing = [str(known[scan]) for scan in needed if scan not in lines]
    if repeated or missing:
        faults = {"repeats": repeated, "lacks": missing, "has the unknown": unknown}
        seen = "; it ".join(f"{verb} {first_few(names, 10)}" for verb, names in faults.items() if names)
        raise UsageError(f"{path.name} needs one row for each scored patient. It {seen}.")
    levels = {
        column: dict(zip(needed, _levels([lines[scan][0](column) for scan in needed]), strict=True))
        for column in sheet.columns
        if column != patient_column
    }
    bodies = bodies_in(sheet.columns if reads_bodies else (), [lines[scan][0] for scan in needed], path.name)
    surfaces_m2 = {scan: area for scan in needed if (area := bodies.surfaces_m2.get(lines[scan][0].number))}
    return Metadata(levels, unknown, patient_column, surfaces_m2, bodies.columns)


def _levels(cells: Sequence[str]) -> list[str]:
    """Levels are text: 5.1 is not 5.10. Letter case, accents' encoding and a decimal comma do not count."""
    spellings: dict[str, str] = {}
    filled = ("" if marks_no_value(cell) else cell for cell in cells)
    texts = (cell if finite_number(cell) is None else cell.replace(",", ".") for cell in filled)
    return [
        spellings.setdefault(folded(text), unicodedata.normalize("NFC", text) or NO_LEVEL) for text in texts
    ]
