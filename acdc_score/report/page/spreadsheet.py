"""An exhibit as lines that paste into a spreadsheet, with one number in each cell."""

import re
from typing import NamedTuple

from acdc_score.report.exhibits import Cell, Column, Exhibit
from acdc_score.report.wording import printable

_NUMBER = r"[+-]?[0-9]+(?:\.[0-9]+)?"
# Left whole, 1-2 would become a date and 30:20 a time. Each has the headings of its two numbers.
_PAIRS = {
    rf"({_NUMBER})(?:-| to )({_NUMBER})": ("low", "high"),
    rf"({_NUMBER}) ± ({_NUMBER})‡?": ("", "±"),
    r"([0-9]+):([0-9]+)": ("a", "b"),
}
_STARTS_A_FORMULA = re.compile(r'\s*[=+\-@"]')


class Pasted(NamedTuple):
    head: str  # the title, then the columns' headings
    sections: list[list[str]]  # a line per row


def pasted(exhibit: Exhibit) -> Pasted:
    """An exhibit as lines with tabs between the cells. A column of pairs or intervals becomes several."""
    columns = exhibit.columns
    sections = [[list(map(_parts, row, columns)) for row in section.rows] for section in exhibit.sections]
    rows = [row for section in sections for row in section]
    fields = [
        (at, part)
        for at in range(len(columns))
        for part in dict.fromkeys(part for row in rows for part in row[at]) or [""]
    ]
    headings = [" ".join(filter(None, (columns[at].group, columns[at].title, part))) for at, part in fields]
    has_sections = any(section.heading for section in exhibit.sections)
    has_failures = any(cell.failed for cell in exhibit.cells)
    headings += [*(["Section"] if has_sections else []), *(["Includes failures"] if has_failures else [])]
    lines: list[list[str]] = []
    for section, split_rows in zip(exhibit.sections, sections, strict=True):
        lines.append([])
        for row, parts in zip(section.rows, split_rows, strict=True):
            cells = [parts[at].get(part, "") for at, part in fields]
            if has_sections:
                cells.append(_as_text(section.heading))
            if has_failures:
                cells.append("yes" if any(cell.failed for cell in row) else "no")
            lines[-1].append("\t".join(cells))
    return Pasted(_as_text(exhibit.title) + "\n" + "\t".join(map(_as_text, headings)), lines)


def _parts(cell: Cell, column: Column) -> dict[str, str]:
    """Splits a cell into single values. The key of each is what it adds to the column's heading."""
    if column.is_name:
        return {"": _as_text(cell.text)}
    return _numbers(cell.text) | {f"95% CI {end}": text for end, text in _numbers(cell.interval).items()}


def _numbers(text: str) -> dict[str, str]:
    if text in ("", "-"):
        return {}
    for pattern, parts in _PAIRS.items():
        if pair := re.fullmatch(pattern, text):
            return dict(zip(parts, pair.groups(), strict=True))
    return {"": text if re.fullmatch(_NUMBER, text) else _as_text(text)}


def _as_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    plain = printable(text)
    return f"'{plain}" if _STARTS_A_FORMULA.match(plain) else plain
