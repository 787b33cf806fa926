"""From a run's lines to one answer per unit and per patient. A row that cannot be used has no answer."""

from collections.abc import Sequence

import numpy as np

from acdc_score.arrays import Floats, Indices
from acdc_score.core.findings import Finding, Problem, Refusal
from acdc_score.core.patients import Patient, Patients, subject_key
from acdc_score.core.text import finite_number, first_few, folded
from acdc_score.diagnosis.model import (
    NO_ANSWER,
    UNIT,
    Answers,
    Level,
    PredictionLine,
    Predictions,
    class_name,
)
from acdc_score.options.steps import Aggregation

_COUNTS_AS_WRONG = "Correct it; until then it counts as wrong."


def most_probable(probabilities: Floats) -> Indices:
    """On a tie, the more severe."""
    return np.asarray(probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1))


def with_failures(predicted: Indices, probabilities: Floats | None, level: Level) -> Answers:
    """No answer is the worst answer: probability 0 for the true class, and 1 for every other."""
    if probabilities is not None:
        wrong = np.arange(probabilities.shape[1]) != level.labels[:, None]
        probabilities = np.where((predicted == NO_ANSWER)[:, None], wrong, probabilities)
    return Answers(predicted, probabilities)


class Matcher:
    def __init__(self, level: Level, classes: Sequence[str], patients: Patients) -> None:
        """`patients` holds all of the reference's, also those that are not scored."""
        self._level, self._classes, self._patients = level, classes, patients
        self._class_of = {name.casefold(): at for at, name in enumerate(classes)}
        keys = zip(map(subject_key, level.patients), map(folded, level.units), strict=True)
        self._row_of = {key: row for row, key in enumerate(keys)}
        self._scored = {patient for patient, _ in self._row_of}

    def unanswered(self) -> Answers:
        return Answers(np.full(len(self._level.labels), NO_ANSWER), None)

    def match(self, run: str, given: Predictions) -> tuple[Answers, list[Finding]]:
        """Raises a `Refusal` if the file as a whole cannot be used."""
        columns = self._columns_of(given)
        lines_by_row, findings = self._lines_by_row(run, given)
        predicted = self.unanswered().predicted
        probabilities = np.zeros((len(predicted), len(self._classes)))
        for row, lines in enumerate(lines_by_row):
            try:
                line = self._only(lines, row, given.file)
                if columns:
                    probabilities[row, columns] = _probabilities(line, given)
                predicted[row] = 0 if columns else self._class_number(line, given.file)
            except Refusal as refusal:
                findings.append(refusal.problem.at(run, Patient(self._level.patients[row]), file=given.file))
        if not columns:
            return Answers(predicted, None), findings
        if len(columns) < len(self._classes):
            probabilities[:, 1 - columns[0]] = 1 - probabilities[:, columns[0]]
        predicted = np.where(predicted == NO_ANSWER, NO_ANSWER, most_probable(probabilities))
        findings += self._overruled(run, given.file, lines_by_row, predicted.tolist())
        return with_failures(predicted, probabilities, self._level), findings

    def _overruled(
        self, run: str, file: str, lines_by_row: Sequence[Sequence[PredictionLine]], predicted: Sequence[int]
    ) -> list[Finding]:
        """A file may give a prediction beside its probabilities, made by a threshold of its own."""
        numbers = sorted(
            line.number
            for lines, answer in zip(lines_by_row, predicted, strict=True)
            for line in lines
            if line.label and answer not in (NO_ANSWER, self._class_of.get(class_name(line.label).casefold()))
        )
        seen = f"{file}, line {first_few(numbers)}: the column prediction is not the most probable class"
        return [Problem("prediction-ignored", seen).at(run, file=file)] if numbers else []

    def _columns_of(self, given: Predictions) -> list[int]:
        """The class of each p_ column."""
        if unknown := [f"p_{name}" for name in given.classes if name.casefold() not in self._class_of]:
            seen = (
                f"{given.file} has the column {first_few(unknown)}, "
                f"but the classes are {first_few(self._classes, 10)}"
            )
            raise Refusal("unknown-label", seen, "Rename it, or list every class with --order.")
        columns = [self._class_of[name.casefold()] for name in given.classes]
        n_classes = len(self._classes)
        if columns and n_classes == 1:
            seen = f"{given.file} has probabilities, but the only class is {self._classes[0]}"
            raise Refusal("unknown-label", seen, "List every class with --order.")
        is_complete = sorted(columns) == list(range(n_classes)) or (len(columns) == 1 and n_classes == 2)
        if columns and not is_complete:
            seen = (
                f"{given.file} has probabilities for {first_few(given.classes, 10)}; "
                f"the classes are {first_few(self._classes, 10)}"
            )
            raise Refusal("unreadable-file", seen, "Give exactly one p_CLASS column per class.")
        return columns

    def _lines_by_row(self, run: str, given: Predictions) -> tuple[list[list[PredictionLine]], list[Finding]]:
        lines_by_row: list[list[PredictionLine]] = [[] for _ in self._level.labels]
        findings = []
        for line in given.lines:
            patient = next((scan.subject for scan in self._patients.find(line.patient)), "")
            row = self._row_of.get((patient, folded(line.unit)))
            if row is not None:
                lines_by_row[row].append(line)
            elif patient in self._scored or not patient:
                item = f"{line.patient} {line.unit}".strip()
                problem = Problem(
                    "unexpected-case", f"{given.file}, line {line.number}: the reference has no {item!r}"
                )
                findings.append(problem.at(run, Patient(line.patient), file=given.file))
        if not any(lines_by_row):
            saw = (
                f"saw {given.lines[0].patient!r} on line {given.lines[0].number}"
                if given.lines
                else "it has no row"
            )
            seen = (
                f"Nothing in {given.file} matches the reference: {saw}, "
                f"expected a patient like {self._item(0)}"
            )
            raise Refusal(
                "no-cases", seen, "Write a patient and a class per line, or a CSV with the column patient."
            )
        return lines_by_row, findings

    def _item(self, row: int) -> str:
        return self._level.patients[row] + (f" {self._level.units[row]}" if self._level.name == UNIT else "")

    def _only(self, lines: Sequence[PredictionLine], row: int, file: str) -> PredictionLine:
        if not lines:
            advice = (
                "It counts as wrong. Add it, or pass --subset to take only the patients that the run has."
            )
            raise Refusal("missing-case", f"{file} has no line for {self._item(row)}", advice)
        if len(lines) > 1:
            seen = f"{file}, lines {first_few(line.number for line in lines)}: {self._item(row)} is repeated"
            raise Refusal("duplicate-case", seen, "Keep one line; until then it counts as wrong.")
        return lines[0]

    def _class_number(self, line: PredictionLine, file: str) -> int:
        number = self._class_of.get(class_name(line.label).casefold())
        if number is None:
            seen = (
                f"{file}, line {line.number}: "
                f"the class {line.label!r} is none of {first_few(self._classes, 10)}"
            )
            raise Refusal("unknown-label", seen, _COUNTS_AS_WRONG)
        return number


