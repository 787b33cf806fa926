"""The one reader of tables that people type or save from a spreadsheet.

Any usual separator, letter case and line ending is read. Empty rows and lines above the header are skipped.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from acdc_score.core.findings import Problem
from acdc_score.core.patients import Patients
from acdc_score.core.text import finite_number, first_few, folded
from acdc_score.errors import UsageError

MOST_BYTES = 1 << 26
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_INVISIBLE = "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xlsb", ".xls", ".ods", ".numbers")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", *WORKBOOKS, *_OTHER_WORKBOOKS)
PATIENT_COLUMN = re.compile(
    r"e?id|mrn|pid|(patient|pat|subject|case|study)s?([ _.-]?(id|number|no|nr|code|#))?\.?"
)
_IsHeader = Callable[[Sequence[str]], bool]


def is_table(path: Path) -> bool:
    """Whether the path is named as a text table or a workbook, and is no folder."""
    return path.name.lower().endswith(TABLE_ENDINGS) and not path.is_dir()


class SheetError(UsageError):
    """A table cannot be read. The message names the file, and the line where there is one.

    It takes the templates and facts of a `Problem`. Without advice, it says only what was seen.
    """

    def __init__(self, seen: str, advice: str = "", /, **facts: Any) -> None:
        self.problem = Problem("unreadable-file", seen, advice, **facts)

    def __str__(self) -> str:
        return str(self.problem) if self.problem.advice else f"{self.problem.what_was_seen}."


class SheetRow(NamedTuple):
    """A row and its line number. Calling it with a column gives the tidied cell, or "" if it has none."""

    number: int
    cells: dict[str, str]  # by column, untrimmed

    def __call__(self, column: str) -> str:
        return _tidied(self.cells.get(column, ""))


class Sheet(NamedTuple):
    """A table that has been split into cells."""

    columns: list[str]  # trimmed, in lower case
    lines: list[SheetRow]
    titles: Sequence[str] = ()  # the lines above the header
    above: Mapping[str, Sequence[str]] = MappingProxyType(
        {}
    )  # by column: the cells over it, the nearest first
    name: str = ""  # in its workbook

    def calling(self, column: str, others: re.Pattern[str], file: str) -> "Sheet":
        """Renames the one column that matches `others` to `column`, unless the sheet has that already."""
        rivals = [] if column in self.columns else list(filter(others.fullmatch, self.columns))
        if len(rivals) > 1:
            seen = "In {file}, each of {rivals:few} could be the {column}"
            raise SheetError(seen, "Call one of them that.", file=file, rivals=rivals, column=column)
        renamed = dict.fromkeys(rivals, column)
        lines = [
            line._replace(cells={renamed.get(name, name): cell for name, cell in line.cells.items()})
            for line in self.lines
        ]
        return self._replace(columns=[renamed.get(name, name) for name in self.columns], lines=lines)


def read_text(path: Path, is_wanted: Callable[[str], object] = bool) -> str:
    """The text of a table on disk. See `table_text` for workbooks."""
    return read_named_text(path, is_wanted).text


def read_bytes(path: Path) -> bytes:
    """The bytes of a file. Raises `SheetError` if it cannot be read, or is past the limit for a table."""
    try:
        with path.open("rb") as stream:
            return _within_limit(stream.read(MOST_BYTES + 1), path.name)
    except OSError as error:
        raise SheetError("{file} cannot be read: {cause}", file=path.name, cause=error.strerror) from None


def _within_limit(data: bytes, file: str) -> bytes:
    if len(data) > MOST_BYTES:
        raise SheetError("{file} is larger than the limit of {mib} MiB", file=file, mib=MOST_BYTES >> 20)
    return data


def table_text(data: bytes, file: str, is_wanted: Callable[[str], object] = bool) -> str:
    """The text of a table, from the bytes of the file of that name.

    A workbook gives one sheet with tabs between the cells: the one whose text `is_wanted`, or else the first.
    """
    return _named_text(data, file, is_wanted).text


class NamedText(NamedTuple):
    """The text of a table, and the name of its sheet if it is one of a workbook."""

    text: str
    name: str = ""


def _named_text(data: bytes, file: str, is_wanted: Callable[[str], object]) -> NamedText:
    _within_limit(data, file)
    if not file.lower().endswith(WORKBOOKS):
        return NamedText(as_text(data, file))
    from acdc_score.formats.tables.workbooks import NO_SAVED_VALUE, sheets_as_text

    try:
        filled = {name: text for name, text in sheets_as_text(data, MOST_BYTES).items() if text.strip()}
    except ValueError as error:
        raise SheetError("{file} cannot be read: {cause}", file=file, cause=str(error)) from None
    wanted = [name for name, text in filled.items() if is_wanted(text)] or list(filled)[:1]
    if len(wanted) > 1:
        seen = "{file} has the sheets {sheets:few}, and each could be meant"
        raise SheetError(seen, "Keep one.", file=file, sheets=wanted)
    if wanted and (cell := re.search(f"{NO_SAVED_VALUE}([A-Z]+[0-9]+)", filled[wanted[0]])):
        seen = "In {file}, the formula in {cell} has no saved value"
        raise SheetError(seen, "Open the file in Excel, and save it.", file=file, cell=cell[1])
    return NamedText(filled[wanted[0]], wanted[0]) if wanted else NamedText("")


def as_text(data: bytes, file: str) -> str:
    """Decodes UTF-8, or what Excel saves on Windows: UTF-16 with its mark, or cp1252."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise SheetError("{file} is no text", "Save it as CSV UTF-8.", file=file)
    return text


