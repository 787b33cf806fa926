"""A table of volumes, as reporting software exports it: a row per patient, and a column per measure."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.findings import Note, Problem
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.labels import squeezed
from acdc_score.core.measures import MEASURES, ejection_fraction, mass_g, stroke_volume_ml
from acdc_score.core.patients import Patients, subject_key
from acdc_score.core.text import count_of, finite_number, folded
from acdc_score.formats.tables import sheets
from acdc_score.formats.tables.bodies import bodies_in
from acdc_score.formats.tables.sheets import Sheet, SheetError, SheetRow, column_of_patients
from acdc_score.formats.tables.volume_cells import are_shares, values_of
from acdc_score.formats.tables.volume_columns import Meaning, meaning_of
from acdc_score.formats.tables.volume_hints import has_row_of_units, is_hint, meanings_in, with_footnotes

_SUMMARY = re.compile(
    r"(mean|average|avg|median|sd|std|stdev|st\.? ?dev\.?|min(imum)?|max(imum)?|total|sum|n|count)\W*(sd)?",
    re.IGNORECASE,
)
_MOST_SPREAD = 200  # between the volumes and the mass of one heart
_ON_CELLS = "Write a plain number in the unit of its heading, or leave the cell blank."
_FOOTNOTE = re.compile(r"""["']?([*†‡#(].*|[^,;\t|]*[=:] .*|([^\s,;|]+ +){2}[^\s,;|].*)""")
_MODEL = re.compile("(ai|segmentation)?(model|software|algorithm)(name|version)?|version")
_VISIT = re.compile(
    "(visit|(re)?scan|session|ses|exam|study|acquisition|repeat|rep|replicate|time(point)?|instance|occasion)(id|no|nr|number|date)?|date"
)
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
    surface_m2: float | None = None

    @property
    def is_larger_at_es(self) -> bool:
        return self.values.get("lv_esv", 0) > self.values.get("lv_edv", math.inf)


class VolumeTable(NamedTuple):
    rows: list[VolumeRow]
    note: Note  # on what each column was taken for
    models: Sequence[str] = ()  # that its columns of software and version name
    n_visits: int = 1  # the most rows of one patient


def read_volume_table(path: Path, known: Patients | None = None, visit: int | None = None) -> VolumeTable:
    """`known` holds the reference's patients, if this is a run. Raises `SheetError`.

    In a table with a row per scan, `visit` takes each patient's first row, or second, counted from 0.
    """
    text, sheet_name = sheets.read_named_text(path, _has_header)
    text, footnotes = _without_footnotes(text)
    sheet = sheets.parse_sheet(text, path.name, _is_header)
    if sheet is None or not sheet.lines:
        seen = (
            "{file} needs a header with the patient and measures such as LVEDV (ml), LVEF or LVM, "
            "and rows below it"
        )
        raise SheetError(seen, file=path.name)
    meanings = meanings_in(with_footnotes(sheet._replace(name=sheet_name), footnotes, path.name), path.name)
    _require_clear(meanings, path.name)
    lines = sheet.lines[has_row_of_units(sheet) :]
    column = _patient_column(sheet._replace(lines=lines), meanings, path.name, known)
    lines = [line for line in lines if line(column) or any(line(name) for name in meanings)]
    lines = [line for line in lines if not _SUMMARY.fullmatch(line(column))]
    for line in (line for line in lines if not line(column)):
        raise SheetError(
            "{file}, line {line}: it has values, but no patient", file=path.name, line=line.number
        )

    values = {name: values_of([line(name) for line in lines], meaning) for name, meaning in meanings.items()}
    rows = [
        _row(line, column, meanings, {name: values[name][at] for name in values})
        for at, line in enumerate(lines)
    ]
    _require_contraction(rows, path.name)
    bodies = bodies_in(sheet.columns, lines, path.name, sheet.lines[0] if has_row_of_units(sheet) else None)
    rows = [row._replace(surface_m2=bodies.surfaces_m2.get(row.number)) for row in rows]
    of_model = [name for name in sheet.columns if _MODEL.fullmatch(squeezed(name))]
    models = filter(None, unique(" ".join(line(name) for name in of_model if line(name)) for line in lines))
    further, sheet = {**bodies.columns, **dict.fromkeys(of_model, "model")}, sheet._replace(lines=lines)
    by_patient = group_by(rows, lambda row: subject_key(row.patient)).values()
    if visit is not None:
        further |= dict.fromkeys(_visit_columns(sheet, column, path.name), "visit")
        rows = [of_patient[visit] for of_patient in by_patient if len(of_patient) > visit]
    note = _note(sheet, column, meanings, further, len(footnotes), path.name)
    return VolumeTable(rows, note, list(models), max(map(len, by_patient), default=1))


