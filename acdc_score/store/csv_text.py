"""Tables as CSV and back, exactly. Text that a spreadsheet would take for a formula gets a leading `'`."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from acdc_score.core.table import Table, in_blocks
from acdc_score.core.text import encodable
from acdc_score.formats.tables.sheets import SheetError, parse_sheet

_GUARDED = re.compile(r"\s*[=+\-@]|['\t\r ]")
_QUOTED = re.compile(r'[",;\t\r\n]')


class CsvFile:
    """A table as a CSV file in UTF-8, part by part. Once it is gone through, it knows its rows and digest."""

    def __init__(self, table: Table[Any]) -> None:
        self._table, self.n_rows, self.sha256 = table, 0, hashlib.sha256()

    def __iter__(self) -> Iterator[bytes]:
        writers = [_WRITERS.get(kind, _WRITERS["text"]) for kind in self._table.types.values()]
        yield self._part([map(_text_cell, self._table.columns)])
        for block in in_blocks(self._table.rows):
            self.n_rows += len(block)
            columns = (write(column) for write, column in zip(writers, zip(*block, strict=True), strict=True))
            yield self._part(zip(*columns, strict=True))

    def _part(self, rows: Iterable[Iterable[str]]) -> bytes:
        part = ("\n".join(map(",".join, rows)) + "\n").encode()
        self.sha256.update(part)
        return part


def csv_bytes(table: Table[Any]) -> bytes:
    """The whole of its `CsvFile`."""
    return b"".join(CsvFile(table))


@lru_cache(maxsize=4096)
def _text_cell(text: str) -> str:
    text = encodable("'" + text if _GUARDED.match(text) else text)
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def _number_cells(numbers: Sequence[float]) -> list[str]:
    """As `repr` writes them, but -0 as 0 and NaN as nothing.

    JSON has the same digits in a fifth of the time.
    """
    values = np.array(numbers, np.float64) + 0.0
    cells, sizes = msgspec.json.encode(values.tolist()).decode()[1:-1].split(","), np.abs(values)
    has_no_exponent = (sizes == 0) | ((sizes >= 1e-4) & (sizes < 1e15))
    for at in np.flatnonzero(~has_no_exponent).tolist():
        cells[at] = "" if math.isnan(values[at]) else repr(values.item(at))
    return cells


_WRITERS: dict[str, Callable[[Sequence[Any]], Iterable[str]]] = {
    "text": lambda texts: map(_text_cell, texts),
    "flag": lambda flags: ["true" if flag else "false" for flag in flags],
    "count": lambda counts: ["" if count is None else str(count) for count in counts],
    "number": _number_cells,
}
_READERS: dict[str, Callable[[str], Any]] = {
    "text": lambda cell: cell.removeprefix("'"),
    "flag": lambda cell: cell.strip().lower() == "true",
    "count": lambda cell: int(float(cell.replace(",", "."))) if cell.strip() else None,
    "number": lambda cell: float(cell.replace(",", ".")) if cell.strip() else math.nan,
}


def parse_csv(text: str, file: str, types: Mapping[str, str]) -> Table[Any]:
    """The named columns, wherever they stand. A type that a later release adds is read as text."""
    sheet = parse_sheet(text, file, lambda cells: set(types) <= set(cells))
    if sheet is None:
        raise SheetError("{file} has no header with the columns {names}", file=file, names=", ".join(types))
    readers = [(name, _READERS.get(kind, _READERS["text"])) for name, kind in types.items()]
    rows = []
    for line in sheet.lines:
        try:
            rows.append(tuple([read(line.cells.get(name, "")) for name, read in readers]))
        except (ValueError, OverflowError) as error:
            seen = "{file}, line {line}: a cell should hold a number ({cause})"
            raise SheetError(seen, file=file, line=line.number, cause=str(error)) from None
    return Table(types, rows)