def parse_sheet(text: str, file: str, is_header: _IsHeader, spaced: bool = True) -> Sheet | None:
    """Finds the header and the separator, and splits the rows below. None if no line is a header.

    `is_header` is given the cells of a line in lower case. If `spaced`, spaces may be the separator.
    """
    lines = io.StringIO(text, newline="").readlines()
    with_words = (at for at, line in enumerate(lines) if re.search(r"\w", line))
    filled = list(itertools.islice(with_words, _MOST_TITLE_LINES))
    # Spaces separate only where nothing else does: titles have them too.
    for separators in (_SEPARATORS, " ") if spaced else (_SEPARATORS,):
        headers = [_header_in(lines[at], separators, is_header) for at in filled]
        for at, header, next_header in zip(filled, headers, [*headers[1:], None], strict=False):
            if header and not next_header:
                separator, cells = header
                above = _cells_above(len(cells), [lines[row] for row in filled if row < at], separator)
                names = _told_apart(cells, above)
                body = _body(names, _rows(lines[at + 1 :], separator, file, at + 1), file)
                return body._replace(titles=lines[:at], above=dict(zip(names, above, strict=True)))
    return None


def _told_apart(header: Sequence[str], above: Sequence[Sequence[str]]) -> list[str]:
    """A heading that stands twice, as EDV under LV and under RV, takes in the cell above it."""
    counts = Counter(filter(None, header))
    names = [
        folded(f"{cells[0]} {name}".strip()) if counts[name] > 1 and cells else name
        for name, cells in zip(header, above, strict=True)
    ]
    return names if len(set(filter(None, names))) == counts.total() else list(header)


def _cells_above(n_columns: int, titles: Sequence[str], separator: str) -> list[list[str]]:
    """A merged cell is saved in its first column, so a cell also stands over the blanks to its right."""
    above: list[list[str]] = [[] for _ in range(n_columns)]
    for title in reversed(titles):
        cells = (
            [title]
            if separator == " "
            else next(_reader([title[: csv.field_size_limit()]], separator, strict=False), [])
        )
        text = ""
        for column, cell in zip(above, itertools.chain(cells, itertools.repeat("")), strict=False):
            column.append(text := _tidied(cell) or text)
    return above


def _possible_headers(text: str, is_header: _IsHeader) -> list[list[str]]:
    """Up to three of the first lines that could be the header, widest first: a title has fewer cells."""
    lines = itertools.islice(filter(str.strip, io.StringIO(text, newline="")), _MOST_TITLE_LINES)
    headers = [header[1] for line in lines if (header := _header_in(line, _SEPARATORS, is_header))]
    return sorted(headers, key=lambda cells: -sum(map(bool, cells)))[:3]