def _visit_columns(sheet: Sheet, patients: str, file: str) -> list[str]:
    """Those that tell a patient's scans apart. Without them, a repeated row would pass for a scan."""
    columns = [name for name in sheet.columns if name != patients and _VISIT.fullmatch(squeezed(name))]
    if not columns:
        raise SheetError(
            "{file} has no column that tells a patient's scans apart", "Add one called visit.", file=file
        )
    scans = group_by(
        sheet.lines, lambda line: (subject_key(line(patients)), *(folded(line(name)) for name in columns))
    )
    for first, second, *_ in (lines for lines in scans.values() if lines[1:]):
        seen = "In {file}, the lines {first} and {second} have the same patient and {column}"
        raise SheetError(
            seen,
            "Keep one row per scan.",
            file=file,
            first=first.number,
            second=second.number,
            column=columns[0],
        )
    return columns


def _note(
    sheet: Sheet,
    patients: str,
    meanings: dict[str, Meaning],
    further: dict[str, str],
    n_footnotes: int,
    file: str,
) -> Note:
    """A column that is no measure of ours counts only if one follows from it, or if it is in `further`."""
    present = {meaning.measure for meaning in meanings.values()}
    derived = (needs for name, (_, needs) in _DERIVED.items() if name not in present)
    needed = {
        need + ending
        for needs in derived
        for ending in ("", "_bsa")
        if {each + ending for each in needs} <= present
        for need in needs
    }
    used = {name: meaning for name, meaning in meanings.items() if meaning.measure in {*MEASURES, *needed}}
    uses = [f"the patients are in the column {patients or 'without a heading'}"]
    for name, meaning in used.items():
        numbers = [number for line in sheet.lines if (number := finite_number(line(name)))]
        uses.append(
            f"{name} is "
            f"{meaning.measure}{' as a share of 1' * (meaning.is_ejection_fraction and are_shares(numbers))}"
        )
    uses += [f"{name} is the {meaning}" for name, meaning in further.items()]
    unused = [name for name in sheet.columns if name not in (*used, *further, patients)]
    unused = [name for name in unused if not is_hint([line(name) for line in sheet.lines])]
    unused += [f"{count_of(n_footnotes, 'line')} under the table"] if n_footnotes else []
    template = "In {file}, {uses}. Not used: {unused:few 12}." if unused else "In {file}, {uses}."
    return Note(template, file=file, uses=", ".join(uses), unused=unused)


def _without_footnotes(text: str) -> tuple[str, list[str]]:
    """Also the footnotes: last lines that start as a sentence does, and have no number for a cell."""
    lines, footnotes = text.splitlines(keepends=True), []
    while lines:
        cells = [cell.strip('" ') for cell in re.split(r"[,;\t|]", lines[-1].strip(",;\t| \r\n"))]
        is_row = len(cells) > 1 and any(finite_number(cell) is not None for cell in cells[1:])
        is_row |= (
            len(cells) == 1 and finite_number(cells[0].rpartition(" ")[2]) is not None and "=" not in cells[0]
        )
        if any(cells) and (is_row or not _FOOTNOTE.fullmatch(cells[0])):
            break
        footnotes += [" ".join(cells)] * any(cells)
        lines.pop()
    return "".join(lines), footnotes


