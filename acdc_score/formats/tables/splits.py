"""The file of --splits: nnU-Net's splits_final.json, or a table of patient, split and perhaps fold."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acdc_score.core.text import finite_number, first_few, folded, marks_no_value
from acdc_score.errors import UsageError
from acdc_score.formats.tables.sheets import PATIENT_COLUMN, Sheet, parse_sheet, read_text

_TRAINING = ("train", "training", "tr")
_HELD_OUT = ("val", "valid", "validation", "dev", "test", "testing", "ts", "holdout", "heldout")
_SPLIT_COLUMN = re.compile(r"splits?|set|subset|partition")
_FOLD_COLUMN = re.compile(r"(cv|k)?[ _-]?folds?([ _.-]?(id|number|no|nr|index|idx))?")
_FORMS = "--splits takes nnU-Net's splits_final.json, or a table with the columns patient and split."


class Fold(NamedTuple):
    """The cases that one model was trained on and those that it was kept from, as the file names them."""

    name: str  # empty if the file has no folds
    training: list[str]
    held_out: list[str]


class Splits(NamedTuple):
    """What a file of splits says."""

    folds: list[Fold]
    unused_columns: Sequence[str] = ()


def read_splits(path: Path) -> Splits:
    """Raises `UsageError` unless the file can be read and names a training case."""
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise UsageError(f"{path.name} is a pickle, which could run code, so it is not read. {_FORMS}")
    text = read_text(path, lambda text: _sheet_in(text, path.name))
    if path.suffix.lower() == ".json" or re.match(r"\s*(\[\s*)?\{", text):
        splits = Splits(_folds_of_json(text, path.name))
    elif sheet := _sheet_in(text, path.name):
        splits = _splits_of_table(sheet, path.name)
    else:
        raise UsageError(f"{path.name} has no header with both patient and split. {_FORMS}")
    if not any(fold.training for fold in splits.folds):
        raise UsageError(f"{path.name} names no training case. List those too, under the split train.")
    if empty := [fold.name for fold in splits.folds if not fold.training]:
        raise UsageError(
            f"{path.name} names no training case for the fold {first_few(empty)}. Each fold needs its own."
        )
    return splits


def _folds_of_json(text: str, file: str) -> list[Fold]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid JSON: {error}.") from None
    entries = content if isinstance(content, list) else [content]
    folds = [Fold(str(at) if entries[1:] else "", [], []) for at in range(len(entries))]
    for fold, entry in zip(folds, entries, strict=True):
        if not isinstance(entry, dict) or not all(map(_is_list_of_names, entry.values())):
            raise UsageError(f"In {file}, each fold needs lists of names under train and val. {_FORMS}")
        for split, names in entry.items():
            _side_of(fold, split, file).extend(str(name).strip() for name in names)
    return folds


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(type(name) in (str, int) and str(name).strip() for name in value)


def _side_of(fold: Fold, split: str, place: str) -> list[str]:
    word = re.sub(r"[ _-]|set$", "", folded(split.strip()))
    if word not in (*_TRAINING, *_HELD_OUT):
        raise UsageError(f"{place}: the split is {split!r}. It must be train, val or test.")
    return fold.training if word in _TRAINING else fold.held_out


def _sheet_in(text: str, file: str) -> Sheet | None:
    def is_header(cells: Sequence[str]) -> bool:
        return all(any(map(column.fullmatch, cells)) for column in (PATIENT_COLUMN, _SPLIT_COLUMN))

    return parse_sheet(text, file, is_header)


def _splits_of_table(sheet: Sheet, file: str) -> Splits:
    columns = {"patient": PATIENT_COLUMN, "split": _SPLIT_COLUMN, "fold": _FOLD_COLUMN}
    for column, spellings in columns.items():
        sheet = sheet.calling(column, spellings, file)
    named = [_fold_named(line("fold")) for line in sheet.lines]
    folds = {name: Fold(name, [], []) for name in named if name} or {"": Fold("", [], [])}
    for line, name in zip(sheet.lines, named, strict=True):
        place = f"{file}, line {line.number}"
        if not line("patient"):
            raise UsageError(f"{place}: it names no patient.")
        for fold in [folds[name]] if name else folds.values():  # a row without a fold holds for all
            _side_of(fold, line("split"), place).append(line("patient"))
    return Splits(list(folds.values()), [column for column in sheet.columns if column not in columns])


def _fold_named(cell: str) -> str:
    """`1`, `Fold_1` and the `1.0` of pandas are one fold."""
    name = "" if marks_no_value(cell) else re.sub(r"^fold[ _-]?", "", folded(cell))
    number = finite_number(name)
    return name if number is None else f"{number:g}"
