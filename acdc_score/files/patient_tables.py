"""The files of --patients and --metadata."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.errors import UsageError
from acdc_score.files.sheets import Line, parse_list, parse_sheet, read_text
from acdc_score.model.cases import find_patient
from acdc_score.model.text import finite_number, some

NO_LEVEL = "(none)"


def read_patient_list(path: Path, known: Collection[str]) -> set[str]:
    """Keys of patients. A case's name, with or without its folder and extension, stands for its patient."""
    text = read_text(path)
    sheet = parse_sheet(text, path.name, lambda cells: "patient" in cells)
    if sheet and any(find_patient(line("patient"), known) in known for line in sheet.lines):
        listed = [(line.number, line("patient")) for line in sheet.lines]
    else:
        listed = _listed_without_header(text, path.name, known)
    unknown = [
        f"{name!r} (line {number})" for number, name in listed if find_patient(name, known) not in known
    ]
    if unknown:
        raise UsageError(f"{path.name} lists patients that the reference does not have: {some(unknown, 10)}.")
    if not listed:
        raise UsageError(f"{path.name} lists none of the reference's patients. Write one per line.")
    return {find_patient(name, known) for _, name in listed}


def _listed_without_header(text: str, file: str, known: Collection[str]) -> list[tuple[int, str]]:
    def is_known(name: str) -> bool:
        return find_patient(name, known) in known

    listed = []
    for number, words in parse_list(text, is_known):
        if is_known(" ".join(words)):
            listed.append((number, " ".join(words)))
        elif all(map(is_known, words)):
            listed += [(number, word) for word in words]
        elif any(is_known(word) and not word.isdigit() for word in words[1:]):
            raise UsageError(
                f"{file}, line {number}: it is unclear which words are patients. Write one per line."
            )
        else:
            listed.append((number, words[0]))
    return listed


class Metadata(NamedTuple):
    levels: dict[str, dict[str, str]]  # by column, then by patient
    unknown: list[str]  # patients that the reference does not have


def read_metadata(path: Path, known: Collection[str], needed: Mapping[str, str]) -> Metadata:
    """`needed` holds the name of each scored patient, by key."""
    sheet = parse_sheet(
        read_text(path), path.name, lambda cells: "patient" in cells and sum(map(bool, cells)) > 1
    )
    if sheet is None:
        raise UsageError(f"{path.name} needs a header with the column patient and at least one more.")
    lines: dict[str, list[Line]] = {}
    for line in sheet.lines:
        lines.setdefault(find_patient(line("patient"), known), []).append(line)
    unknown = [
        own[0]("patient") or f"none on line {own[0].number}" for key, own in lines.items() if key not in known
    ]
    repeated = [
        f"{own[0]('patient')} (lines {some(line.number for line in own)})"
        for key, own in lines.items()
        if len(own) > 1 and key in known
    ]
    missing = [name for key, name in needed.items() if key not in lines]
    if repeated or missing:
        faults = {"repeats": repeated, "lacks": missing, "has the unknown": unknown}
        seen = "; it ".join(f"{verb} {some(names, 10)}" for verb, names in faults.items() if names)
        raise UsageError(f"{path.name} needs one row for each scored patient. It {seen}.")
    columns = [column for column in sheet.columns if column != "patient"]
    levels = {column: _levels([lines[key][0](column) for key in needed]) for column in columns}
    return Metadata({column: dict(zip(needed, own, strict=True)) for column, own in levels.items()}, unknown)


def _levels(cells: Sequence[str]) -> list[str]:
    """Cells that differ only in letter case or in how they spell a number are one level."""
    spellings: dict[object, str] = {}
    levels = []
    for cell in cells:
        number = finite_number(cell)
        key, spelling = (cell.casefold(), cell) if number is None else (number, cell.replace(",", "."))
        levels.append(spellings.setdefault(key, spelling or NO_LEVEL))
    return levels