def _header_in(line: str, separators: str, is_header: _IsHeader) -> tuple[str, list[str]] | None:
    """The separator that makes the line a header with the most cells, and those cells."""
    line = line[: csv.field_size_limit()]
    readings = [(mark, _folded(next(_reader([line], mark, strict=False), []))) for mark in separators]
    headers = [(separator, cells) for separator, cells in readings if is_header(cells)]
    return max(headers, key=lambda header: len(header[1]), default=None)


def _tidied(cell: str) -> str:
    """Drops invisible characters and spare spaces, so that cells which look the same are the same."""
    return " ".join((cell if cell.isascii() else re.sub(_INVISIBLE, "", cell)).split())


def _folded(cells: Sequence[str]) -> list[str]:
    return [folded(_tidied(cell)) for cell in cells]


def _reader(lines: Sequence[str], separator: str, strict: bool) -> Any:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(
    lines: Sequence[str], separator: str, file: str, lines_before: int
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, with the number of the line on which it starts."""
    reader = _reader(lines, separator, strict=True)
    start = lines_before + 1
    try:
        for cells in reader:
            yield start, cells
            start = lines_before + reader.line_num + 1
    except csv.Error as error:
        seen = "{file}, line {line}: a quote is out of place or a cell too long ({cause})"
        raise SheetError(seen, file=file, line=start, cause=str(error)) from None


def _body(header: list[str], rows: Iterator[tuple[int, list[str]]], file: str) -> Sheet:
    columns = [name for name in header if name]
    if len(set(columns)) < len(columns):
        repeated = next(name for at, name in enumerate(columns) if name in columns[:at])
        raise SheetError("{file} has the column {column!r} twice", "Keep one.", file=file, column=repeated)
    lines = []
    for number, cells in rows:
        if not "".join(cells).strip() or _folded(cells) == header:
            continue
        if "".join(cells[len(header) :]).strip():
            seen = "{file}, line {line}: it has {n_cells} cells and the header {n_columns}"
            advice = "Decimal commas need quotes, or semicolons between the cells."
            raise SheetError(seen, advice, file=file, line=number, n_cells=len(cells), n_columns=len(header))
        lines.append(SheetRow(number, dict(zip(header, cells, strict=False))))
    return Sheet(columns, lines)


def patient_sheet(text: str, file: str, known: Patients) -> tuple[Sheet, str]:
    """A table of patients, and the column that names them: `patient`, or else the one that names most."""
    if sheet := parse_sheet(text, file, lambda cells: "patient" in cells and sum(map(bool, cells)) > 1):
        return sheet, "patient"

    def could_be_header(cells: Sequence[str]) -> bool:
        return sum(map(bool, cells)) > 1 and not any(
            finite_number(cell) is not None or known.find(cell) for cell in cells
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


def column_of_patients(sheet: Sheet, file: str, known: Patients) -> str | None:
    """The column that names the most patients, or None if none names any.

    Names count before bare numbers, which may be ages or the numbers of rows.
    """
    merits = {}
    for column in sheet.columns:
        cells = {line(column) for line in sheet.lines if known.find(line(column))}
        merits[column] = sum(not cell.isdigit() for cell in cells), len(cells)
    best = [column for column, merit in merits.items() if merit == max(merits.values()) and any(merit)]
    if len({tuple(line(column) for line in sheet.lines) for column in best}) > 1:
        raise UsageError(
            f"In {file}, each of {first_few(best)} could hold the patients. Call one of them patient."
        )
    return best[0] if best else None


def read_named_text(path: Path, is_wanted: Callable[[str], object] = bool) -> "NamedText":
    """The same, with the name of its sheet."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        seen = "{file} is a kind of workbook that cannot be read"
        raise SheetError(seen, "Save it as .xlsx or CSV.", file=path.name)
    return _named_text(read_bytes(path), path.name, is_wanted)
