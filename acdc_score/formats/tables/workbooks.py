"""Excel's workbooks, as the text that Excel would save of each sheet."""

import csv
import io
import warnings
import zipfile

import openpyxl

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
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # writers often state them wrongly
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t")
                for row in sheet.iter_rows():
                    most_letters -= writer.writerow(_shown(cell.value, cell.number_format) for cell in row)
                    if most_letters < 0:
                        raise too_large
                sheets[sheet.title] = text.getvalue()
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        if error is too_large:
            raise
        raise ValueError("it is damaged, encrypted or no workbook") from None
    return sheets


def _shown(value: object, number_format: str | None) -> str:
    """A cell as text. Two formats change what a number means, and are kept: percent, and leading zeros."""
    if isinstance(value, int | float) and not isinstance(value, bool) and number_format:
        if number_format.endswith("%") and '"' not in number_format and "\\" not in number_format:
            return f"{100 * value:.15g}%"
        if isinstance(value, int) and not number_format.strip("0"):
            return str(value).zfill(len(number_format))
    return "" if value is None else " ".join(str(value).split())
