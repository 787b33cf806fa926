"""Diagnoses: lines as files give them, and arrays as they are scored."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import ALL
from acdc_score.core.patients import acdc_group
from acdc_score.core.text import finite_number
from acdc_score.structs import Struct

UNIT, PATIENT = "unit", "patient"
NO_ANSWER = -1


@lru_cache(maxsize=256)
def class_name(typed: str) -> str:
    """The usual spelling of a class: `1.0` is `1`, and `arv` is `RV`. Letter case is ignored later."""
    number = finite_number(typed)
    is_text = number is None or abs(number) >= 1e15  # a float would merge long codes
    return acdc_group(unicodedata.normalize("NFC", typed.strip())) if is_text else f"{number or 0.0:.15g}"


class LabelLine(NamedTuple):
    """A line of the reference: the true class of a patient, or of one of its units."""

    patient: str
    unit: str
    label: str
    fold: str


class PredictionLine(NamedTuple):
    """A line of a run's file, with its cells as they were typed."""

    number: int
    patient: str
    unit: str
    label: str
    probabilities: Sequence[str]  # as typed, one per class of the file


class Predictions(NamedTuple):
    """A run's file, before its lines are matched with the reference."""

    file: str
    has_units: bool
    classes: Sequence[str]  # of its p_ columns
    lines: Sequence[PredictionLine]
    unused_columns: Sequence[str] = ()


class Level(Struct, frozen=True):
    """The rows that are scored: units, or patients. A patient's rows are adjacent."""

    name: str
    patients: Sequence[str]  # per row, as the reference spells it
    units: Sequence[str]
    labels: Indices  # into the classes
    patient_of: Indices  # the number of each row's patient
    starts: Indices  # each patient's first row


class Answers(Struct, frozen=True):
    """What one run answered for the rows of one level."""

    predicted: Indices  # per row: a class, or NO_ANSWER
    probabilities: Floats | None  # [row, class]

    def right(self, level: Level) -> Mask:
        """Which rows it answered correctly."""
        return np.asarray(self.predicted == level.labels)


class Contest(Struct, frozen=True):
    """The true classes at each level, and every run's answers."""

    classes: Sequence[str]  # from least to most severe
    levels: Sequence[Level]
    answers: Mapping[tuple[str, str], Answers]  # by run and level
    folds: Sequence[str]  # per patient, or none

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(run for run, _ in self.answers))

    def of_patients(self, is_kept: Mask) -> "Contest":
        """The contest of only some patients, without folds."""
        levels, answers = [], {}
        for level in self.levels:
            rows = np.flatnonzero(is_kept[level.patient_of])
            patient_of = (is_kept.cumsum() - 1)[level.patient_of[rows]]
            patients = [level.patients[row] for row in rows.tolist()]
            units = [level.units[row] for row in rows.tolist()]
            starts = np.flatnonzero(np.diff(patient_of, prepend=-1))
            levels.append(Level(level.name, patients, units, level.labels[rows], patient_of, starts))
            for run in self.runs:
                answered = self.answers[run, level.name]
                probabilities = None if answered.probabilities is None else answered.probabilities[rows]
                answers[run, level.name] = Answers(answered.predicted[rows], probabilities)
        return Contest(self.classes, levels, answers, [])

    @property
    def tested(self) -> list[tuple[str, str]]:
        """The metrics and classes on which runs are tested. Two classes have one ROC curve."""
        curves = [ALL] if len(self.classes) == 2 else self.classes
        return [("accuracy", ALL), *(("auc", name) for name in curves)]
