"""The file of --patients: a table with the column patient, or any list that names them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from acdc_score.core.keys import Scan
from acdc_score.core.patients import Patients
from acdc_score.core.text import first_few, folded
from acdc_score.errors import UsageError
from acdc_score.formats.tables.sheets import parse_sheet, read_text
from acdc_score.formats.tables.word_lists import WordLine, n_titles, word_lines

_PATIENT_COLUMNS = re.compile(r"x|id|(patient|subject|case)s?([ _.]?(id|number|no|nr))?")


def read_patient_list(path: Path, known: Patients) -> set[Scan]:
    """The scans that it lists. A case's name or the path of its file stands for its patient."""
    text, reader = read_text(path), _ListReader(path.name, known)
    sheet = parse_sheet(text, path.name, lambda cells: "patient" in cells)
    if sheet and any(reader.is_known(line("patient")) for line in sheet.lines):
        for title in word_lines("".join(sheet.titles)):
            if reader.named_on(title):
                raise reader.unclear(title, "it names a patient above the header")
        listed = [(line.number, line("patient")) for line in sheet.lines]
    else:
        listed = list(reader.listed(word_lines(text)))
    if unknown := [f"{name!r} (line {number})" for number, name in listed if not reader.is_known(name)]:
        raise UsageError(
            f"{path.name} lists patients that the reference does not have: {first_few(unknown, 10)}."
        )
    if not listed:
        raise UsageError(f"{path.name} lists none of the reference's patients. Write one per line.")
    return {scan for _, name in listed for scan in known.find(name)}


def _shape_of(word: str) -> str:
    return re.sub("[0-9]+", "0", folded(word))


class _ListReader:
    """A bare number stands for a patient only in a file that names none: else it may be a row or a fold."""

    def __init__(self, file: str, known: Patients) -> None:
        self._file, self._known = file, known

    def is_known(self, name: str) -> bool:
        return bool(self._known.find(name))

    def unclear(self, line: WordLine, cause: str = "it is unclear which words are patients") -> UsageError:
        return UsageError(f"{self._file}, line {line.number}: {cause}. Write one patient per line.")

    def named_on(self, line: WordLine) -> list[str]:
        """The patients that it names by more than a number."""
        if not line.text.isdigit() and self.is_known(line.text) and not re.search(r"[,;|\t]", line.text):
            return (
                [line.text] if len(line.words) == 1 or not self.is_known(line.words[0]) else self._words(line)
            )
        return self._words(line)

    def _words(self, line: WordLine) -> list[str]:
        return [word for word in line.words if not word.isdigit() and self.is_known(word)]

    def listed(self, lines: Sequence[WordLine]) -> Iterator[tuple[int, str]]:
        """Each line's number with what should be a patient on it."""
        if lines and lines[0].words == ["0"] and not self.is_known("0"):  # pandas' name for an unnamed column
            lines = [lines[0]._replace(words=["x"]), *lines[1:]]
        first = n_titles(lines, self.named_on)
        titles, rows = lines[:first], lines[first:]
        if any(map(self.named_on, rows)):
            return ((line.number, name) for line in rows for name in self._by_name(line))
        for title in titles:
            if any(map(self.is_known, re.findall("[0-9]+", re.sub("^[^:=]*", "", title.text)))):
                raise self.unclear(title, "it is unclear whether its number is a patient")
        return self._by_number(rows, titles[-1].words if titles else [])

    def _by_name(self, line: WordLine) -> list[str]:
        named = self.named_on(line)
        if not named:
            if len(line.words) == 1:
                return line.words
            return [next((word for word in line.words if not word.isdigit()), line.text)]
        if named == [line.text]:
            return named
        misspelt = [
            word for word in line.words if word not in named and _shape_of(word) == _shape_of(named[0])
        ]
        between = line.words[line.words.index(named[0]) : line.words.index(named[-1])]
        is_prose = any(word not in (*named, *misspelt) and not word.isdigit() for word in between)
        if is_prose and len({self._known.find(name)[0].subject for name in named}) > 1:
            raise self.unclear(line)
        return named + misspelt

    def _by_number(self, rows: Sequence[WordLine], header: Sequence[str]) -> Iterator[tuple[int, str]]:
        columns = [at for at, name in enumerate(header) if _PATIENT_COLUMNS.fullmatch(folded(name))]
        for line in rows:
            numbers = [word for word in line.words if word.isdigit()]
            # R and pandas give their column of row numbers no name.
            n_unnamed = len(line.words) - len(header)
            if (
                len(columns) == 1
                and n_unnamed in (0, 1)
                and (len(rows) > 1 or len(header) > 1 or header == ["x"])
            ):
                yield line.number, line.words[n_unnamed + columns[0]]
            elif len(numbers) < 2:
                yield line.number, line.words[0]
            elif len(rows) == 1 and numbers == line.words and (len(header) < 2 or n_unnamed):
                yield from ((line.number, number) for number in numbers)
            else:
                raise self.unclear(line, "it is unclear which of its numbers is the patient")
