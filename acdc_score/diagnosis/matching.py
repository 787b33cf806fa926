"""From a run's lines to one answer per unit and per patient. A row that cannot be used has no answer."""

from collections.abc import Sequence

import numpy as np

from acdc_score.arrays import Floats, Indices
from acdc_score.core.findings import Finding, Problem, Refusal
from acdc_score.core.patients import Patient, Patients, subject_key
from acdc_score.core.text import finite_number, folded
from acdc_score.diagnosis import model
from acdc_score.diagnosis.model import NO_ANSWER, UNIT, Answers, Level, PredictionLine, Predictions
from acdc_score.options.steps import Aggregation

_COUNTS_AS_WRONG = "Correct it; until then it counts as wrong."

_Lines = list[PredictionLine]


def most_probable(probabilities: Floats) -> Indices:
    """The most probable class of each row. On a tie, the more severe."""
    return np.asarray(probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1))


def n_against_probabilities(answers: Answers) -> int:
    """How many of the stated classes are not the most probable one."""
    if answers.probabilities is None:
        return 0
    return int(
        ((answers.predicted != NO_ANSWER) & (answers.predicted != most_probable(answers.probabilities))).sum()
    )


def with_failures(predicted: Indices, probabilities: Floats | None, level: Level) -> Answers:
    """The answers, where a row without one has probability 0 for its true class and 1 for every other."""
    if probabilities is not None:
        wrong = np.arange(probabilities.shape[1]) != level.labels[:, None]
        probabilities = np.where((predicted == NO_ANSWER)[:, None], wrong, probabilities)
    return Answers(predicted, probabilities)


class Matcher:
    """Matches the lines of a run's file with the rows of the reference."""

    def __init__(self, level: Level, classes: Sequence[str], patients: Patients) -> None:
        """`patients` holds all of the reference's, also those that are not scored."""
        self._level, self._classes, self._patients = level, classes, patients
        self._class_of = {name.casefold(): at for at, name in enumerate(classes)}
        keys = zip(map(subject_key, level.patients), map(folded, level.units), strict=True)
        self._row_of = {key: row for row, key in enumerate(keys)}
        self._scored = {patient for patient, _ in self._row_of}

    def unanswered(self) -> Answers:
        return Answers(np.full(len(self._level.labels), NO_ANSWER), None)

    def match(self, run: str, predictions: Predictions) -> tuple[Answers, list[Finding]]:
        """A run's answers, and the findings on its lines. Raises `Refusal` if the whole file is unusable."""
        columns = self._columns_of(predictions)
        lines_by_row, findings = self._lines_by_row(run, predictions)
        predicted = self.unanswered().predicted
        probabilities = np.zeros((len(predicted), len(self._classes)))
        is_stated = np.zeros(len(predicted), np.bool_)
        for row, lines in enumerate(lines_by_row):
            try:
                line = self._only(lines, row, predictions.file)
                if columns:
                    probabilities[row, columns] = _probabilities(line, predictions)
                is_stated[row] = bool(line.label) or not columns
                predicted[row] = self._class_number(line, predictions.file) if is_stated[row] else 0
            except Refusal as refusal:
                patient = Patient(self._level.patients[row])
                findings.append(refusal.problem.at(run, patient, file=predictions.file))
        if not columns:
            return Answers(predicted, None), findings
        if len(columns) < len(self._classes):
            probabilities[:, 1 - columns[0]] = 1 - probabilities[:, columns[0]]
        # A class that is stated counts, as with a tuned threshold. The probabilities then give only the AUC.
        predicted = np.where(is_stated | (predicted == NO_ANSWER), predicted, most_probable(probabilities))
        return with_failures(predicted, probabilities, self._level), findings

    def _columns_of(self, predictions: Predictions) -> list[int]:
        """The class of each p_ column."""
        facts = {"file": predictions.file, "classes": self._classes, "named": predictions.classes}
        if unknown := [f"p_{name}" for name in predictions.classes if name.casefold() not in self._class_of]:
            seen = "{file} has the column {unknown:few}, but the classes are {classes:few 10}"
            advice = "Rename it, or list every class with --order."
            raise Refusal("unknown-label", seen, advice, unknown=unknown, **facts)
        columns = [self._class_of[name.casefold()] for name in predictions.classes]
        n_classes = len(self._classes)
        if columns and n_classes == 1:
            seen = "{file} has probabilities, but the only class is {classes[0]}"
            raise Refusal("unknown-label", seen, "List every class with --order.", **facts)
        is_complete = sorted(columns) == list(range(n_classes)) or (len(columns) == 1 and n_classes == 2)
        if columns and not is_complete:
            seen = "{file} has probabilities for {named:few 10}; the classes are {classes:few 10}"
            raise Refusal("unreadable-file", seen, "Give exactly one p_CLASS column per class.", **facts)
        return columns

    def _lines_by_row(self, run: str, predictions: Predictions) -> tuple[list[_Lines], list[Finding]]:
        """The lines that answer each row of the reference, and findings on those that answer none."""
        file, lines = predictions.file, predictions.lines
        lines_by_row: list[_Lines] = [[] for _ in self._level.labels]
        findings = []
        for line in lines:
            patient = next((scan.subject for scan in self._patients.find(line.patient)), "")
            row = self._row_of.get((patient, folded(line.unit)))
            if row is not None:
                lines_by_row[row].append(line)
            elif patient in self._scored or not patient:
                seen = "{file}, line {line}: the reference has no {item!r}"
                item = f"{line.patient} {line.unit}".strip()
                problem = Problem("unexpected-case", seen, file=file, line=line.number, item=item)
                findings.append(problem.at(run, Patient(line.patient), file=file))
        if not any(lines_by_row):
            saw = "saw {first[0].patient!r} on line {first[0].number}" if lines else "it has no row"
            seen = "Nothing in {file} matches the reference: " + saw + ", expected a patient like {example}"
            advice = "Write a patient and a class per line, or a CSV with the column patient."
            raise Refusal("no-cases", seen, advice, file=file, first=lines[:1], example=self._item(0))
        return lines_by_row, findings

    def _item(self, row: int) -> str:
        return self._level.patients[row] + (f" {self._level.units[row]}" if self._level.name == UNIT else "")

    def _only(self, lines: _Lines, row: int, file: str) -> PredictionLine:
        """The one line that answers a row. Raises `Refusal` for none, or for several."""
        if len(lines) == 1:
            return lines[0]
        facts = {"file": file, "item": self._item(row), "lines": [line.number for line in lines]}
        if lines:
            seen = "{file}, lines {lines:few}: {item} is repeated"
            raise Refusal("duplicate-case", seen, "Keep one line; until then it counts as wrong.", **facts)
        advice = "It counts as wrong. Add it, or pass --subset to take only the patients that the run has."
        raise Refusal("missing-case", "{file} has no line for {item}", advice, **facts)

    def _class_number(self, line: PredictionLine, file: str) -> int:
        number = self._class_of.get(model.class_name(line.label).casefold())
        if number is None:
            seen = "the class {label!r} is none of {classes:few 10}"
            raise _refusal("unknown-label", file, line, seen, label=line.label, classes=self._classes)
        return number


