"""Excel's workbooks, as the text that Excel would save of each sheet."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl

NO_SAVED_VALUE = "\uffff"  # and the cell's address. No workbook can hold this character
_MOST_INFLATION = 4  # of the limit on text, as XML is wordy


def sheets_as_text(data: bytes, most_letters: int) -> dict[str, str]:
    """The text of each visible sheet, by name. Raises ValueError with the cause.

    A formula gives its saved value.
    """
    too_large = ValueError(f"it holds more than the limit of {most_letters >> 20} MiB of text")
    sheets = {}
    try:
        n_bytes = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if n_bytes > _MOST_INFLATION * most_letters:
            raise too_large
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            book, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=saved)
                for saved in (True, False)
            )
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                for each in (sheet, formulas[sheet.title]):
                    each.reset_dimensions()  # writers often state them wrongly
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t")
                for row, typed in zip(sheet.iter_rows(), formulas[sheet.title].iter_rows(), strict=True):
                    most_letters -= writer.writerow(map(_shown, row, typed))
                    if most_letters < 0:
                        raise too_large
                sheets[sheet.title] = text.getvalue()
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        if error is too_large:
            raise
        raise ValueError("it is damaged, encrypted or no workbook") from None
    return sheets


def _shown(cell: Any, as_typed: Any) -> str:
    """A cell as text. A format that changes what a number means is kept: percent, leading zeros or a unit."""
    value, number_format = cell.value, (cell.number_format or "").partition(";")[0]
    if value is None and as_typed.data_type == "f" and cell.data_type == "n":
        return f"{NO_SAVED_VALUE}{as_typed.coordinate}"
    if isinstance(value, int | float) and not isinstance(value, bool) and number_format:
        if number_format.endswith("%") and '"' not in number_format and "\\" not in number_format:
            return f"{100 * value:.15g}%"
        if isinstance(value, int) and not number_format.strip("0"):
            return str(value).zfill(len(number_format))
        literals = re.findall(r'"([^"]*)"|\\(.)', re.sub(r'^[^"\\]*', "", number_format))
        if re.search(r"(?i)\b(m?l|m?g|[cm]m)(\b|[3³])", unit := "".join(map("".join, literals))):
            value = f"{value} {unit}"
    return "" if value is None else " ".join(str(value).split())
