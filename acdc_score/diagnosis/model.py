"""Diagnoses: lines as files give them, and arrays as they are scored."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import ALL, acdc_group
from acdc_score.core.text import finite_number

UNIT, PATIENT = "unit", "patient"
NO_ANSWER = -1


@lru_cache(maxsize=256)
def class_name(typed: str) -> str:
    """`1.0` is the class `1`, and `arv` is `RV`. Classes then match in any letter case."""
    number = finite_number(typed)
    is_text = number is None or abs(number) >= 1e15  # a float would merge long codes
    return acdc_group(unicodedata.normalize("NFC", typed.strip())) if is_text else f"{number or 0.0:.15g}"


class LabelLine(NamedTuple):
    patient: str
    unit: str
    label: str
    fold: str


class PredictionLine(NamedTuple):
    number: int
    patient: str
    unit: str
    label: str
    probabilities: Sequence[str]  # as typed, one per class of the file


class Predictions(NamedTuple):
    file: str
    has_units: bool
    classes: Sequence[str]  # of its p_ columns
    lines: Sequence[PredictionLine]


@dataclass(frozen=True)
class Level:
    """The rows that are scored: units, or patients. A patient's rows are adjacent."""

    name: str
    patients: Sequence[str]  # per row, as the reference spells it
    units: Sequence[str]
    labels: Indices  # into the classes
    patient_of: Indices  # the number of each row's patient
    starts: Indices  # each patient's first row


@dataclass(frozen=True)
class Answers:
    """One run at one level."""

    predicted: Indices  # per row: a class, or NO_ANSWER
    probabilities: Floats | None  # [row, class]

    def right(self, level: Level) -> Mask:
        right: Mask = self.predicted == level.labels
        return right


@dataclass(frozen=True)
class Contest:
    classes: Sequence[str]  # from least to most severe
    levels: Sequence[Level]
    answers: Mapping[tuple[str, str], Answers]  # by run and level
    folds: Sequence[str]  # per patient, or none

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(run for run, _ in self.answers))

    def of_patients(self, is_kept: Mask) -> "Contest":
        levels, answers = [], {}
        for level in self.levels:
            rows = np.flatnonzero(is_kept[level.patient_of])
            patient_of = (is_kept.cumsum() - 1)[level.patient_of[rows]]
            patients, units = (
                [texts[row] for row in rows.tolist()] for texts in (level.patients, level.units)
            )
            starts = np.flatnonzero(np.diff(patient_of, prepend=-1))
            levels.append(Level(level.name, patients, units, level.labels[rows], patient_of, starts))
            for run in self.runs:
                given = self.answers[run, level.name]
                probabilities = None if given.probabilities is None else given.probabilities[rows]
                answers[run, level.name] = Answers(given.predicted[rows], probabilities)
        return Contest(self.classes, levels, answers, [])

    @property
    def tested(self) -> list[tuple[str, str]]:
        """The metrics and classes on which runs are tested. Two classes have one ROC curve."""
        curves = [ALL] if len(self.classes) == 2 else self.classes
        return [("accuracy", ALL), *(("auc", name) for name in curves)]