def _refusal(code: str, file: str, line: PredictionLine, seen: str, **facts: object) -> Refusal:
    """The refusal of one line of a file."""
    return Refusal(
        code, "{file}, line {line}: " + seen, _COUNTS_AS_WRONG, file=file, line=line.number, **facts
    )


def _probabilities(line: PredictionLine, predictions: Predictions) -> list[float]:
    numbers = []
    for name, cell in zip(predictions.classes, line.probabilities, strict=True):
        number = finite_number(cell)
        if number is None or not 0 <= number <= 1:
            cause = "not a number" if number is None else "outside 0 to 1"
            seen = "the probability p_{name} is {cell!r}, which is " + cause
            raise _refusal("unreadable-file", predictions.file, line, seen, name=name, cell=cell)
        numbers.append(number)
    if len(numbers) > 1 and not any(numbers):
        seen = "every probability is 0, so it gives no answer"
        raise _refusal("unreadable-file", predictions.file, line, seen)
    return numbers


def aggregate(answers: Answers, units: Level, patients: Level, n_classes: int, rule: Aggregation) -> Answers:
    """Combines the answers for units into one per patient.

    A patient with a unit unanswered has no answer: leaving out a hard unit must not help.
    """
    # A bare label is a probability of 1, so `max-prob` takes the most severe and `mean` the commonest.
    stated, combine = np.eye(n_classes)[answers.predicted], _mean if rule == Aggregation.MEAN else _largest
    combined = combine(stated if answers.probabilities is None else answers.probabilities, units)
    predicted = most_probable(combine(stated, units) if n_against_probabilities(answers) else combined)
    if rule == Aggregation.MAX_CLASS:
        predicted = np.maximum.reduceat(answers.predicted, units.starts)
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
