"""The one reader of tables that people type or save from a spreadsheet.

Any usual separator, letter case and line ending is read. Empty rows and lines above the header are skipped.
"""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from acdc_score.core.keys import find_patients
from acdc_score.core.text import finite_number, first_few, folded
from acdc_score.errors import UsageError

MOST_BYTES = 1 << 26
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xlsb", ".xls", ".ods", ".numbers")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", *WORKBOOKS, *_OTHER_WORKBOOKS)
PATIENT_COLUMN = re.compile(
    r"e?id|mrn|pid|(patient|pat|subject|case|study)s?([ _.-]?(id|number|no|nr|code|#))?\.?"
)


def is_table(path: Path) -> bool:
    return path.name.lower().endswith(TABLE_ENDINGS) and not path.is_dir()


class SheetError(UsageError):
    """It names the file, and the line where there is one."""


class SheetRow(NamedTuple):
    number: int
    cells: dict[str, str]  # by column, untrimmed

    def __call__(self, column: str) -> str:
        return _tidied(self.cells.get(column, ""))


class Sheet(NamedTuple):
    columns: list[str]  # trimmed, in lower case
    lines: list[SheetRow]
    titles: Sequence[str] = ()  # the lines above the header

    def calling(self, column: str, others: re.Pattern[str], file: str) -> "Sheet":
        """With that column, if it lacks it and has one under another of its usual names."""
        found = [] if column in self.columns else list(filter(others.fullmatch, self.columns))
        if len(found) > 1:
            raise SheetError(
                f"In {file}, each of {first_few(found)} could be the {column}. Call one of them that."
            )
        renamed = dict.fromkeys(found, column)
        return Sheet(
            [renamed.get(name, name) for name in self.columns],
            [
                line._replace(cells={renamed.get(name, name): cell for name, cell in line.cells.items()})
                for line in self.lines
            ],
            self.titles,
        )


def read_text(path: Path, is_wanted: Callable[[str], object] = bool) -> str:
    """A workbook gives the one sheet that `is_wanted`, as text with tabs."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise SheetError(f"{path.name} is a kind of workbook that cannot be read. Save it as .xlsx or CSV.")
    return table_text(read_bytes(path), path.name, is_wanted)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return _within_limit(stream.read(MOST_BYTES + 1), path.name)
    except OSError as error:
        raise SheetError(f"{path.name} cannot be read: {error.strerror}.") from None


def _within_limit(data: bytes, file: str) -> bytes:
    if len(data) > MOST_BYTES:
        raise SheetError(f"{file} is larger than the limit of {MOST_BYTES >> 20} MiB.")
    return data


def table_text(data: bytes, file: str, is_wanted: Callable[[str], object] = bool) -> str:
    _within_limit(data, file)
    if not file.lower().endswith(WORKBOOKS):
        return as_text(data, file)
    from acdc_score.formats.tables.workbooks import sheets_as_text

    try:
        filled = {name: text for name, text in sheets_as_text(data, MOST_BYTES).items() if text.strip()}
    except ValueError as error:
        raise SheetError(f"{file} cannot be read: {error}.") from None
    wanted = [name for name, text in filled.items() if is_wanted(text)] or list(filled)[:1]
    if len(wanted) > 1:
        raise SheetError(f"{file} has the sheets {first_few(wanted)}, and each could be meant. Keep one.")
    return filled[wanted[0]] if wanted else ""


def as_text(data: bytes, file: str) -> str:
    """UTF-8, or what Excel saves on Windows: UTF-16 with its mark, or cp1252."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise SheetError(f"{file} is no text. Save it as CSV UTF-8.")
    return text


def parse_sheet(
    text: str, file: str, is_header: Callable[[Sequence[str]], bool], spaced: bool = True
) -> Sheet | None:
    """None if no line is a header."""
    lines = io.StringIO(text, newline="").readlines()
    filled = list(
        itertools.islice((at for at, line in enumerate(lines) if re.search(r"\w", line)), _MOST_TITLE_LINES)
    )
    # Spaces separate only where nothing else does: titles have them too.
    for separators in (_SEPARATORS, " ") if spaced else (_SEPARATORS,):
        headers = [_header_in(lines[at], separators, is_header) for at in filled]
        for at, header, next_header in zip(filled, headers, [*headers[1:], None], strict=False):
            if header and not next_header:
                separator, cells = header
                return _body(cells, _rows(lines[at + 1 :], separator, file, at + 1), file)._replace(
                    titles=lines[:at]
                )
    return None


