"""Tables of true and of predicted diagnoses, and the challenge's text files."""

import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from acdc_score.core.findings import Refusal
from acdc_score.core.patients import Patients, subject_key
from acdc_score.core.text import folded, marks_no_value
from acdc_score.diagnosis.model import LabelLine, PredictionLine, Predictions, class_name
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.sources import Entry, Source
from acdc_score.formats.tables import sheets
from acdc_score.formats.tables.sheets import Sheet, SheetError
from acdc_score.formats.tables.word_lists import n_titles, word_lines

_CLASS = "category|class|diagnosis|group|pathology"
_LABEL = re.compile(f"label|{_CLASS}|target|truth")
_PREDICTION = re.compile(f"pred(iction|icted)?([ _]?({_CLASS}|label))?|{_CLASS}")


def _sheet_with(text: str, file: str, column: str, names: re.Pattern[str]) -> Sheet | None:
    """The table, with its columns renamed to `patient` and `column`. `names` matches the latter."""

    def is_header(cells: Sequence[str]) -> bool:
        has_probabilities = column == "prediction" and any(cell.startswith("p_") for cell in cells)
        has_classes = has_probabilities or any(map(names.fullmatch, cells))
        return has_classes and any(map(sheets.PATIENT_COLUMN.fullmatch, cells))

    sheet = sheets.parse_sheet(text, file, is_header)
    if sheet and not any(name.startswith("p_") for name in sheet.columns if column == "prediction"):
        sheet = sheet.calling(column, names, file)
    return sheet and sheet.calling("patient", sheets.PATIENT_COLUMN, file)


def read_labels(path: Path, order: Collection[str]) -> list[LabelLine]:
    """Reads the true labels. A word such as NA is a class only if `order` lists it."""
    listed = {name.casefold() for name in order}
    try:
        sheet = _sheet_with(sheets.read_text(path), path.name, "label", _LABEL)
    except SheetError as error:
        raise UnusableReferenceError(f"The reference {error}") from None
    if sheet is None or not sheet.lines:
        raise UnusableReferenceError(
            f"The reference {path.name} needs a header with the columns patient and label, and rows below it."
        )
    for line in sheet.lines:
        if marks_no_value(line("fold")):
            del line.cells["fold"]
    # A column that is blank throughout is as good as none.
    optional = [column for column in ("unit", "fold") if any(line(column) for line in sheet.lines)]
    first_lines: dict[tuple[str, str], int] = {}
    folds: dict[str, str] = {}
    labels = []
    for line in sheet.lines:
        where, key = f"The reference {path.name}, line {line.number}:", subject_key(line("patient"))
        if blank := [column for column in ("patient", "label", *optional) if not line(column)]:
            raise UnusableReferenceError(f"{where} its {blank[0]} is blank.")
        if marks_no_value(line("label")) and line("label").casefold() not in listed:
            raise UnusableReferenceError(
                f"{where} its label is {line('label')}, which marks a missing value. Remove the line, or if "
                "that is a class, list it in --order."
            )
        first = first_lines.setdefault((key, folded(line("unit"))), line.number)
        if first != line.number:
            item = f"{line('patient')} {line('unit')}".strip()
            raise UnusableReferenceError(f"{where} {item} is repeated from line {first}. Keep one.")
        if folds.setdefault(key, fold := class_name(line("fold")).casefold()) != fold:
            raise UnusableReferenceError(
                f"{where} {line('patient')} is in two folds, {folds[key]} and {fold}. "
                "Split by patient, not by unit."
            )
        labels.append(LabelLine(line("patient"), line("unit"), class_name(line("label")), fold))
    return labels


def read_predictions(source: Source, patients: Patients) -> Predictions:
    """Reads a file of diagnoses, or the one such file of a submission. Raises `SheetError`."""
    if source.is_one_file:
        return _parsed(sheets.read_text(Path(source.entries[0].on_disk)), source.paths[0], patients)
    for _, problem in source.problems:
        raise SheetError(problem.seen, **problem.facts)
    entries = diagnosis_files(source, patients)
    if not entries:
        raise SheetError("The submission holds no .txt or .csv file of diagnoses")
    if len(entries) > 1:
        files = [entry.path for entry in entries]
        raise SheetError("The submission holds several files of diagnoses: {files:few}", files=files)
    return _parsed(_text_of(entries[0]), entries[0].path, patients)


def diagnosis_files(source: Source, patients: Patients) -> list[Entry]:
    """A submission's tables that are named for diagnoses, or else that give most patients a class."""
    endings = (".txt", ".csv", ".tsv", *sheets.WORKBOOKS)
    tables = [entry for entry in source.entries if entry.path.lower().endswith(endings)]
    named = [entry for entry in tables if "diagnos" in posixpath.basename(entry.path).lower()]
    return named or [entry for entry in tables if _holds_diagnoses(entry, patients)]


def _holds_diagnoses(entry: Entry, patients: Patients) -> bool:
    try:
        predictions = _parsed(_text_of(entry), entry.path, patients)
    except SheetError:
        return False
    named = [line for line in predictions.lines if patients.find(line.patient)]
    answered = [line for line in named if predictions.classes or re.fullmatch(r"[\w-]+(\.0)?", line.label)]
    return 2 * len(answered) > len(predictions.lines)


def _text_of(entry: Entry) -> str:
    try:
        with refusing_damage(), entry.open() as stream:
            data = stream.read(sheets.MOST_BYTES + 1)
    except Refusal as refusal:
        raise SheetError("{file} cannot be read. {cause}", file=entry.path, cause=str(refusal)) from None
    return sheets.table_text(data, entry.path)


def _parsed(text: str, file: str, patients: Patients) -> Predictions:
    sheet = _sheet_with(text, file, "prediction", _PREDICTION)
    if sheet is None:
        return Predictions(file, False, (), _challenge_lines(text, file, patients))
    columns = [column for column in sheet.columns if column.startswith("p_")]
    lines = []
    for line in sheet.lines:
        cells = [line(name) for name in columns]
        lines.append(PredictionLine(line.number, line("patient"), line("unit"), line("prediction"), cells))
    classes = [class_name(column.removeprefix("p_")) for column in columns]
    unused = [name for name in sheet.columns if name not in ("patient", "unit", "prediction", *columns)]
    return Predictions(file, any(line.unit for line in lines), classes, lines, unused)


def _challenge_lines(text: str, file: str, patients: Patients) -> list[PredictionLine]:
    """Reads the challenge's own form: a patient and a class on each line, without a header."""
    # Were a header with other names skipped as a title, true labels could be taken for predictions.
    sheet = sheets.parse_sheet(
        text, file, lambda cells: "patient" in cells and sum(map(bool, cells)) > 1, spaced=False
    )
    if sheet:
        seen = "{file} has the columns {columns}; expected patient, and prediction or one p_CLASS per class"
        raise SheetError(seen, file=file, columns=", ".join(sheet.columns))
    lines, answers = word_lines(text), []
    for line in lines[n_titles(lines, lambda line: patients.find(line.words[0])) :]:
        words = re.findall(r"""[^\s,;|"']+""", line.text.partition(line.words[0])[2].lstrip(":="))
        answers.append(PredictionLine(line.number, line.words[0], "", " ".join(words), ()))
    return answers