def _probabilities(line: PredictionLine, given: Predictions) -> list[float]:
    numbers = []
    for name, cell in zip(given.classes, line.probabilities, strict=True):
        number = finite_number(cell)
        if number is None or not 0 <= number <= 1:
            cause = "not a number" if number is None else "outside 0 to 1"
            seen = f"{given.file}, line {line.number}: the probability p_{name} is {cell!r}, which is {cause}"
            raise Refusal("unreadable-file", seen, _COUNTS_AS_WRONG)
        numbers.append(number)
    if len(numbers) > 1 and not any(numbers):
        seen = f"{given.file}, line {line.number}: every probability is 0, so it gives no answer"
        raise Refusal("unreadable-file", seen, _COUNTS_AS_WRONG)
    return numbers


def aggregate(answers: Answers, units: Level, patients: Level, n_classes: int, rule: Aggregation) -> Answers:
    """A patient with a unit unanswered has no answer: leaving out a hard unit must not help."""
    # A bare label is a probability of 1, so `max-prob` takes the most severe and `mean` the commonest.
    per_unit = (
        np.eye(n_classes)[answers.predicted] if answers.probabilities is None else answers.probabilities
    )
    combined = _mean(per_unit, units) if rule == Aggregation.MEAN else _largest(per_unit, units)
    predicted = (
        np.maximum.reduceat(answers.predicted, units.starts)
        if rule == Aggregation.MAX_CLASS
        else most_probable(combined)
    )
    predicted[np.logical_or.reduceat(answers.predicted == NO_ANSWER, units.starts)] = NO_ANSWER
    return with_failures(predicted, None if answers.probabilities is None else combined, patients)


def _mean(probabilities: Floats, units: Level) -> Floats:
    return np.asarray(np.add.reduceat(probabilities, units.starts) / np.bincount(units.patient_of)[:, None])


def _largest(probabilities: Floats, units: Level) -> Floats:
    if probabilities.shape[1] == 2:
        most_positive_first = np.lexsort((probabilities[:, 0], -probabilities[:, 1], units.patient_of))
        return np.asarray(probabilities[most_positive_first[units.starts]])
    largest = np.maximum.reduceat(probabilities, units.starts)
    totals = largest.sum(axis=1, keepdims=True)
    return np.asarray(largest / np.where(totals > 0, totals, 1))