def _possible_headers(text: str, is_header: Callable[[Sequence[str]], bool]) -> list[list[str]]:
    """Among the first lines, those with the most cells first: a title has fewer."""
    lines = itertools.islice(filter(str.strip, io.StringIO(text, newline="")), _MOST_TITLE_LINES)
    headers = [header[1] for line in lines if (header := _header_in(line, _SEPARATORS, is_header))]
    return sorted(headers, key=lambda cells: -sum(map(bool, cells)))[:3]


def _header_in(
    line: str, separators: str, is_header: Callable[[Sequence[str]], bool]
) -> tuple[str, list[str]] | None:
    line = line[: csv.field_size_limit()]
    readings = [(mark, _folded(next(_reader([line], mark, strict=False), []))) for mark in separators]
    return max(
        (reading for reading in readings if is_header(reading[1])),
        key=lambda reading: len(reading[1]),
        default=None,
    )


def _tidied(cell: str) -> str:
    """Cells that look the same are the same, whatever spaces they were pasted with."""
    return " ".join(_INVISIBLE.sub("", cell).split())


def _folded(cells: Sequence[str]) -> list[str]:
    return [folded(_tidied(cell)) for cell in cells]


def _reader(lines: Sequence[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(
    lines: Sequence[str], separator: str, file: str, lines_before: int
) -> Iterator[tuple[int, list[str]]]:
    reader = _reader(lines, separator, strict=True)
    start = lines_before + 1
    try:
        for cells in reader:
            yield start, cells
            start = lines_before + reader.line_num + 1
    except csv.Error as error:
        raise SheetError(
            f"{file}, line {start}: a quote is out of place or a cell too long ({error})."
        ) from None


def _body(header: list[str], rows: Iterator[tuple[int, list[str]]], file: str) -> Sheet:
    columns = [name for name in header if name]
    if len(set(columns)) < len(columns):
        repeated = next(name for at, name in enumerate(columns) if name in columns[:at])
        raise SheetError(f"{file} has the column {repeated!r} twice. Keep one.")
    lines = []
    for number, cells in rows:
        if not "".join(cells).strip() or _folded(cells) == header:
            continue
        if "".join(cells[len(header) :]).strip():
            raise SheetError(
                f"{file}, line {number}: it has {len(cells)} cells and the header {len(header)}. "
                "Decimal commas need quotes, or semicolons between the cells."
            )
        lines.append(SheetRow(number, dict(zip(header, cells, strict=False))))
    return Sheet(columns, lines)


class WordLine(NamedTuple):
    number: int
    text: str
    words: list[str]


def word_lines(text: str) -> list[WordLine]:
    """For a file without a header. Comments and empty lines are left out."""
    lines = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        kept = re.sub(r"(?i)\bpatient (?=[0-9])", "patient", re.sub(r"""(^["']?|\s)#.*""", "", line))
        if words := re.findall(r"""[^\s,;|"':=\[\](){}]+""", kept):
            lines.append(WordLine(number, kept.strip().strip(",;|\"'"), words))
    return lines


def n_titles(lines: Sequence[WordLine], names_patient: Callable[[WordLine], object]) -> int:
    """A misspelt patient has a digit in it, and must not pass for a title."""
    rows = (at for at, line in enumerate(lines) if names_patient(line) or re.search("[0-9]", line.words[0]))
    return next(rows, len(lines))


def patient_sheet(text: str, file: str, known: Collection[str]) -> tuple[Sheet, str]:
    """A table of patients, and the column that names them: `patient`, or else the one that names most."""
    if sheet := parse_sheet(text, file, lambda cells: "patient" in cells and sum(map(bool, cells)) > 1):
        return sheet, "patient"

    def could_be_header(cells: Sequence[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not any(
            finite_number(cell) is not None or find_patients(cell, known) for cell in cells
        )

    for header in _possible_headers(text, could_be_header):
        with suppress(SheetError):  # a title with fewer cells than the rows
            sheet = parse_sheet(text, file, header.__eq__)
        if sheet and (column := column_of_patients(sheet, file, known)):
            return sheet, column
    raise UsageError(
        f"{file} needs a header, a column that names the reference's patients, and at least one more. "
        "Call that column patient."
    )


def column_of_patients(sheet: Sheet, file: str, known: Collection[str]) -> str | None:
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