def _row(
    line: SheetRow, patients: str, meanings: dict[str, Meaning], cells: dict[str, float | str]
) -> VolumeRow:
    """`cells` holds the value of each column, or what is wrong with it."""
    numbers = {meanings[name].measure: value for name, value in cells.items() if not isinstance(value, str)}
    row = VolumeRow(line.number, line(patients), {}, [])
    largest = max(
        (number for name, number in numbers.items() if name[-3:] != "_ef" and number > 0), default=0
    )
    for name, value in cells.items():
        measure = meanings[name].measure
        # -99 and 0 stand for a blank, unless the row's own volumes show that this heart ejects nothing.
        edv, esv = (numbers.get(f"{measure[:2]}_{phase}v", math.nan) for phase in ("ed", "es"))
        value = "fits no heart" if not isinstance(value, str) and value <= 0 and not esv >= edv else value
        if (
            measure[-3:] not in ("_ef", "_sv")
            and not isinstance(value, str)
            and value < largest / _MOST_SPREAD
        ):
            value = "fits no heart that has the row's other values"
        elif measure in ("lv_edv", "lv_esv", "rv_edv", "rv_esv") and edv == esv:
            value = "is both the EDV and the ESV"
        row.values[measure] = math.nan if isinstance(value, str) else value
        if isinstance(value, str):
            facts = {"row": line.number, "column": name, "cell": line(name), "fault": value}
            row.faults.append(
                Problem("unreadable-file", "Row {row}, column {column}: {cell!r} {fault}", _ON_CELLS, **facts)
            )
    _add_derived(row.values)
    return row


def _require_clear(meanings: dict[str, Meaning], file: str) -> None:
    for measure, (first, *others) in group_by(meanings, lambda name: meanings[name].measure).items():
        if others:
            seen = "In {file}, both {first} and {second} would be {measure}"
            raise SheetError(seen, "Keep one.", file=file, first=first, second=others[0], measure=measure)
    # Beside each other, the two are told from blood pressures by which is larger.
    bare = [
        name for name in meanings if squeezed(name) in ("systole", "diastole") and not meanings[name].unit
    ]
    if len(bare) == 1:
        seen = "In {file}, the column {column} could be a volume or a blood pressure"
        raise SheetError(seen, "Give its heading a unit, such as (ml) or (mmHg).", file=file, column=bare[0])


def _has_header(sheet_text: str) -> bool:
    return any(_is_header(line.split("\t")) for line in sheet_text.splitlines()[:50])


def _is_header(cells: Sequence[str]) -> bool:
    has_measure = len(cells) > 1 and any(map(meaning_of, cells))
    return has_measure and all(finite_number(cell) is None for cell in cells)


def _patient_column(sheet: Sheet, measures: Collection[str], file: str, known: Patients | None) -> str:
    """Bare numbers may count the rows, so they yield to a column that names the patients in full."""
    column = _column_by_heading(sheet, measures, file, known)
    numbers = [cell for line in sheet.lines if (cell := line(column)) and not _SUMMARY.fullmatch(cell)]
    if not all(map(str.isdigit, numbers)):
        return column
    counts_rows = numbers in ([str(first + at) for at in range(len(numbers))] for first in (0, 1))
    for other in (name for name in sheet.columns if name not in measures):
        cells = [line(other) for line in sheet.lines if line(column).isdigit()]
        if known:
            names_them = 2 * sum(bool(known.find(cell)) for cell in cells if not cell.isdigit()) > len(cells)
        else:
            form = r"(?i)[a-z][\w-]*[0-9]\w*" if counts_rows else r"(?i)patient[_ -]?[0-9]+"
            names_them = not re.search("birth|dob", other) and all(re.fullmatch(form, cell) for cell in cells)
        if names_them and len(set(cells)) == len(cells):
            return other
    return column


def _column_by_heading(sheet: Sheet, measures: Collection[str], file: str, known: Patients | None) -> str:
    """A person's name or birth date is never taken, as it would be saved with the results."""
    unnamed = [""] if any(line("") for line in sheet.lines) else []
    others = [name for name in (*sheet.columns, *unnamed) if name not in measures]
    called = list(filter(sheets.PATIENT_COLUMN.fullmatch, others))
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
